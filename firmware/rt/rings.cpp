#include "firmware/rt/rings.hpp"

namespace fttt::rt {

Rings::Rings(Hart& hart, const abi::Buffer* buffers, uint32_t count) : hart_{hart}, buffers_{buffers} {
  for (uint32_t buffer = 0; buffer < count; buffer++) {
    const uint32_t address = buffers[buffer].address;
    ring_[buffer] = {.mark = 0, .position = 0, .current = address, .next = address};
  }
}

void Rings::advance(uint32_t buffer, uint32_t bytes) {
  const abi::Buffer& layout = buffers_[buffer];
  Ring& ring = ring_[buffer];
  ring.mark = ring.position + 1;
  ring.current = ring.next;
  const uint32_t left = layout.address + layout.bytes - ring.next;
  const bool starts_over = left - bytes < layout.slot_bytes;
  ring.position += starts_over ? left : bytes;
  ring.next = starts_over ? layout.address : ring.next + bytes;
}

bool Rings::await_value(uint32_t buffer) {
  const uint32_t& filled = mailbox().progress.buffer[buffer].filled;
  return hart_.await_count(abi::Wait::full_buffer, filled, ring_[buffer].mark);
}

bool Rings::has_value(uint32_t buffer) const {
  return abi::reached(peek(mailbox().progress.buffer[buffer].filled), ring_[buffer].mark);
}

bool Rings::has_room(uint32_t buffer) const {
  const abi::Buffer& layout = buffers_[buffer];
  const uint32_t wanted = ring_[buffer].position + layout.slot_bytes - layout.bytes;
  const auto& passed = mailbox().progress.buffer[buffer].passed;
  const auto has_left = [&](abi::Reader reader) {
    return (layout.readers >> reader & 1) == 0 || abi::reached(peek(passed[reader]), wanted);
  };
  return has_left(abi::unpack_reader) && has_left(abi::mover_reader);
}

bool Rings::await_room(uint32_t buffer) {
  return hart_.await(abi::Wait::free_buffer, [&] { return has_room(buffer); });
}

void Rings::mark_filled(uint32_t buffer) const {
  poke(mailbox().progress.buffer[buffer].filled, next_mark(buffer));
}

void Rings::mark_passed(uint32_t buffer, abi::Reader reader) const {
  poke(mailbox().progress.buffer[buffer].passed[reader], ring_[buffer].position);
}

}  // namespace fttt::rt
