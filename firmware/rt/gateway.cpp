#include "firmware/rt/gateway.hpp"

#include "firmware/abi/command.hpp"
#include "firmware/rt/noc.hpp"

namespace fttt::rt {
namespace {

abi::GatewayMailbox& gateway() { return at<abi::GatewayMailbox>(abi::l1::mailbox); }

uint32_t slot_of(uint32_t number) { return number % abi::queue_depth; }

// BRISC, on NoC 0: pulls commands and their inputs, and hands launches to their members.
class Intake {
 public:
  explicit Intake(Hart& hart) : hart_{hart}, noc_{hart, 0} {}

  void serve() {
    for (uint32_t number = gateway().started.value; take(number); number++) {
      poke(gateway().started.value, number + 1);
    }
    FT_GUARD(noc_.await_writes());
  }

 private:
  void pull(uint32_t address, uint32_t bytes) {
    if (gateway().has_host_memory != 0)
      noc_.read(gateway().host_xy, gateway().host_address + address, address, bytes);
  }

  // Null if what came is not that command: host memory reads as all ones once the link is down.
  const abi::Command* fetch(uint32_t number) {
    const uint32_t address = abi::l1::command(slot_of(number));
    if (!head_prefetched_) {
      pull(address, abi::command_head_bytes);
      FT_GUARD(noc_.await_reads());
    }
    const auto& command = at<const abi::Command>(address);
    if (command.number != number || command.bytes > abi::command_bytes) return nullptr;
    if (command.bytes > abi::command_head_bytes) {
      pull(address + abi::command_head_bytes, command.bytes - abi::command_head_bytes);
      FT_GUARD(noc_.await_reads());
    }
    return &command;
  }

  bool take(uint32_t number) {
    if (!hart_.await_count(abi::Wait::launch, gateway().doorbell.value, number + 1)) return false;
    if (Hart::stop_requested()) return false;
    const abi::Command* fetched = fetch(number);
    if (fetched == nullptr) return hart_.await(abi::Wait::host, [] { return false; });
    const abi::Command& command = *fetched;

    // One round trip to the host fetches these inputs and the next command, while members start on weights.
    pull(command.pull.address, command.pull.bytes);
    head_prefetched_ = abi::reached(peek(gateway().doorbell.value), number + 2);
    if (head_prefetched_) pull(abi::l1::command(slot_of(number + 1)), abi::command_head_bytes);
    if (command.kind == abi::CommandKind::run) post(command);
    FT_GUARD(noc_.await_reads());
    if (!hart_.await_count(abi::Wait::earlier_commands, gateway().retired.value, command.after)) return false;

    switch (command.kind) {
      case abi::CommandKind::run:
        if (command.released == 0) release(command);
        break;
      case abi::CommandKind::to_dram:
        noc_.write(command.pull.address, command.dram_xy, command.dram_address, command.pull.bytes);
        FT_GUARD(noc_.await_writes());
        break;
      case abi::CommandKind::from_dram:
        noc_.read(command.dram_xy, command.dram_address, command.push.address, command.push.bytes);
        FT_GUARD(noc_.await_reads());
        break;
    }
    return true;
  }

  static const abi::Member* members(const abi::Command& command) {
    return &at<const abi::Member>(address_of(&command) + command.members);
  }

  // Postings and releases need no wait for their acknowledgements: a command retires only after every
  // member has seen both.
  void post(const abi::Command& command) {
    const abi::Member* member = members(command);
    for (const abi::Member* const end = member + command.member_count; member != end; member++) {
      const uint32_t place = posted_[abi::core_number(member->xy)]++ % abi::queue_depth;
      noc_.write_word(&member->posting, member->xy,
                      abi::l1::mailbox + offsetof(abi::WorkerMailbox, queue) + place * sizeof(abi::Line));
    }
  }

  void release(const abi::Command& command) {
    const uint32_t flag = abi::l1::mailbox + offsetof(abi::WorkerMailbox, released) +
                          slot_of(command.number) * sizeof(abi::Line);
    const abi::Member* member = members(command);
    for (const abi::Member* const end = member + command.member_count; member != end; member++) {
      noc_.write_word(&gateway().one, member->xy, flag);
    }
  }

  Hart& hart_;
  Noc noc_;
  bool head_prefetched_ = false;
  uint8_t posted_[abi::core_numbers] = {};  // Launches sent to each core.
};

// NCRISC, on NoC 1: pushes results to the host, and retires commands in order.
class Outflow {
 public:
  explicit Outflow(Hart& hart) : hart_{hart}, noc_{hart, 1} {}

  void serve() {
    uint32_t number = gateway().retired.value;
    while (retire(number)) number++;
    FT_GUARD(noc_.await_writes());
  }

 private:
  void push(uint32_t address, uint32_t bytes) {
    if (gateway().has_host_memory != 0)
      noc_.write(address, gateway().host_xy, gateway().host_address + address, bytes);
  }

  // Pushes each result as it is announced, until every member has finished.
  bool collect(const abi::Command& command, uint32_t slot) {
    auto& counts = gateway().slot[slot];
    for (uint32_t seen = 0;; seen++) {
      auto& word = at<uint32_t>(abi::l1::notice(slot, seen));
      uint32_t announced = 0;
      // A member claims its places before it reports, so `notices` is final once `members` is.
      const auto ready = [&] {
        announced = seen < abi::max_notices ? peek(word) : 0;
        return announced != 0 ||
               (peek(counts.members.value) == command.member_count && peek(counts.notices.value) == seen);
      };
      if (!hart_.await(abi::Wait::members, ready)) return false;
      if (announced == 0) break;
      poke(word, 0U);
      const auto notice = __builtin_bit_cast(abi::Notice, announced);
      push(notice.address * abi::Notice::unit, notice.bytes * abi::Notice::unit);
    }
    poke(counts.members.value, 0U);
    poke(counts.notices.value, 0U);
    return true;
  }

  bool retire(uint32_t number) {
    if (!hart_.await_count(abi::Wait::launch, gateway().started.value, number + 1)) return false;
    const auto& command = at<const abi::Command>(abi::l1::command(slot_of(number)));
    if (command.kind == abi::CommandKind::run && !collect(command, slot_of(number))) return false;
    push(command.push.address, command.push.bytes);
    // Writes to the host share one channel and one route, and PCIe keeps them in order, so the count needs
    // no wait for the results' acknowledgements. Its source is not reused until the host has seen it.
    abi::Line& count = gateway().slot[slot_of(number)].retired;
    publish(count.value, number + 1);
    if (gateway().has_host_memory != 0) {
      noc_.write(address_of(&count), gateway().host_xy,
                 gateway().host_address + address_of(&gateway().retired), sizeof count.value);
    }
    poke(gateway().retired.value, number + 1);
    return true;
  }

  Hart& hart_;
  Noc noc_;
};

}  // namespace

void run_gateway(Hart& hart) {
  for (;;) {
    hart.halt();
    switch (static_cast<hw::Hart>(hart.index())) {
      case hw::Hart::brisc:
        Intake{hart}.serve();
        break;
      case hw::Hart::ncrisc:
        Outflow{hart}.serve();
        break;
      default:
        hart.await(abi::Wait::launch, [] { return false; });
    }
  }
}

}  // namespace fttt::rt
