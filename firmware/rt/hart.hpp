// What every hart has: waits that watch the stop word, the way to stop, and its row of the trace.
#pragma once

#include "firmware/abi/trace.hpp"
#include "firmware/rt/memory.hpp"

namespace fttt::rt {

class Hart {
 public:
  explicit Hart(hw::Hart id) : index_{static_cast<uint32_t>(id)} {}

  uint32_t index() const { return index_; }

  // Reports that this hart has stopped, and returns when the host lets it go on.
  void halt();

  // As of the last fence.
  static bool stop_requested() { return peek(control().stop.value) != 0; }

  // Polls until `ready`, or gives up with false once `give_up`.
  template <class Ready, class GiveUp>
  bool await(abi::Wait reason, Ready ready, GiveUp give_up) {
    bool waiting = false;
    bool arrived = true;
    for (;;) {
      FT_GUARD(fence());
      if (ready()) break;
      if (give_up()) {
        arrived = false;
        break;
      }
      if (!waiting) begin_wait(reason);
      waiting = true;
    }
    if (waiting) end_wait(reason);
    compiler_barrier();
    return arrived;
  }

  template <class Ready>
  bool await(abi::Wait reason, Ready ready) {
    return await(reason, ready, stop_requested);
  }

  bool await_count(abi::Wait reason, const uint32_t& counter, uint32_t wanted);

  // Waits for a flag that was set from afar, and clears it.
  bool take_flag(abi::Wait reason, uint32_t& flag);

  // Around waits that the hardware ends by itself, and that cannot safely be abandoned.
  void begin_wait(abi::Wait reason);
  void end_wait(abi::Wait reason);

  void start_trace(bool enabled);
  void finish_trace();
  void trace(abi::Event event, abi::EventKind kind, uint32_t payload = 0, uint32_t lane = 0) {
    if (tracing_) record(abi::trace_tag(event, kind, lane), payload);
  }

 private:
  void record(uint32_t tag, uint32_t payload);
  uint32_t trace_row() const { return abi::l1::trace + index_ * abi::trace_row_bytes; }

  uint32_t index_;
  bool tracing_ = false;
  uint32_t events_ = 0;
};

// A range in the trace.
class Traced {
 public:
  Traced(Hart& hart, abi::Event event, uint32_t payload) : hart_{hart}, event_{event} {
    hart_.trace(event_, abi::EventKind::begin, payload);
  }
  ~Traced() { hart_.trace(event_, abi::EventKind::end); }
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;

 private:
  Hart& hart_;
  abi::Event event_;
};

}  // namespace fttt::rt
