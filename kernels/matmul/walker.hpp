// One hart's walk through a launch's steps: loop indices, and which slot of each buffer is current.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::kernel {

class Walker {
 public:
  explicit Walker(rt::Hart& hart);

  // Calls visit(step) for each of this hart's steps. False from it, and from here, means a stop.
  template <class Visit>
  bool walk(Visit visit) {
    const uint32_t me = 1U << hart_.index();
    for (const abi::Step* step = steps_; step != end_; step++) {
      if ((step->harts & me) == 0) {
        if (step->op == abi::Op::repeat) step += step->loop.length;
      } else if (step->op == abi::Op::repeat) {
        index_[step->loop.depth] = step->loop.first;
      } else if (step->op == abi::Op::end_repeat) {
        if (++index_[step->loop.depth] == step->loop.limit) continue;
        step -= step->loop.length;
        if (must_stop()) return false;
      } else {
        if (!visit(*step)) return false;
        if (step->commits != 0) advance(step->target);
      }
    }
    return true;
  }

  uint32_t evaluate(const abi::Offset& offset) const { return offset.at(member_, index_); }

  bool finds_kept(const abi::Step& load) const { return load.kept_from != 0 && index_[0] >= load.kept_from; }

  // The value that steps read now, and where the next will be written.
  uint32_t current(uint32_t buffer) const { return ring_[buffer].current; }
  uint32_t next(uint32_t buffer) const { return ring_[buffer].next; }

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

 private:
  struct Ring {
    uint32_t values;  // Committed so far.
    uint32_t current, next;
  };

  void advance(uint32_t buffer);
  bool must_stop() const;

  rt::Hart& hart_;
  const abi::Buffer* buffers_;
  const abi::Step *steps_, *end_;
  uint32_t member_;
  uint32_t index_[abi::max_loop_depth];
  Ring ring_[abi::max_buffers];
};

}  // namespace fttt::kernel
