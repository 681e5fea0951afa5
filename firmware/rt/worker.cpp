#include "firmware/rt/worker.hpp"

#include "firmware/rt/roles.hpp"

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
  Dispatcher(Hart& hart, Noc& noc)
      : hart_{hart}, noc_{noc}, guest_{hart, Noc::Guest{}}, inbox_{noc}, channels_{hart, noc} {}

  void serve() {
    for (;;) {
      if (!fetching_) {
        if (!hart_.await(abi::Wait::launch, [this] { return inbox_.has_next(); })) return;
        mailbox().opening = inbox_.next().opening;
        poke(mailbox().opened, inbox_.taken() + 1);
        fetch();
      }
      if (!begin() || !MoverRole{hart_, noc_, guest_, inbox_, channels_}.run() || !finish()) return;
    }
  }

 private:
  // All that does not need the command is done while it is on its way.
  [[gnu::flatten]] void fetch() {
    abi::WorkerMailbox& box = mailbox();
    inbox_.start_fetch();
    launch_ = inbox_.next().launch;
    inbox_.take();
    box.member = launch_.member;
    box.progress.issued = box.progress.summed = box.progress.packed = 0;
    box.progress.paused = box.progress.released = 0;
    if (box.progress.lent != 0) {
      box.progress.lent = box.progress.begun = box.progress.ended = box.progress.cleared = 0;
      for (auto& counts : box.progress.flow) counts.landed = counts.freed = 0;
    }
    for (uint32_t buffer = 0; buffer < buffers_used_; buffer++) {
      auto& counts = box.progress.buffer[buffer];
      counts.filled = counts.passed[abi::unpack_reader] = counts.passed[abi::mover_reader] = 0;
    }
  }

  [[gnu::flatten]] bool begin() {
    abi::WorkerMailbox& box = mailbox();
    FT_GUARD(noc_.await_reads());
    if (Hart::stop_requested()) return false;
    poke(box.started, inbox_.taken());
    buffers_used_ = record<abi::Path>(member().path).buffer_count;
    number_ = command().number;
    hart_.start_trace(command().traced == abi::by_events);
    hart_.trace(abi::Event::launch, abi::EventKind::instant, member().index);
    if (launch_.released == 0 && !hart_.take_flag(abi::Wait::release, box.released[launch_.slot].value))
      return false;
    poke(box.progress.released, 1U);
    return true;
  }

  [[gnu::flatten]] bool finish() {
    const auto has_finished = [this](uint32_t sibling) {
      return peek(mailbox().finished[sibling]) == inbox_.taken();
    };
    if (!hart_.await(abi::Wait::siblings, [&] { return every_sibling(has_finished); })) return false;
    hart_.finish_trace();
    const uint32_t finished_members = address_of(&gateway_counts(launch_.slot).members);
    // The next command is on its way while the last result is.
    fetching_ = inbox_.has_next() && inbox_.next_spares_buffers();
    if (fetching_) {
      mailbox().opening = inbox_.next().opening;
      fetch();
    }
    FT_GUARD(noc_.await_bulk_writes());
    noc_.increment(gateway_, finished_members, mailbox().discarded);
    // Only now may weights land where the last result was.
    if (fetching_) poke(mailbox().opened, inbox_.taken());
    poke(mailbox().done, number_ + 1);
    return true;
  }

  Hart& hart_;
  Noc& noc_;
  Noc guest_;
  Inbox inbox_;
  Channels channels_;
  uint32_t gateway_ = control().gateway_xy;
  abi::Posting::Launch launch_{};
  uint32_t number_ = 0;
  uint32_t buffers_used_ = 0;  // By the last launch; the other counters are still zero.
  bool fetching_ = false;
};

}  // namespace

void lead_launches(Hart& hart, Noc& noc) {
  // A sibling that slept through this start could not be relied on to drain.
  const auto has_resumed = [](uint32_t sibling) { return peek(control().stopped[sibling]) == 0; };
  if (!hart.await(abi::Wait::siblings, [&] { return every_sibling(has_resumed); })) return;
  Dispatcher{hart, noc}.serve();
}

}  // namespace fttt::rt
