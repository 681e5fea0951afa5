// One hart's view of a launch's buffers: which value of each is current, and waiting for values and for room.
//
// For example, take a ring of 128 bytes and values of 64. The writer fills the first half and sets `filled`
// to 1, which is one more than that value's position. The reader waits for that, and reads it while the
// writer fills the second half. When the reader comes to the step that commits the second value, it sets
// `passed` to
// 64. That lets the writer put the third at position 128, which is the first half again.
//
// Values may differ in size. The ring starts over wherever its largest would not fit. A buffer to which no
// step commits is plain memory: nothing waits for it.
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
  // As of the last fence, so they may say no for too long.
  bool has_value(uint32_t buffer) const;
  bool has_room(uint32_t buffer) const;

  const abi::Buffer& layout(uint32_t buffer) const { return buffers_[buffer]; }

  // What `filled` says once the buffer's next value is committed.
  uint32_t next_mark(uint32_t buffer) const { return ring_[buffer].position + 1; }

  bool ends_batch(uint32_t buffer) const {
    return (ring_[buffer].position ^ (ring_[buffer].mark - 1)) > buffers_[buffer].batch_mask;
  }

  // For the step that commits: by its writer once the bytes have landed, and by each reader of the buffer
  // once it has finished with the old value.
  void mark_filled(uint32_t buffer) const;
  void mark_passed(uint32_t buffer, abi::Reader reader) const;

  // Makes the next value the current one.
  void advance(uint32_t buffer, uint32_t bytes);

 private:
  struct Ring {
    uint32_t mark;      // One more than the position of the current value; zero before the first.
    uint32_t position;  // Of the next.
    uint32_t current, next;
  };

  Hart& hart_;
  const abi::Buffer* buffers_;
  Ring ring_[abi::max_buffers];
};

}  // namespace fttt::rt
