// The steps of an executable. All five harts of a member walk the same list, each doing its part.
//
// A buffer holds successive values in a ring. A step writes the next value, and steps after the one that
// commits it read that value. So the writer runs ahead as far as the ring has room.
#pragma once

#include <stdint.h>

#include "firmware/abi/cache.hpp"
#include "firmware/abi/operations.hpp"

namespace fttt::abi {

inline constexpr uint32_t max_loop_depth = 4;   // Of the loops inside one node.
inline constexpr uint32_t max_graph_depth = 2;  // Of the loops around nodes.
inline constexpr uint32_t dst_tiles = 4;        // In one half of Dst.
// With one slot, the writer would wait for the reader to free it, while the reader frees it only on getting
// the next value. A buffer whose values a release step frees has only one.
inline constexpr uint32_t min_slots = 2;
inline constexpr uint8_t no_buffer = 0xFF;
inline constexpr uint32_t value_unit = 64;     // Values start at multiples of this many bytes.
inline constexpr uint32_t max_arguments = 20;  // The tensors of one call.
inline constexpr uint32_t barrier_rounds = 2;  // Each has a channel, counting from the step's.

// The numbers of the variables on which an offset may depend.
namespace variable {
constexpr uint32_t node_loop(uint32_t depth) { return depth; }
constexpr uint32_t graph_loop(uint32_t depth) { return max_loop_depth + depth; }
inline constexpr uint32_t loop_count = max_loop_depth + max_graph_depth;
inline constexpr uint32_t member = loop_count;  // Counts through all members.
inline constexpr uint32_t group = member + 1;   // A member's two coordinates: its group,
inline constexpr uint32_t place = group + 1;    // and its place in that group.

// Steps set these. look_up gives a number, and its quotient and remainder by the side of a tile.
enum Found : uint32_t { found = place + 1, found_tile, found_in_tile };
// The find steps give the next piece of attention that falls to this member.
enum Piece : uint32_t {
  row = place + 1,
  head,            // Of the cache.
  head_group,      // Among those that share that head.
  span,            // find_heads gives the last one in use.
  cache_tile,      // The span's first,
  cache_limit,     // and the end of its pages in use.
  positions,       // In use in the span.
  whole_faces,     // Its first faces of scores, in which every position counts for every row.
  settled_blocks,  // Its first blocks, which this launch does not write,
  fresh_blocks,    // and the others in use.
  only_span,       // 1 if the row has no other span,
  other_spans,     // and 1 if it has.
  turn,            // Where the search has got to.
  // For a block of rows: its number, the slot that it is attending to, the longest of that slot's rows, the
  // shortest if no row has another slot, a bit for each row whose slot is yet to come, and the limit of the
  // loop over the spans after its first.
  block,
  slot,
  longest,
  shortest,
  rows_left,
  later_spans,
  // Whether this member has had a piece before this one, and that piece's block and group of query heads.
  has_last,
  last_block,
  last_group,
  pieces,  // The limit of the loop over pieces: zero if there is none, and otherwise endless.
};

inline constexpr uint32_t first_scalar = pieces + 1;
constexpr uint32_t scalar(uint32_t index) { return first_scalar + index; }
// Constants that differ from member to member, so that all members can share their steps.
inline constexpr uint32_t first_own = 1U << 16;
constexpr uint32_t own(uint32_t index) { return first_own + index; }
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
  uint32_t variable;      // Its index.
  uint32_t first, limit;  // Of the index.
  uint32_t
      limit_variable;  // Unless zero, this variable is the limit, and `limit` is the most that it can be.
  uint32_t length;     // Steps from the repeat to its end.
};

// Runs a subroutine, up to its `leave`. The tensor numbers in its steps are places in `tensors`. Calls do not
// nest.
struct CallStep {
  uint32_t first_step_variable;
  uint16_t tensor_count, tensors[max_arguments];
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

// Between a buffer and `rows` rows of `faces` faces of a dense tensor. The rows lie in one face, and whatever
// is beyond the tensor's tiles or its last row is left out. In the buffer, each face takes `buffer_rows`
// rows.
struct RowsStep {
  Offset row, face;
  uint32_t buffer_bytes;  // From the start of the value.
  uint32_t tensor_rows, tensor_tile_columns;
  uint16_t tensor, faces;
  uint8_t rows, buffer_rows, row_bytes;
  // Of one row: so many successive runs of `faces` faces are successive rows of the buffer.
  uint8_t runs;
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
  // Of a begin step in a grid, which may open a sum in each half. The first waits until all of Dst is packed.
  enum Turn : uint8_t { alone, first, second } turn;
};

// A grid moves and multiplies K in pieces of this many tiles, of which the last may be shorter.
inline constexpr uint32_t piece_tiles = 8;
inline constexpr uint32_t x_piece_bytes = piece_tiles * 2048;
inline constexpr uint32_t pass_rows = 2;  // Tile rows that are summed at once, one in each half of Dst.

// The pieces that a member takes from its chain. Only the head of a chain reads the tensor.
//
// A piece of x is part of one tile row. The rows go by passes, each pass `repeats` times, and within one the
// rows take turns. A piece of a weight has the same part of each of `runs` columns.
struct RelayStep {
  Offset tensor_tile;
  uint32_t k_tiles;
  uint32_t stride_tiles;  // From row to row of x, or from column to column of a weight.
  uint32_t rows, repeats;
  // An own variable: the coordinates of the member before this one, and above them of the one after it. Zero
  // stands for none.
  uint32_t neighbours_variable;
  uint16_t tensor, tile_bytes;
  uint8_t runs;
  uint8_t is_pair;      // The second half of the runs are the same columns of the next tensor.
  uint8_t slots;        // Of the ring.
  uint8_t is_in_parts;  // Of x: the ring holds only part of a pass, so no piece is fetched early.
  // Of x: the sweep's addends may be read at once, or when the mover has begun the sweep before, or this one.
  enum Addends : uint8_t { at_once, a_sweep_early, in_time } addends;
};

// Adds a panel of x, which is `rows` tile rows by `k_tiles`, times the next pieces of a weight, to a sum for
// each row. With no rows, or no columns, it only frees what this member holds for the rest of its chain.
struct BlockStep {
  enum Flag : uint8_t {
    opens = 1,      // The sums, as zeros.
    closes = 2,     // The sums, so that pack_closed steps follow.
    frees = 4,      // The panel, whose last use this is.
    announces = 8,  // Each sum that it opens, as vector_closed steps need. A leave_grid step must follow.
  };
  uint32_t k_tiles;
  uint16_t b_tile_bytes;
  uint8_t b_format, phases;
  uint8_t rows, columns;
  uint8_t x_slots, weight_slots;
  uint8_t flags;
};

// A is the step's source, and B its second source.
struct MultiplyStep {
  Offset a_bytes, b_bytes;
  uint32_t b_stride_bytes;
  uint16_t k_tiles;
  uint8_t b_format;
  uint8_t columns, rows, a_stored_rows;
  uint8_t phases;        // A bit for each.
  uint8_t b_by_rows;     // B's tiles follow each other along its rows, and not down its columns.
  uint8_t b_transposed;  // Each face of B is.
};

// Between a buffer and rows of a half of Dst, for the vector unit. Each face takes `buffer_rows` rows of the
// buffer, and `dst_rows` of Dst. Those are equal, or else `dst_rows` is a multiple of four. Unpacking fills
// whole groups of four rows, with whatever follows in the buffer, and takes FP32 only.
struct FacesStep {
  enum Flag : uint8_t {
    opens = 1,       // Unpacking: it takes the next half of Dst.
    after_math = 2,  // Unpacking: the vector steps before it may still be using these rows.
    hands_over = 4,  // Unpacking: vector steps follow.
    closes = 8,      // Packing: it frees the half. It needs no target if it has no faces.
    // The faces are the same four or eight rows of the upper or the lower half of whole tiles, so they are
    // not next to each other in the buffer.
    in_tiles = 16,
    in_strips = 32,  // The math hart's part is done by the weigh_strips step before it.
  };
  Offset bytes, faces;
  uint16_t first_row;
  uint8_t buffer_rows, dst_rows;
  uint8_t format;  // The hardware's code.
  uint8_t flags;
  // For unpacking, unless zero: each face has one row in the buffer, which fills this many of its rows in
  // Dst. It is a multiple of four.
  uint8_t copies;
};

// set_lanes puts the value in every lane of a vector register. look_up sets the `found` variables from it.
struct LanesStep {
  Offset value;
  uint8_t target;
  uint8_t is_scalar;  // For look_up: the value is the number of the scalar to take.
};

// Consecutive words of the executable, for the vector unit: a loop's body, and those that run once around it.
struct Words {
  uint16_t first, before, body, after;
};

// Runs the body of its words `count` times. Their Dst addresses count from
// `first_row`, which moves on by `stride` each time. Registers last from step to step. No multiply may follow
// in the same half of Dst.
//
// The words around the body run at `first_row`. If `count` is zero, nothing runs.
struct VectorStep {
  Offset first_row, count;
  Words words;
  uint8_t stride;
};

// The mover rewrites `runs` runs of `from` elements as runs of `to`, cut short or padded with zeros.
struct ConvertStep {
  // The source's elements are consecutive, or one line of its tiles: the one that look_up found.
  enum Line : uint8_t { none, row, column };
  Offset source_bytes, target_bytes;
  uint32_t runs, from, to;
  uint8_t source_format, target_format;  // The hardware's codes. The target is FP32 or BF16.
  Line line;
  uint8_t stored_rows;  // Of the source's tiles, for a row.
};

// Writes up to `rows` rows of one head from a buffer of BF16 faces, each row to its sequence's last position.
struct AppendStep {
  Offset row, head;
  CacheRecord cache;
  uint16_t tensor;
  uint32_t row_limit;
  uint8_t rows, buffer_rows, is_value;
};

// Puts in each of the first four vector registers how many positions of the present span one row attends to,
// after the whole faces. It does nothing if all faces are whole.
struct LimitsStep {
  Offset first_row;
  CacheRecord cache;
  uint32_t row_limit;
};

// The math hart's part in the softmax of 32 rows of scores, four at a time. It saves the time that a
// set_limits step and three vector steps would take for each four. The bodies of `compare` and `weigh` fit
// the replay buffer together.
struct StripsStep {
  LimitsStep limits;
  Words hide;            // Over the faces after the whole ones.
  Words compare, weigh;  // Over all faces.
};

// Finds this member's first piece of attention, or as the last step of the loop over pieces, its next one.
struct SearchStep {
  CacheRecord cache;
  uint16_t settled;  // The first of the scalars that say how many positions this launch does not write.
  uint32_t rows, head_groups, members;
  uint32_t banks, rotation_spans;
  // Own variables: the bank whose spans it takes, how many members take turns at them, and its first turn.
  uint32_t bank_variable, takers_variable, turn_variable;
  uint8_t is_first;
};

struct Step {
  Op op;
  uint8_t roles;                          // Those that look at it. The others skip it, or the whole loop.
  uint8_t target, source, second_source;  // Buffers, or no_buffer.
  uint8_t channel : 7;
  // Of a load by the mover. NoC 1 carries DRAM's replies at a third of its speed, but never
  // queues them behind weights.
  uint8_t reads_on_noc0 : 1;
  uint16_t commits;  // Unless zero, the target's new value is complete, and takes this many value_units.
  union {
    TransferStep transfer;
    RowsStep rows;
    CopyStep copy;
    LoopStep loop;
    CallStep call;
    DstStep dst;
    MultiplyStep multiply;
    FacesStep faces;
    LanesStep lanes;
    VectorStep vector;
    ConvertStep convert;
    AppendStep append;
    LimitsStep limits;
    StripsStep strips;
    SearchStep search;
    RelayStep relay;
    BlockStep block;
    ExchangeStep exchange;
  };
};

struct Buffer {
  uint32_t address, bytes;
  uint32_t slot_bytes;   // Its largest value.
  uint32_t readers : 8;  // A bit for each Reader.
  // The unpacker must drain before it frees values, so it frees them in batches: of a power of two bytes,
  // less one.
  uint32_t batch_mask : 24;

  uint32_t slots() const { return bytes / slot_bytes; }
};

// What some members do. Their buffers follow it, and then their steps: any subroutines first.
struct Path {
  uint32_t buffer_count, first_step, step_count;
};

}  // namespace fttt::abi
