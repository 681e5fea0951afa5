// The five harts' parts of the cooperative kernel. Each runs one launch; false means that it met a stop.
//
// On a stop the unpacker decides where the coprocessor's work ends: the math hart does exactly the steps
// that the unpacker has issued, so no instruction is left waiting for one that never comes.
#pragma once

#include "firmware/rt/tensix/tensix.hpp"
#include "kernels/matmul/walker.hpp"

namespace fttt::kernel {

void serve_reader(rt::Hart& hart, rt::Noc& noc);  // This one runs every launch until a stop.
bool run_mover(rt::Hart& hart, rt::Noc& noc);
bool run_unpack(rt::Hart& hart, tensix::Unpacker& unpacker);
bool run_math(rt::Hart& hart, tensix::Multiplier& multiplier);
bool run_pack(rt::Hart& hart, tensix::Packer& packer);

// The math hart's wait for `word` to leave `value`: it gives up only once the unpacker has stopped. That is
// read first, so that a last change made just before the stop is still seen.
inline bool await_unless_unpacker_stopped(rt::Hart& hart, abi::Wait reason, const uint32_t& word,
                                          uint32_t value) {
  bool stopped = false;
  const auto changed = [&] {
    const uint32_t request = rt::peek(rt::control().stop.value);
    stopped =
        request != 0 && rt::peek(rt::control().stopped[static_cast<uint32_t>(abi::unpack_hart)]) == request;
    return rt::peek(word) != value;
  };
  return hart.await(reason, changed, [&] { return stopped; });
}

// All but the operands' addresses, which only the unpacker needs.
inline tensix::Product product_of(const abi::MultiplyStep& step) {
  return {.a_address = 0,
          .a_stored_rows = step.a_stored_rows,
          .b_address = 0,
          .b_stride_bytes = step.b_stride_bytes,
          .b_format = static_cast<tensix::Format>(step.b_format),
          .columns = step.columns,
          .k_tiles = step.k_tiles,
          .rows = step.rows,
          .phases = static_cast<tensix::Phases>(step.phases)};
}

// Waits for a driver's queued work, saying so to the host and the trace.
template <class Driver>
void finish(rt::Hart& hart, Driver& driver) {
  hart.begin_wait(abi::Wait::coprocessor);
  driver.finish();
  hart.end_wait(abi::Wait::coprocessor);
}

}  // namespace fttt::kernel
