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
    const auto issued = [&] { return rt::peek(progress.issued) != taken; };
    const auto stopped = [&] { return unpacker_stopped_at(progress.issued, taken); };
    if (!hart.await(abi::Wait::unpacker, issued, stopped)) return false;
    taken++;
    if (step.op == abi::Op::begin_zero) multiplier.clear(sums % 2);
    if (step.op == abi::Op::multiply) {
      const rt::Traced range{hart, abi::Event::multiply,
                             uint32_t{step.multiply.k_tiles} * step.multiply.columns};
      multiplier.multiply(sums % 2, product_of(step.multiply));
    }
    return true;
  });
}

}  // namespace fttt::kernel
