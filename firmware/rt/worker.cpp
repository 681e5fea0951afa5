#include "firmware/rt/worker.hpp"

namespace fttt::rt {
namespace {

template <class Condition>
bool every_sibling(Condition condition) {
  for (uint32_t sibling = 1; sibling < hw::hart_count; sibling++) {
    if (!condition(sibling)) return false;
  }
  return true;
}

void reset_progress() {
  abi::Progress& progress = mailbox().progress;
  progress.issued = progress.summed = progress.packed = 0;
  for (uint32_t buffer = record<abi::Path>(member().path).buffer_count; buffer-- != 0;) {
    auto& counts = progress.buffer[buffer];
    counts.filled = counts.passed[abi::unpack_reader] = counts.passed[abi::mover_reader] = 0;
  }
}

}  // namespace

void lead_launches(Hart& hart, Noc& noc, bool (*run)(Hart&, Noc&)) {
  abi::WorkerMailbox& box = mailbox();
  // A sibling that slept through this start could not be relied on to drain.
  const auto resumed = [] {
    return every_sibling([](uint32_t h) { return peek(control().stopped[h]) == 0; });
  };
  if (!hart.await(abi::Wait::siblings, resumed)) return;
  for (uint32_t word = 0; word < 4; word++) publish(at<uint32_t>(address_of(&box.ones) + 4 * word), 1);

  const uint32_t gateway = control().gateway_xy;
  uint32_t taken = 0;
  abi::Posting posting{};
  const auto next_entry = [&]() -> uint32_t& { return box.queue[taken % abi::queue_depth].value; };
  const auto is_posted = [&] { return peek(next_entry()) != 0; };
  const auto start_fetch = [&] {
    posting = __builtin_bit_cast(abi::Posting, peek(next_entry()));
    noc.read(gateway, abi::l1::command(posting.slot), abi::l1::launch,
             posting.size * abi::Posting::size_unit);
    poke(next_entry(), 0U);
    box.member = posting.member;
  };

  for (bool fetching = false;;) {
    if (!fetching) {
      if (!hart.await(abi::Wait::launch, is_posted)) return;
      start_fetch();
    }
    FT_GUARD(noc.await_reads());
    if (Hart::stop_requested()) return;
    reset_progress();
    poke(box.started, ++taken);
    hart.start_trace(command().traced != 0);
    hart.trace(abi::Event::launch, abi::EventKind::instant, member().index);
    const uint32_t number = command().number;
    const uint32_t finished_members = address_of(&gateway_counts().members);
    if (posting.released == 0 && !hart.take_flag(abi::Wait::release, box.released[posting.slot].value))
      return;
    if (!run(hart, noc)) return;

    const auto finished = [&] {
      return every_sibling([&](uint32_t h) { return peek(box.finished[h]) == taken; });
    };
    if (!hart.await(abi::Wait::siblings, finished)) return;
    hart.finish_trace();
    // The next command is on its way while the last result is.
    fetching = is_posted();
    if (fetching) start_fetch();
    FT_GUARD(noc.await_bulk_writes());
    noc.increment(gateway, finished_members, box.discarded);
    poke(box.done, number + 1);
  }
}

}  // namespace fttt::rt
