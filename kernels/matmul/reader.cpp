// NCRISC streams weights from DRAM on NoC 0, as far ahead of the multiply as its buffers allow. It keeps
// several loads in flight, so its bank never waits for a round trip. Replies overtake each other, and so each
// load has a transaction id of its own.
#include "kernels/matmul/extents.hpp"
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {
namespace {

class Reader {
 public:
  Reader(rt::Hart& hart, rt::Noc& noc) : hart_{hart}, noc_{noc}, walker_{hart} {}

  bool run() {
    const bool completed = walker_.walk([this](const abi::Step& step) {
      if (issued_ - landed_ == depth_) land();
      // What has been asked for must be handed over before any wait for room.
      while (issued_ != landed_ && !walker_.has_room(step.target)) land();
      if (issued_ == landed_ && !walker_.await_room(step.target)) return false;
      issue(step);
      return true;
    });
    while (issued_ != landed_) land();
    return completed;
  }

 private:
  static constexpr uint32_t ids = rt::Noc::read_ids;

  struct Load {
    uint32_t* filled;
    uint32_t value;
  };

  void issue(const abi::Step& step) {
    const uint32_t id = issued_++ % ids;
    const bool kept = walker_.finds_kept(step);
    hart_.trace(abi::Event::read_weights, abi::EventKind::begin, kept ? 0 : transfer_bytes(step.transfer),
                id);
    noc_.tag_reads(id);
    if (!kept) request_tiles(walker_, step, noc_, /*opened=*/issued_ == 1);
    loads_[id] = {&rt::mailbox().progress.buffer[step.target].filled, walker_.next_value(step.target)};
  }

  void land() {
    const uint32_t id = landed_++ % ids;
    FT_GUARD(noc_.await_tagged_reads(id));
    rt::poke(*loads_[id].filled, loads_[id].value);
    hart_.trace(abi::Event::read_weights, abi::EventKind::end, 0, id);
  }

  rt::Hart& hart_;
  rt::Noc& noc_;
  Walker walker_;
  uint32_t depth_ = rt::member().loads_in_flight;
  uint32_t issued_ = 0, landed_ = 0;
  Load loads_[ids];
};

}  // namespace

void serve_reader(rt::Hart& hart, rt::Noc& noc) {
  for (uint32_t launch = 1;; launch++) {
    if (!hart.await(abi::Wait::launch, [&] { return rt::peek(rt::mailbox().opened) == launch; })) return;
    const abi::Posting::Opening& opening = rt::mailbox().opening;
    noc.tag_reads(0);
    noc.read(opening.source.xy, opening.from, opening.to, opening.source.bytes);
    if (!rt::await_launch(hart, launch) || !rt::take_part(hart, launch, [&] {
          return Reader{hart, noc}.run();
        }))
      return;
  }
}

}  // namespace fttt::kernel
