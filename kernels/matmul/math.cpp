// TRISC1 multiplies whatever the unpacker has issued, and hands finished sums to the packer.
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {

bool run_math(rt::Hart& hart, tensix::Multiplier& multiplier) {
  abi::Progress& progress = rt::mailbox().progress;
  uint32_t taken = 0;
  uint32_t sums = 0;
  return Walker{hart}.walk([&](const abi::Step& step) {
    if (step.op == abi::Op::pack) {
      FT_GUARD(finish(hart, multiplier));
      rt::poke(progress.summed, ++sums);
      return true;
    }
    const tensix::Product product =
        product_of(step.multiply);  // Only a multiply uses it, but loads take time.
    if (!await_unless_unpacker_stopped(hart, abi::Wait::unpacker, progress.issued, taken)) return false;
    taken++;
    if (step.op == abi::Op::begin_zero) multiplier.clear(sums % 2);
    if (step.op == abi::Op::multiply) {
      const rt::Traced range{hart, abi::Event::multiply, product.k_tiles * product.columns};
      multiplier.multiply(sums % 2, product);
    }
    return true;
  });
}

}  // namespace fttt::kernel
