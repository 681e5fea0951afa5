#include "runtime/device/diagnosis.hpp"

#include <optional>

#include "runtime/device/l1_records.hpp"

namespace fttt {

std::string_view describe(abi::Wait wait) {
  switch (wait) {
    case abi::Wait::nothing:
      return "nothing";
    case abi::Wait::launch:
      return "a launch";
    case abi::Wait::release:
      return "inputs";
    case abi::Wait::noc:
      return "the NoC";
    case abi::Wait::free_buffer:
      return "a free buffer";
    case abi::Wait::full_buffer:
      return "a tile";
    case abi::Wait::followers:
      return "followers";
    case abi::Wait::leader:
      return "the leader";
    case abi::Wait::free_dst:
      return "a free accumulator";
    case abi::Wait::unpacker:
      return "the unpacker";
    case abi::Wait::sums:
      return "sums";
    case abi::Wait::coprocessor:
      return "the coprocessor";
    case abi::Wait::siblings:
      return "other harts";
    case abi::Wait::earlier_commands:
      return "earlier launches";
    case abi::Wait::members:
      return "members";
    case abi::Wait::host:
      return "a readable command from host memory";
    case abi::Wait::cards:
      return "the other cards";
  }
  return "something unknown";
}

std::string describe(const abi::SelfTest& test) {
  switch (test.verdict) {
    case abi::Verdict::pending:
    case abi::Verdict::passed:
      break;
    case abi::Verdict::cleaned:
      return "its coprocessor still holds earlier work after cleaning";
    case abi::Verdict::stuck:
      return fmt::format("thread {} of its coprocessor is stuck in earlier work", test.stuck_thread);
    case abi::Verdict::no_result:
      return "a known product did not finish";
    case abi::Verdict::wrong_result:
      return "a known product came out wrong";
  }
  return "its report cannot be read";
}

Result<std::string> describe_waits(Card& card, NocCoord core) {
  static constexpr const char* hart_names[hw::hart_count] = {"BRISC", "TRISC0", "TRISC1", "TRISC2", "NCRISC"};
  const auto control = FT_TRY(read_record<abi::Control>(card, core, abi::l1::control));
  std::string text;
  for (uint32_t hart = 0; hart < hw::hart_count; hart++) {
    const abi::Wait wait = control.waiting[hart];
    const bool stopped = control.stop.value != 0 && control.stopped[hart] == control.stop.value;
    if (stopped || (wait == abi::Wait::launch && hart != 0)) continue;
    text += fmt::format("{}{} ", text.empty() ? "" : ", ", hart_names[hart]);
    text += wait == abi::Wait::nothing ? "is running" : fmt::format("waits for {}", describe(wait));
  }
  return text.empty() ? "it is stopped" : text;
}

Result<std::string> describe_holdup(Card& card, NocCoord gateway, std::span<const NocCoord> members,
                                    uint32_t number) {
  constexpr uint32_t done_address = abi::l1::mailbox + offsetof(abi::WorkerMailbox, done);
  constexpr uint32_t runs_address = abi::l1::mailbox + offsetof(abi::WorkerMailbox, started);
  constexpr uint32_t started_address = abi::l1::mailbox + offsetof(abi::GatewayMailbox, started);
  constexpr uint32_t wait_address = abi::l1::control + offsetof(abi::Control, waiting);
  std::optional<NocCoord> suspect;
  bool suspect_waits_for_others = true;
  if (abi::reached(FT_TRY(card.read32(gateway, started_address)), number + 1)) {
    for (const NocCoord member : members) {
      const uint32_t done = FT_TRY(card.read32(member, done_address));
      const bool has_run = FT_TRY(card.read32(member, runs_address)) != 0;
      if (has_run && done - (number + 1) < abi::queue_depth) continue;
      const auto wait = static_cast<abi::Wait>(FT_TRY(card.read32(member, wait_address)));
      // If every member waits for another, the leader is the one to name.
      const bool for_others = wait == abi::Wait::leader || wait == abi::Wait::followers ||
                              wait == abi::Wait::members || wait == abi::Wait::cards;
      if (!suspect || (suspect_waits_for_others && (!for_others || wait == abi::Wait::followers))) {
        suspect = member;
        suspect_waits_for_others = for_others;
      }
    }
  }
  const NocCoord core = suspect.value_or(gateway);
  const std::string waits = FT_TRY(describe_waits(card, core));
  return fmt::format("on {} {}, {}", suspect ? "core" : "the gateway, core", to_string(core), waits);
}

}  // namespace fttt
