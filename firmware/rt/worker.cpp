#include "firmware/rt/worker.hpp"

namespace fttt::rt {
namespace {

template <class Condition>
bool every_sibling(Condition condition) {
#pragma GCC unroll 4
  for (uint32_t sibling = 1; sibling < hw::hart_count; sibling++) {
    if (!condition(sibling)) return false;
  }
  return true;
}

class Dispatcher {
 public:
  Dispatcher(Hart& hart, Noc& noc) : hart_{hart}, noc_{noc} {}

  void serve(bool (*run)(Hart&, Noc&)) {
    for (;;) {
      if (!fetching_) {
        if (!hart_.await(abi::Wait::launch, [this] { return is_posted(); })) return;
        posting_ = mailbox().queue[taken_ % abi::queue_depth];
      }
      if (!begin() || !run(hart_, noc_) || !finish()) return;
    }
  }

 private:
  static constexpr uint32_t posting_words = sizeof(abi::Posting) / sizeof(uint32_t);

  uint32_t* next_entry() const {
    return reinterpret_cast<uint32_t*>(&mailbox().queue[taken_ % abi::queue_depth]);
  }

  bool is_posted() const {
    const uint32_t* entry = next_entry();
#pragma GCC unroll 4
    for (uint32_t word = 0; word < posting_words; word++) {
      if (peek(entry[word]) == 0) return false;
    }
    compiler_barrier();
    return true;
  }

  void start_fetch() {
    noc_.read(gateway_, abi::l1::command(posting_.launch.slot), abi::l1::launch,
              posting_.launch.size * abi::Posting::size_unit);
  }

  // All that does not need the command is done while it is on its way.
  bool begin() {
    abi::WorkerMailbox& box = mailbox();
    uint32_t* const entry = next_entry();
    box.opening = posting_.opening;
    poke(box.opened, ++taken_);
    if (!fetching_) start_fetch();
    for (uint32_t word = 0; word < posting_words; word++) poke(entry[word], 0U);
    box.member = posting_.launch.member;
    box.progress.issued = box.progress.summed = box.progress.packed = 0;
    for (uint32_t buffer = 0; buffer < buffers_used_; buffer++) {
      auto& counts = box.progress.buffer[buffer];
      counts.filled = counts.passed[abi::unpack_reader] = counts.passed[abi::mover_reader] = 0;
    }

    FT_GUARD(noc_.await_reads());
    if (Hart::stop_requested()) return false;
    poke(box.started, taken_);
    buffers_used_ = record<abi::Path>(member().path).buffer_count;
    number_ = command().number;
    hart_.start_trace(command().traced != 0);
    hart_.trace(abi::Event::launch, abi::EventKind::instant, member().index);
    return posting_.launch.released != 0 ||
           hart_.take_flag(abi::Wait::release, box.released[posting_.launch.slot].value);
  }

  bool finish() {
    const auto has_finished = [this](uint32_t sibling) {
      return peek(mailbox().finished[sibling]) == taken_;
    };
    if (!hart_.await(abi::Wait::siblings, [&] { return every_sibling(has_finished); })) return false;
    hart_.finish_trace();
    const uint32_t finished_members = address_of(&gateway_counts(posting_.launch.slot).members);
    // The next command is on its way while the last result is.
    fetching_ = is_posted();
    if (fetching_) {
      posting_ = mailbox().queue[taken_ % abi::queue_depth];
      start_fetch();
    }
    FT_GUARD(noc_.await_bulk_writes());
    noc_.increment(gateway_, finished_members, mailbox().discarded);
    poke(mailbox().done, number_ + 1);
    return true;
  }

  Hart& hart_;
  Noc& noc_;
  uint32_t gateway_ = control().gateway_xy;
  abi::Posting posting_{};
  uint32_t taken_ = 0, number_ = 0;
  uint32_t buffers_used_ = 0;  // By the last launch; the other counters are still zero.
  bool fetching_ = false;
};

}  // namespace

void lead_launches(Hart& hart, Noc& noc, bool (*run)(Hart&, Noc&)) {
  // A sibling that slept through this start could not be relied on to drain.
  const auto has_resumed = [](uint32_t sibling) { return peek(control().stopped[sibling]) == 0; };
  if (!hart.await(abi::Wait::siblings, [&] { return every_sibling(has_resumed); })) return;
  for (uint32_t word = 0; word < 4; word++) publish(at<uint32_t>(address_of(&mailbox().ones) + 4 * word), 1);
  Dispatcher{hart, noc}.serve(run);
}

}  // namespace fttt::rt
