// Gives each hart of a worker its part, again after every stop.
#include "kernels/matmul/kernel.hpp"

namespace fttt {
namespace {

template <class Driver, class GiveUp>
[[noreturn]] void serve_coprocessor(rt::Hart& hart, bool (*run)(rt::Hart&, Driver&), GiveUp give_up) {
  Driver driver;
  driver.init();
  for (;;) {
    FT_GUARD(kernel::finish(hart, driver));
    hart.halt();
    uint32_t launch = 1;
    while (rt::follow_launch(
        hart, launch, [&] { return run(hart, driver); }, give_up))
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
      serve_coprocessor(hart, kernel::run_unpack, Hart::stop_requested);
    case abi::math_hart:
      serve_coprocessor(hart, kernel::run_math, [&] {
        return kernel::unpacker_stopped_at(mailbox().started, peek(mailbox().finished[hart.index()]));
      });
    case abi::pack_hart:
      serve_coprocessor(hart, kernel::run_pack, Hart::stop_requested);
    default:
      serve_noc(hart, hart.index() == static_cast<uint32_t>(abi::mover_hart));
  }
}

}  // namespace fttt
