// TRISC2 packs each finished half of Dst into L1, with ReLU and conversion, and frees the half.
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {

bool run_pack(rt::Hart& hart, tensix::Packer& packer) {
  abi::Progress& progress = rt::mailbox().progress;
  Walker walker{hart};
  uint32_t packed = 0;
  return walker.walk([&](const abi::Step& step) {
    const tensix::DenseTiles tiles{walker.next(step.target) + walker.evaluate(step.dst.bytes), step.dst.tiles,
                                   step.dst.stored_rows};
    if (!walker.await_room(step.target) || !hart.await_count(abi::Wait::sums, progress.summed, packed + 1))
      return false;
    const rt::Traced range{hart, abi::Event::pack, step.dst.tiles};
    packer.pack(packed % 2, tiles, static_cast<tensix::Format>(step.dst.format), step.dst.relu != 0);
    FT_GUARD(finish(hart, packer));
    if (step.commits != 0) walker.mark_filled(step.target);
    rt::poke(progress.packed, ++packed);
    return true;
  });
}

}  // namespace fttt::kernel
