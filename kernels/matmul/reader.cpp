// NCRISC streams weights from DRAM on NoC 0, as far ahead of the multiply as its buffers allow.
#include "kernels/matmul/extents.hpp"
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {

bool run_reader(rt::Hart& hart, rt::Noc& noc) {
  Walker walker{hart};
  return walker.walk([&](const abi::Step& step) {
    if (!walker.await_room(step.target)) return false;
    const rt::Traced range{hart, abi::Event::read_weights, transfer_bytes(step.transfer)};
    read_tiles(walker, step, noc);
    walker.mark_filled(step.target);
    return true;
  });
}

}  // namespace fttt::kernel
