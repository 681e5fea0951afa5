#include "runtime/cli/info/status.hpp"

#include <sys/utsname.h>

#include <algorithm>

#include "runtime/base/file.hpp"
#include "runtime/device/store/store.hpp"
#include "runtime/noc/card.hpp"

namespace fttt::cli {
namespace {

Owner owner_of(Card& card) {
  constexpr uint64_t most_name_bytes = 256;
  Owner owner;
  for (const uint32_t pid : card.possible_owners()) {
    const std::string name = read_whole_file(fmt::format("/proc/{}/comm", pid), most_name_bytes).value_or("");
    owner.processes.push_back({pid, name.substr(0, name.rfind('\n'))});
  }
  return owner;
}

// An owner that is committing a model can make the directory look damaged once, but not repeatedly.
Result<DramUse> dram_use_of(Card& card, bool owned) {
  constexpr int attempts = 3;
  auto store = FT_TRY(Store::open(card));
  for (int attempt = 1; attempt < attempts && !store->health(); ++attempt) store = FT_TRY(Store::open(card));
  FT_TRY(store->health());
  const uint64_t unstaged = store->free_bytes();
  const uint64_t free =
      owned ? std::min(unstaged, FT_TRY(store->published_free_bytes()).value_or(unstaged)) : unstaged;
  return DramUse{store->total_bytes(), free, store->total_bytes() - unstaged, unstaged - free,
                 static_cast<uint32_t>(store->models().size())};
}

}  // namespace

Result<CardStatus> status_of(Survey survey) {
  Card& card = *survey.card;
  const Telemetry telemetry = FT_TRY(card.read_telemetry());
  CardStatus status{std::move(survey), telemetry, health_from(telemetry)};
  if (FT_TRY(card.has_other_owner())) status.owner = owner_of(card);
  const Result<DramUse> dram = dram_use_of(card, status.owner.has_value());
  if (dram) {
    status.dram = *dram;
  } else {
    status.survey.problems.push_back(dram.error().message + "; `ft-load --status` says more");
  }
  std::ranges::copy(problems_of(status.health), std::back_inserter(status.survey.problems));
  return status;
}

void add_self_test(CardStatus& status, SelfTestReport report) {
  if (!report.telemetry.empty()) {
    for (const std::string& problem : problems_of(status.health)) std::erase(status.survey.problems, problem);
    status.telemetry = report.telemetry;
    status.health = health_from(status.telemetry);
    std::ranges::copy(problems_of(status.health), std::back_inserter(status.survey.problems));
  }
  for (const DramErrors& bank : status.health.dram_errors.value_or(std::vector<DramErrors>{})) {
    if (bank.uncorrected_read || bank.uncorrected_write)
      report.faults.push_back(
          {fmt::format("physical bank {}", bank.physical), "it has had an uncorrected error"});
  }
  status.self_test = std::move(report);
}

std::string describe_host() {
  utsname host{};
  uname(&host);
  return fmt::format("{} {} {}", host.sysname, host.release, host.machine);
}

const char* state_of(const AbsentBank& bank) {
  switch (bank.cause) {
    case AbsentBank::Cause::fused_off:
      return "fused off";
    case AbsentBank::Cause::untrained:
      return "not trained";
    default:
      return "failed";
  }
}

}  // namespace fttt::cli
