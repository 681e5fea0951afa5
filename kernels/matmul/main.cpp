// Gives each hart of a worker its part, again after every stop.
#include "kernels/matmul/kernel.hpp"

namespace fttt {
namespace {

bool await_launch_as_math(rt::Hart& hart, uint32_t launch) {
  return kernel::await_unless_unpacker_stopped(hart, abi::Wait::launch, rt::mailbox().started, launch - 1);
}

template <class Driver>
[[noreturn]] void serve_coprocessor(rt::Hart& hart, bool (*run)(rt::Hart&, Driver&),
                                    bool (*await_launch)(rt::Hart&, uint32_t)) {
  Driver driver;
  driver.init();
  for (;;) {
    FT_GUARD(kernel::finish(hart, driver));
    hart.halt();
    uint32_t launch = 1;
    while (await_launch(hart, launch) && rt::take_part(hart, launch, [&] { return run(hart, driver); }))
      launch++;
  }
}

[[noreturn]] void serve_noc(rt::Hart& hart, bool leads) {
  for (;;) {
    hart.halt();
    rt::Noc noc{hart, leads ? 1U : 0U};
    if (leads) {
      rt::lead_launches(hart, noc, kernel::run_mover);
    } else {
      kernel::serve_reader(hart, noc);
    }
    FT_GUARD(noc.await_reads());
    FT_GUARD(noc.await_writes());
  }
}

}  // namespace

void rt::run_worker(Hart& hart) {
  switch (static_cast<hw::Hart>(hart.index())) {
    case abi::unpack_hart:
      serve_coprocessor(hart, kernel::run_unpack, await_launch);
    case abi::math_hart:
      serve_coprocessor(hart, kernel::run_math, await_launch_as_math);
    case abi::pack_hart:
      serve_coprocessor(hart, kernel::run_pack, await_launch);
    default:
      serve_noc(hart, hart.index() == static_cast<uint32_t>(abi::mover_hart));
  }
}

}  // namespace fttt
