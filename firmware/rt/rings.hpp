// One hart's view of a launch's buffers: which slot of each is current, and waiting for values and for room.
//
// For example, take a ring of two slots. The writer fills slot 0 and sets `filled` to 1. The reader waits
// for that, and reads slot 0 while the writer fills slot 1. When the reader comes to the step that commits
// the second value, it sets `passed` to 2, which lets the writer put the third in slot 0.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::rt {

class Rings {
 public:
  Rings(Hart& hart, const abi::Buffer* buffers, uint32_t count);

  // The value that steps read now, and where the next will be written.
  uint32_t current(uint32_t buffer) const { return ring_[buffer].current; }
  uint32_t next(uint32_t buffer) const { return ring_[buffer].next; }

  // False means a stop.
  bool await_value(uint32_t buffer);
  bool await_room(uint32_t buffer);
  bool has_room(uint32_t buffer) const;  // As of the last fence, so it may say no for too long.

  // What the buffer's counters say once its next value is committed.
  uint32_t next_value(uint32_t buffer) const { return ring_[buffer].values + 1; }

  bool ends_batch(uint32_t buffer) const { return (next_value(buffer) & buffers_[buffer].batch_mask) == 0; }

  // For the step that commits: by its writer once the bytes have landed, and by each reader of the buffer
  // once it has finished with the old value.
  void mark_filled(uint32_t buffer) const;
  void mark_passed(uint32_t buffer, abi::Reader reader) const;

  // Makes the next value the current one.
  void advance(uint32_t buffer);

 private:
  struct Ring {
    uint32_t values;  // Committed so far.
    uint32_t current, next;
  };

  Hart& hart_;
  const abi::Buffer* buffers_;
  Ring ring_[abi::max_buffers];
};

}  // namespace fttt::rt
