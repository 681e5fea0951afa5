#include "firmware/rt/gateway.hpp"

#include "firmware/abi/command.hpp"
#include "firmware/rt/exchange.hpp"

namespace fttt::rt {
namespace {

abi::GatewayMailbox& gateway() { return at<abi::GatewayMailbox>(abi::l1::mailbox); }

uint32_t slot_of(uint32_t number) { return number % abi::queue_depth; }

uint32_t now() { return reg(hw::tile::cycles_low); }

void mark(bool is_traced, uint32_t abi::GatewayMarks::*time) {
  if (is_traced) poke(at<abi::GatewayMarks>(abi::GatewayMarks::address).*time, now());
}

// Host memory, which mirrors the gateway's L1. The copy spares each request three loads from L1.
struct Host {
  bool present = gateway().has_host_memory != 0;
  uint32_t xy = gateway().host_xy;
  uint64_t address = gateway().host_address;
};

// BRISC, on NoC 0: pulls commands and their inputs, and hands launches to their members.
class Intake {
 public:
  explicit Intake(Hart& hart) : hart_{hart}, noc_{hart, 0} {}

  [[gnu::flatten]] void serve() {
    for (uint32_t number = gateway().started.value; take(number); number++) {
      poke(gateway().started.value, number + 1);
    }
    FT_GUARD(noc_.await_writes());
  }

 private:
  void pull(uint32_t address, uint32_t bytes) {
    if (host_.present) noc_.read(host_.xy, host_.address + address, address, bytes);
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
    const uint32_t doorbell = now();
    const abi::Command* fetched = fetch(number);
    if (fetched == nullptr) return hart_.await(abi::Wait::host, [] { return false; });
    const abi::Command& command = *fetched;
    const bool is_traced = command.traced == abi::by_nodes;
    if (is_traced) poke(at<abi::GatewayMarks>(abi::GatewayMarks::address).doorbell, doorbell);
    mark(is_traced, &abi::GatewayMarks::fetched);

    // The first postings start one reader on each bank. Then one round trip to the host fetches these inputs
    // and the next command, while the other members start.
    const uint32_t members = command.member_count;
    const uint32_t first_round = members < abi::max_banks ? 0 : abi::max_banks;
    post(command, 0, first_round);
    pull(command.pull.address, command.pull.bytes);
    head_prefetched_ = abi::reached(peek(gateway().doorbell.value), number + 2);
    if (head_prefetched_) pull(abi::l1::command(slot_of(number + 1)), abi::command_head_bytes);
    post(command, first_round, members);
    mark(is_traced, &abi::GatewayMarks::posted);
    FT_GUARD(noc_.await_reads());
    mark(is_traced, &abi::GatewayMarks::pulled);
    FT_GUARD(
        noc_.await_writes());  // The postings lie in the slot, which the host reuses once it has retired.
    if (!hart_.await_count(abi::Wait::earlier_commands, gateway().retired.value, command.after)) return false;

    switch (command.kind) {
      case abi::CommandKind::run:
        if (command.released == 0) release(command);
        mark(is_traced, &abi::GatewayMarks::released);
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

  static const abi::Posting* postings_of(const abi::Command& command) {
    return &at<const abi::Posting>(address_of(&command) + command.postings);
  }

  void post(const abi::Command& command, uint32_t first, uint32_t limit) {
    const abi::Posting* posting = postings_of(command) + first;
    for (const abi::Posting* const end = posting + (limit - first); posting != end; posting++) {
      const uint32_t xy = posting->member_xy;
      const uint32_t place = posted_[abi::core_number(xy)]++ % abi::queue_depth;
      noc_.write_flag(posting, xy,
                      abi::l1::mailbox + offsetof(abi::WorkerMailbox, queue) + place * sizeof *posting,
                      sizeof *posting);
    }
  }

  // These need no wait for their acknowledgements: their source never changes.
  void release(const abi::Command& command) {
    const uint32_t flag = abi::l1::mailbox + offsetof(abi::WorkerMailbox, released) +
                          slot_of(command.number) * sizeof(abi::Line);
    const abi::Posting* posting = postings_of(command);
    for (const abi::Posting* const end = posting + command.member_count; posting != end; posting++) {
      noc_.write_flag(&gateway().one, posting->member_xy, flag);
    }
  }

  Hart& hart_;
  Noc noc_;
  Host host_;
  bool head_prefetched_ = false;
  uint8_t posted_[abi::core_numbers] = {};  // Launches sent to each core.
};

// NCRISC, on NoC 1: pushes results to the host, and retires commands in order.
class Outflow {
 public:
  explicit Outflow(Hart& hart) : hart_{hart}, noc_{hart, 1} {}

  [[gnu::flatten]] void serve() {
    uint32_t number = gateway().retired.value;
    while (retire(number)) number++;
    FT_GUARD(noc_.await_writes());
  }

 private:
  void push(uint32_t address, uint32_t bytes) {
    if (host_.present) noc_.write(address, host_.xy, host_.address + address, bytes);
  }

  // Pushes each result as it is announced, and carries out exchanges, until every member has finished.
  bool collect(const abi::Command& command, uint32_t slot) {
    auto& counts = gateway().slot[slot];
    const uint32_t members = command.member_count;
    volatile uint32_t* const first = &reg(abi::l1::notice(slot, 0));
    volatile uint32_t* next = first;  // The list is never full, so a zero always ends it.
    const auto take_notice = [&] {
      const auto notice = __builtin_bit_cast(abi::Notice, uint32_t{*next});
      if (notice.bytes != 0) *next++ = 0;
      return abi::Range{notice.address * abi::Notice::unit, notice.bytes * abi::Notice::unit};
    };
    uint32_t rounds = 0;
    for (bool finished = false; !finished;) {
      // A member claims its places before it reports, so `notices` is final once `members` is.
      const auto ready = [&] {
        finished = peek(counts.members.value) == members &&
                   peek(counts.notices.value) == static_cast<uint32_t>(next - first);
        return finished || *next != 0;
      };
      if (!hart_.await(abi::Wait::members, ready)) return false;
      mark(command.traced == abi::by_nodes && next == first, &abi::GatewayMarks::first_result);
      if (!finished) noc_.mirror(host_.xy, host_.address, take_notice);
      if (finished && peek(counts.exchange.cards) != 0) {
        finished = false;
        const abi::ExchangeStep step = counts.exchange;
        poke(counts.exchange.cards, 0);
        publish(counts.members.value, 0);
        if (!exchange_at_gateway(hart_, noc_, command, step, rounds)) return false;
      }
    }
    poke(counts.members.value, 0U);
    poke(counts.notices.value, 0U);
    return true;
  }

  bool retire(uint32_t number) {
    if (!hart_.await_count(abi::Wait::launch, gateway().started.value, number + 1)) return false;
    const auto& command = at<const abi::Command>(abi::l1::command(slot_of(number)));
    const abi::Range last = command.push;
    abi::Line& count = gateway().slot[slot_of(number)].retired;
    publish(count.value, number + 1);
    if (command.kind == abi::CommandKind::run && !collect(command, slot_of(number))) return false;
    const bool is_traced = command.traced == abi::by_nodes;
    mark(is_traced, &abi::GatewayMarks::finished);
    push(last.address, last.bytes);
    if (is_traced) noc_.await_writes();
    mark(is_traced, &abi::GatewayMarks::pushed);
    // Writes to the host share one channel and one route, and PCIe keeps them in order, so the count needs
    // no wait for the results' acknowledgements. Its source is not reused until the host has seen it.

    if (host_.present)
      noc_.write(address_of(&count), host_.xy, host_.address + address_of(&gateway().retired),
                 sizeof count.value);
    poke(gateway().retired.value, number + 1);
    return true;
  }

  Hart& hart_;
  Noc noc_;
  Host host_;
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
