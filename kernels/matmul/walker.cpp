#include "kernels/matmul/walker.hpp"

namespace fttt::kernel {

Walker::Walker(rt::Hart& hart) : hart_{hart} {
  const abi::Member& member = rt::member();
  const auto& path = rt::record<abi::Path>(member.path);
  member_ = member.index;
  buffers_ = reinterpret_cast<const abi::Buffer*>(&path + 1);
  steps_ = reinterpret_cast<const abi::Step*>(buffers_ + path.buffer_count);
  end_ = steps_ + path.step_count;
  for (uint32_t buffer = 0; buffer < path.buffer_count; buffer++) {
    ring_[buffer] = {.values = 0, .current = 0, .next = buffers_[buffer].address};
  }
  index_[0] = index_[1] = index_[2] = index_[3] = 0;
}

void Walker::advance(uint32_t buffer) {
  const abi::Buffer& layout = buffers_[buffer];
  Ring& ring = ring_[buffer];
  ring.values++;
  ring.current = ring.next;
  ring.next += layout.slot_bytes;
  if (ring.next == layout.address + layout.slots * layout.slot_bytes) ring.next = layout.address;
}

// A hart that nothing holds back must still notice a stop; but the math hart follows the unpacker instead.
bool Walker::must_stop() const {
  if (hart_.index() == static_cast<uint32_t>(abi::math_hart)) return false;
  FT_GUARD(rt::fence());
  return rt::Hart::stop_requested();
}

bool Walker::await_value(uint32_t buffer) {
  const uint32_t& filled = rt::mailbox().progress.buffer[buffer].filled;
  return hart_.await_count(abi::Wait::full_buffer, filled, ring_[buffer].values);
}

// Value v takes the slot of value v - slots, which a reader has left once it has passed the one after that.
bool Walker::has_room(uint32_t buffer) const {
  const abi::Buffer& layout = buffers_[buffer];
  const uint32_t wanted = next_value(buffer) + 1 - layout.slots;
  const auto& passed = rt::mailbox().progress.buffer[buffer].passed;
  const auto has_left = [&](abi::Reader reader) {
    return (layout.readers >> reader & 1) == 0 || abi::reached(rt::peek(passed[reader]), wanted);
  };
  return has_left(abi::unpack_reader) && has_left(abi::mover_reader);
}

bool Walker::await_room(uint32_t buffer) {
  return hart_.await(abi::Wait::free_buffer, [&] { return has_room(buffer); });
}

void Walker::mark_filled(uint32_t buffer) const {
  rt::poke(rt::mailbox().progress.buffer[buffer].filled, next_value(buffer));
}

void Walker::mark_passed(uint32_t buffer, abi::Reader reader) const {
  rt::poke(rt::mailbox().progress.buffer[buffer].passed[reader], next_value(buffer));
}

}  // namespace fttt::kernel
