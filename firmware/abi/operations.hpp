// The one table of step operations. The firmware's dispatch, the compiler and the listing all come from it.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

// A row is: the name; the record that follows the step's header; the roles that act on it; the role that
// reads its source buffers; and whether it meets other members on a channel. For each role that acts, a
// function of the operation's name must be defined under kernels/.
// clang-format off
#define FT_STEP_OPERATIONS(ROW)                                                \
  ROW(repeat,       loop,     nobody,                  mover_reader,  false)   \
  ROW(end_repeat,   loop,     nobody,                  mover_reader,  false)   \
  ROW(call,         call,     nobody,                  mover_reader,  false)   \
  ROW(leave,        none,     nobody,                  mover_reader,  false)   \
  ROW(load_weight,  transfer, stream,                  mover_reader,  false)   \
  ROW(load_ahead,   transfer, stream,                  mover_reader,  false)   \
  ROW(load,         transfer, mover,                   mover_reader,  false)   \
  ROW(load_shared,  transfer, mover,                   mover_reader,  true)    \
  ROW(store,        transfer, mover,                   mover_reader,  false)   \
  ROW(load_rows,    rows,     mover,                   mover_reader,  false)   \
  ROW(store_rows,   rows,     mover,                   mover_reader,  false)   \
  ROW(move,         copy,     mover,                   mover_reader,  false)   \
  ROW(barrier,      none,     mover,                   mover_reader,  true)    \
  ROW(exchange,     exchange, mover,                   mover_reader,  false)   \
  ROW(begin_zero,   none,     unpack | math,           unpack_reader, false)   \
  ROW(begin_load,   dst,      unpack | math,           unpack_reader, false)   \
  ROW(begin_bias,   dst,      unpack | math,           unpack_reader, false)   \
  ROW(multiply,     multiply, unpack | math,           unpack_reader, false)   \
  ROW(pack,         dst,      math | pack,             unpack_reader, false)   \
  ROW(unpack_faces, faces,    unpack | math,           unpack_reader, false)   \
  ROW(set_lanes,    lanes,    math,                    unpack_reader, false)   \
  ROW(vector,       vector,   math,                    unpack_reader, false)   \
  ROW(pack_faces,   faces,    math | pack,             unpack_reader, false)   \
  ROW(commit,       none,     pack,                    unpack_reader, false)   \
  ROW(release,      none,     unpack,                  unpack_reader, false)   \
  ROW(look_up,      lanes,    mover,                   mover_reader,  false)   \
  ROW(convert,      convert,  mover,                   mover_reader,  false)   \
  ROW(append,       append,   mover,                   mover_reader,  false)   \
  ROW(load_pages,   transfer, mover,                   mover_reader,  false)   \
  ROW(set_limits,   limits,   math,                    unpack_reader, false)   \
  ROW(find_block,   search,   everybody,               mover_reader,  false)   \
  ROW(next_span,    search,   everybody,               mover_reader,  false)   \
  ROW(open_x,       relay,    mover | unpack | stream, mover_reader,  false)   \
  ROW(close_x,      none,     mover | unpack,          mover_reader,  false)   \
  ROW(relay_weight, relay,    stream,                  mover_reader,  false)   \
  ROW(sum_block,    block,    unpack | math,           unpack_reader, false)   \
  ROW(pack_closed,  dst,      pack,                    unpack_reader, false)   \
  ROW(vector_closed, vector,  pack,                    unpack_reader, false)   \
  ROW(leave_grid,   none,     math,                    unpack_reader, false)   \
  ROW(weigh_strips, strips,   math,                    unpack_reader, false)   \
  ROW(find_span,    search,   everybody,               mover_reader,  false)   \
  ROW(find_heads,   search,   everybody,               mover_reader,  false)
// clang-format on

namespace fttt::abi {

constexpr uint8_t hart_bit(hw::Hart hart) { return 1U << static_cast<uint32_t>(hart); }

// Each of a worker's five harts has one role. A set of roles is a set of hart_bit()s.
namespace role {
inline constexpr uint8_t nobody = 0;
inline constexpr uint8_t mover = hart_bit(hw::Hart::brisc);  // Everything on NoC 1.
inline constexpr uint8_t unpack = hart_bit(hw::Hart::trisc0);
inline constexpr uint8_t math = hart_bit(hw::Hart::trisc1);
inline constexpr uint8_t pack = hart_bit(hw::Hart::trisc2);
inline constexpr uint8_t stream = hart_bit(hw::Hart::ncrisc);  // Reads ahead, on NoC 0.
inline constexpr uint8_t everybody = mover | unpack | math | pack | stream;
}  // namespace role

enum class Op : uint8_t {
#define FT_ROW(name, ...) name,
  FT_STEP_OPERATIONS(FT_ROW)
#undef FT_ROW
};

// Which member of abi::Step's union a step uses.
enum class Record : uint8_t {
  none,
  loop,
  call,
  transfer,
  rows,
  copy,
  dst,
  multiply,
  faces,
  lanes,
  vector,
  convert,
  append,
  limits,
  strips,
  relay,
  block,
  search,
  exchange
};

struct Operation {
  const char* name;
  Record record;
  uint8_t roles;
  Reader reader;
  bool uses_channel;
};

namespace role {
inline constexpr Operation operations[] = {
#define FT_ROW(name, record, roles, reader, uses_channel) \
  {#name, Record::record, roles, reader, uses_channel},
    FT_STEP_OPERATIONS(FT_ROW)
#undef FT_ROW
};
}  // namespace role

constexpr const Operation& operation(Op op) { return role::operations[static_cast<uint32_t>(op)]; }

}  // namespace fttt::abi
