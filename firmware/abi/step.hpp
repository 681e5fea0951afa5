// The steps of an executable. All five harts of a member walk the same list, each doing its part.
//
// A buffer holds successive values in a ring of slots. A step writes the next slot, and steps after the one
// that commits it read that slot. So the writer runs ahead as far as slots are free.
#pragma once

#include <stdint.h>

#include "firmware/abi/operations.hpp"

namespace fttt::abi {

inline constexpr uint32_t max_loop_depth = 4;   // Of the loops inside one node.
inline constexpr uint32_t max_graph_depth = 2;  // Of the loops around nodes.
inline constexpr uint32_t dst_tiles = 4;        // In one half of Dst.
// With one slot, the writer would wait for the reader to free it, while the reader frees it only on getting
// the next value.
inline constexpr uint32_t min_slots = 2;
inline constexpr uint8_t no_buffer = 0xFF;

// The numbers of the variables on which an offset may depend.
namespace variable {
constexpr uint32_t node_loop(uint32_t depth) { return depth; }
constexpr uint32_t graph_loop(uint32_t depth) { return max_loop_depth + depth; }
inline constexpr uint32_t loop_count = max_loop_depth + max_graph_depth;
inline constexpr uint32_t member = loop_count;  // Counts through all members.
inline constexpr uint32_t group = member + 1;   // A member's two coordinates: its group,
inline constexpr uint32_t place = group + 1;    // and its place in that group.
inline constexpr uint32_t first_scalar = place + 1;
constexpr uint32_t scalar(uint32_t index) { return first_scalar + index; }
}  // namespace variable

struct Term {
  uint32_t variable, factor;
};

// base + the sum of per_loop[d] times the index of the node's loop d + the sum of the terms, modulo 2^32.
// Most offsets have no terms, so those lie in a table of their own.
struct Offset {
  uint32_t base, per_loop[max_loop_depth];
  uint16_t first_term, term_count;
};

struct LoopStep {
  uint32_t variable;        // Its index.
  uint32_t first, limit;    // Of the index.
  uint32_t limit_variable;  // Unless zero, this scalar is the limit, and `limit` is the most that it can be.
  uint32_t length;          // Steps from the repeat to its end.
};

// Between a tensor and a buffer: `runs` runs of `run_tiles` tiles. A load writes them back to back.
struct TransferStep {
  Offset tensor_tile;
  Offset source_bytes;  // Stores: where the tiles start in their buffer.
  uint16_t runs, run_tiles;
  uint32_t tensor_run_stride, tensor_tile_stride;  // In tiles.
  uint32_t source_run_stride_bytes;
  uint16_t tile_bytes;  // In L1.
  // Non-zero where one side has short tiles and the other whole ones: the first two faces go one by one.
  uint16_t face_bytes, source_face_stride_bytes, tensor_face_stride_bytes;
  uint16_t tensor;
  // Unless zero: from this index of the node's outermost loop on, a weight load finds its bytes in the slot.
  uint16_t kept_from;
};

// Between buffers: `runs` runs of `run_bytes`, which are written back to back.
struct CopyStep {
  Offset source_bytes, target_bytes;
  uint32_t runs, run_bytes, source_run_stride_bytes;
};

// Up to dst_tiles dense tiles, for begin and pack steps.
struct DstStep {
  Offset bytes;  // From the start of the slot.
  uint8_t tiles, stored_rows, rows;
  uint8_t format;  // The hardware's code.
  uint8_t relu;
};

// A is the step's source, and B its second source.
struct MultiplyStep {
  Offset a_bytes, b_bytes;
  uint32_t b_stride_bytes;
  uint16_t k_tiles;
  uint8_t b_format;
  uint8_t columns, rows, a_stored_rows;
  uint8_t phases;  // A bit for each.
};

struct Step {
  Op op;
  uint8_t roles;                          // Those that look at it. The others skip it, or the whole loop.
  uint8_t commits;                        // The target's new value is complete.
  uint8_t target, source, second_source;  // Buffers, or no_buffer.
  uint16_t channel;
  union {
    TransferStep transfer;
    CopyStep copy;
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

// What some members do. Their buffers follow it, and then their steps.
struct Path {
  uint32_t buffer_count, step_count;
};

}  // namespace fttt::abi
