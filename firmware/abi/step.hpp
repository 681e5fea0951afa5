// The step records of a plan. All five harts of a member walk the same list, each doing its part.
//
// A buffer holds successive values of a PTO tile in a ring of slots. A step writes the next slot, and
// steps after the one that commits it read that slot; so the writer runs ahead as far as slots are free.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

namespace fttt::abi {

inline constexpr uint32_t max_loop_depth = 4;
inline constexpr uint32_t dst_tiles = 4;  // In one half of Dst.
// With two, a writer never waits for a reader that is waiting for it.
inline constexpr uint32_t min_slots = 2;

// Which hart does what.
inline constexpr hw::Hart mover_hart = hw::Hart::brisc;  // Everything on NoC 1.
inline constexpr hw::Hart unpack_hart = hw::Hart::trisc0;
inline constexpr hw::Hart math_hart = hw::Hart::trisc1;
inline constexpr hw::Hart pack_hart = hw::Hart::trisc2;
inline constexpr hw::Hart weight_hart = hw::Hart::ncrisc;  // Weights only, on NoC 0.

constexpr uint8_t hart_bit(hw::Hart hart) { return 1U << static_cast<uint32_t>(hart); }

// base + per_member * member + the sum of per_loop[d] * index[d], modulo 2^32.
struct Offset {
  uint32_t base, per_member, per_loop[max_loop_depth];

  constexpr uint32_t at(uint32_t member, const uint32_t* index) const {
    uint32_t value = base + per_member * member;
#pragma GCC unroll 4
    for (uint32_t depth = 0; depth < max_loop_depth; depth++) value += per_loop[depth] * index[depth];
    return value;
  }
};

enum class Op : uint8_t {
  repeat,
  end_repeat,
  load_weight,
  load,
  load_shared,  // The leader reads it and multicasts it.
  store,
  move,
  begin_zero,  // The three ways to start a sum in the next half of Dst.
  begin_load,
  begin_bias,
  multiply,
  pack,
};

struct LoopStep {
  uint32_t depth;
  uint32_t first, limit;  // Of the index.
  uint32_t length;        // Steps from the repeat to its end.
};

// `runs` runs of `run_tiles` tiles. Loads and moves write them back to back.
struct TransferStep {
  Offset tensor_tile;
  Offset source_bytes;  // Stores and moves: where the view starts in its buffer.
  uint16_t runs, run_tiles;
  uint32_t tensor_run_stride, tensor_tile_stride;  // In tiles.
  uint32_t source_run_stride_bytes;
  uint16_t tile_bytes;  // In L1.
  // Non-zero where one side has short tiles and the other whole ones: the first two faces go one by one.
  uint16_t face_bytes, source_face_stride_bytes, tensor_face_stride_bytes;
};

// Up to dst_tiles dense tiles, for begin and pack steps.
struct DstStep {
  Offset bytes;  // From the start of the slot.
  uint8_t tiles, stored_rows, rows;
  uint8_t format;  // The hardware's code.
  uint8_t relu;
};

struct MultiplyStep {
  Offset a_bytes, b_bytes;
  uint32_t b_stride_bytes;
  uint16_t k_tiles;
  uint8_t b_buffer, b_format;
  uint8_t columns, rows, a_stored_rows;
  uint8_t phases;  // A bit for each.
};

struct Step {
  Op op;
  uint8_t harts;           // Those that look at it. The others skip it, or the whole loop.
  uint8_t commits;         // The target's new value is complete.
  uint8_t target, source;  // Buffers.
  uint8_t tensor;
  // Unless zero: from this index of the outermost loop on, a weight load finds its bytes still in the slot.
  uint16_t kept_from;
  union {
    TransferStep transfer;
    LoopStep loop;
    DstStep dst;
    MultiplyStep multiply;
  };
};

struct Buffer {
  uint32_t address, slot_bytes;
  uint16_t slots;
  uint8_t readers;  // A bit for each Reader.
  // The unpacker must drain before it frees slots, so it frees them in batches: a power of two, less one.
  uint8_t batch_mask;
};

// Followed by its buffers, then its steps.
struct Path {
  uint32_t buffer_count, step_count;
};

}  // namespace fttt::abi
