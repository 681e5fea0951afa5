#include "firmware/rt/hart.hpp"

namespace fttt::rt {

void Hart::halt() {
  tracing_ = false;
  uint32_t& answer = control().stopped[index_];
  uint32_t request = 0;
  do {
    FT_GUARD(fence());
    request = peek(control().stop.value);
    if (request != peek(answer)) poke(answer, request);
  } while (request != 0);
  compiler_barrier();
}

bool Hart::await_count(abi::Wait reason, const uint32_t& counter, uint32_t wanted) {
  return await(reason, [&] { return abi::reached(peek(counter), wanted); });
}

bool Hart::take_flag(abi::Wait reason, uint32_t& flag) {
  if (!await(reason, [&] { return peek(flag) != 0; })) return false;
  publish(flag, 0);
  return true;
}

void Hart::begin_wait(abi::Wait reason) {
  poke(control().waiting[index_], reason);
  trace(abi::wait_event(reason), abi::EventKind::begin);
}

void Hart::end_wait(abi::Wait reason) {
  trace(abi::wait_event(reason), abi::EventKind::end);
  poke(control().waiting[index_], abi::Wait::nothing);
}

void Hart::start_trace(bool enabled) {
  tracing_ = enabled;
  events_ = 0;
}

void Hart::finish_trace() {
  if (!tracing_) return;
  tracing_ = false;
  reg(trace_row()) = events_;
  reg(trace_row() + 4) = 0;
}

// A full row keeps counting, so that the host can say how much was dropped.
void Hart::record(uint32_t tag, uint32_t payload) {
  if (++events_ > abi::trace_capacity) return;
  const uint32_t event = trace_row() + 16 * events_;
  const uint32_t low = reg(hw::tile::cycles_low);
  const uint32_t high = reg(hw::tile::cycles_high_latched);
  reg(event) = low;
  reg(event + 4) = high;
  reg(event + 8) = tag;
  reg(event + 12) = payload;
}

}  // namespace fttt::rt
