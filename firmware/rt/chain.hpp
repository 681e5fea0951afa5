// How pieces of x or of a weight pass along a chain of members, without multicast.
//
// Every member of a chain has a ring at the same address, and takes the same pieces in the same order. The
// head reads each from the tensor, and any other member reads it from the ring of the member before it.
//
// For example, take the chain A, B, C. When piece n has landed on B, B counts it in `landed` for its own
// unpacker, adds one to C's `offered`, and adds one to A's `copied`. C may now read it from B. B reuses the
// slot once its math hart has counted the piece in `freed`, and its own `copied` has passed n.
#pragma once

#include "firmware/rt/worker.hpp"

namespace fttt::rt {

// A place in a ring of pieces.
struct Cursor {
  uint32_t count = 0, slot = 0;

  void advance(uint32_t slots) {
    count++;
    if (++slot == slots) slot = 0;
  }
};

// One member's part in a chain, for one launch.
class Chain {
 public:
  // The next piece of the step. `row` counts from the start of the pass.
  struct Position {
    uint32_t pass_row, repeat, k_tile, row;
  };

  explicit Chain(abi::Flow flow) : flow_{flow} {}

  void begin(const abi::RelayStep& step, const abi::Buffer& ring, uint32_t first_tile, uint32_t neighbours);
  void start_ring_over() { issued_.slot = 0; }
  // Until all of the step's pieces have landed.
  bool is_busy() const { return has_more_ || issued_.count != landed_; }

  const abi::RelayStep& step() const { return *step_; }
  uint32_t upstream() const { return upstream_; }
  uint32_t next_address() const { return ring_->address + issued_.slot * ring_->slot_bytes; }
  uint32_t next_tile() const {
    return first_tile_ + (next_.pass_row + next_.row) * step_->stride_tiles + next_.k_tile;
  }
  uint32_t next_tiles() const {
    const uint32_t left = step_->k_tiles - next_.k_tile;
    return left < abi::piece_tiles ? left : abi::piece_tiles;
  }

  // As of the last fence. The reads of the next piece go between tag() and pass().
  bool can_read() const;
  void tag(Noc& noc) const { noc.tag_reads(id_of(issued_.count)); }
  void pass();
  // Tells everybody of the oldest piece in flight, if it has landed.
  void land(Noc& noc);

  // Until nobody reads this member's ring any more. False means a stop.
  bool await_copies(Hart& hart) const;
  // The same, at the end of the launch.
  bool leave(Hart& hart) const { return landed_ == 0 || clear(hart); }

 private:
  static uint32_t id_of(uint32_t piece) {
    return abi::max_loads_in_flight + piece % abi::max_loads_in_flight;
  }
  bool clear(Hart& hart) const;

  abi::Flow flow_;
  Cursor issued_;
  uint32_t landed_ = 0;
  bool has_more_ = false;
  // These are set by begin().
  const abi::RelayStep* step_;
  const abi::Buffer* ring_;
  abi::WorkerMailbox::Link* link_;
  uint32_t first_tile_, upstream_, downstream_;
  Position next_;
};

}  // namespace fttt::rt
