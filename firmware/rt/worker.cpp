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

  for (uint32_t taken = 0;;) {
    uint32_t& entry = box.queue[taken % abi::queue_depth].value;
    if (!hart.await(abi::Wait::launch, [&] { return peek(entry) != 0; }) || Hart::stop_requested()) return;
    const auto posting = __builtin_bit_cast(abi::Posting, peek(entry));
    noc.read(control().gateway_xy, abi::l1::command(posting.slot), abi::l1::launch,
             posting.size * abi::Posting::size_unit);
    poke(entry, 0U);
    box.member = posting.member;
    FT_GUARD(noc.await_reads());

    reset_progress();
    poke(box.started, ++taken);
    box.command = command().number + 1;
    hart.start_trace(command().traced != 0);
    hart.trace(abi::Event::launch, abi::EventKind::instant, member().index);
    if (posting.released == 0 && !hart.take_flag(abi::Wait::release, box.released[posting.slot].value))
      return;
    if (!run(hart, noc)) return;

    const auto finished = [&] {
      return every_sibling([&](uint32_t h) { return peek(box.finished[h]) == taken; });
    };
    if (!hart.await(abi::Wait::siblings, finished)) return;
    hart.finish_trace();
    poke(box.done, box.command);
    noc.increment(control().gateway_xy, address_of(&gateway_counts().members), box.discarded);
  }
}

}  // namespace fttt::rt
