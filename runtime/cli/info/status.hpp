// All that ft-info says about one card.
#pragma once

#include "runtime/cli/common/json.hpp"
#include "runtime/cli/info/health.hpp"
#include "runtime/cli/info/self_test.hpp"
#include "runtime/noc/survey.hpp"

namespace fttt::cli {

struct Owner {
  struct Process {
    uint32_t pid = 0;
    std::string name;  // Empty if it cannot be seen from here.
  };
  // The owner is one of these. If there are none, it is in another container.
  std::vector<Process> processes;
};

struct DramUse {
  uint64_t total_bytes = 0, free_bytes = 0;
  uint64_t staged_bytes = 0;  // Tensors that models share count once.
  uint64_t owner_bytes = 0;   // Caches, plans and other tensors that end with the owner.
  uint32_t models = 0;
};

struct CardStatus {
  Survey survey;
  Telemetry telemetry;
  Health health;
  std::optional<Owner> owner{};
  std::optional<DramUse> dram{};  // Empty if the directory of staged models cannot be read.
  std::optional<SelfTestReport> self_test{};
};

// Adds to the survey's problems.
Result<CardStatus> status_of(Survey survey);

// Takes the later telemetry too, since the test may have warmed the card or met DRAM errors.
void add_self_test(CardStatus& status, SelfTestReport report);

// The release of the host's kernel, and its processor's architecture.
std::string describe_host();

const char* state_of(const AbsentBank& bank);

void print_card(const CardStatus& status);
Json card_json(const std::string& spec, const CardStatus& status);

}  // namespace fttt::cli
