// The step that sums a block of a grid: up to two tile rows by four tile columns, in all of Dst. Each piece
// of the weight is multiplied by one row and then by the other, so one half is packed while the other is
// summed.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

using Flag = abi::BlockStep::Flag;

// The math hart must drain before it frees pieces, so it does that only this often in a turn of the ring.
constexpr uint32_t frees_per_turn = 3;

tensix::Product product_of(const abi::BlockStep& block) {
  return {.a_address = 0,
          .a_stored_rows = 32,
          .b_address = 0,
          .b_stride_bytes = 0,
          .b_format = static_cast<tensix::Format>(block.b_format),
          .columns = block.columns,
          .k_tiles = 0,
          .rows = 32,
          .phases = static_cast<tensix::Phases>(block.phases)};
}

uint32_t next_piece_tiles(uint32_t left) { return left < abi::piece_tiles ? left : abi::piece_tiles; }

// The unpack hart's way through one flow's ring.
class Pieces {
 public:
  Pieces(abi::Flow flow, const abi::Buffer& ring, uint32_t slots, const rt::Cursor& first)
      : landed_{rt::mailbox().progress.flow[flow].landed},
        address_{ring.address},
        slot_bytes_{ring.slot_bytes},
        slots_{slots},
        next_{first},
        seen_{first.count} {}

  const rt::Cursor& next() const { return next_; }

  // Waits for the next piece, and gives its address. False means a stop.
  bool take(rt::Hart& hart, uint32_t& address) {
    if (seen_ == next_.count) {
      if (!hart.await_count(abi::Wait::full_buffer, landed_, seen_ + 1)) return false;
      seen_ = rt::peek(landed_);
    }
    address = address_ + next_.slot * slot_bytes_;
    next_.advance(slots_);
    return true;
  }

 private:
  const uint32_t& landed_;
  uint32_t address_, slot_bytes_, slots_;
  rt::Cursor next_;
  uint32_t seen_;
};

void free_pieces(rt::MathRole& role) {
  FT_GUARD(role.multiplier.finish());
  rt::poke(rt::mailbox().progress.flow[abi::weight_flow].freed, role.weight_pieces);
  rt::poke(rt::mailbox().progress.flow[abi::x_flow].freed, role.x_pieces);
}

}  // namespace

bool sum_block(rt::UnpackRole& role, const abi::Step& step) {
  const abi::BlockStep block = step.block;
  const rt::Rings& rings = role.walker.rings();
  Pieces x{abi::x_flow, rings.layout(step.source), block.x_slots, role.panel};
  Pieces weights{abi::weight_flow, rings.layout(step.second_source), block.weight_slots, role.weights};
  tensix::Product product = product_of(block);
  const rt::Traced range{role.hart, abi::Event::unpack, block.rows * block.k_tiles * block.columns};
  bool opens = (block.flags & Flag::opens) != 0;
  for (uint32_t left = block.k_tiles; left != 0; left -= product.k_tiles, opens = false) {
    product.k_tiles = next_piece_tiles(left);
    product.b_stride_bytes = product.k_tiles * block.b_tile_bytes;
    if (block.columns != 0 && !weights.take(role.hart, product.b_address)) return false;
    if (block.rows == 0) role.dst.issue();
    for (uint32_t row = 0; row < block.rows; row++) {
      if (!x.take(role.hart, product.a_address)) return false;
      if (opens) {
        if (!role.dst.await_free_half()) return false;
        role.dst.open_sum();
      } else {
        role.dst.issue();
      }
      if (block.columns != 0) role.unpacker.feed(product);
    }
  }
  role.weights = weights.next();
  if ((block.flags & Flag::frees) != 0) role.panel = x.next();
  return true;
}

bool sum_block(rt::MathRole& role, const abi::Step& step) {
  const abi::BlockStep block = step.block;
  tensix::Product product = product_of(block);
  const rt::Traced range{role.hart, abi::Event::multiply, block.rows * block.k_tiles * block.columns};
  const uint32_t first_half = role.dst.half(), batch = block.weight_slots / frees_per_turn;
  const uint32_t freed_rows = (block.flags & Flag::frees) != 0 ? block.rows : 0;
  const bool closes = (block.flags & Flag::closes) != 0;
  bool opens = (block.flags & Flag::opens) != 0;
  uint32_t held = 0;
  for (uint32_t left = block.k_tiles; left != 0; left -= product.k_tiles, opens = false, held++) {
    product.k_tiles = next_piece_tiles(left);
    if (!role.dst.follow()) return false;
    if (held == batch) {
      free_pieces(role);
      held = 0;
    }
    for (uint32_t row = 0; row < block.rows; row++) {
      if (row != 0 && !role.dst.follow()) return false;
      if (opens) role.multiplier.clear(first_half ^ row);
      if (block.columns != 0) role.multiplier.multiply(first_half ^ row, product);
      if (closes && left == product.k_tiles) role.dst.close_sum(role.multiplier);
    }
    role.x_pieces += freed_rows;
    role.weight_pieces += block.columns != 0 ? 1 : 0;
  }
  free_pieces(role);
  return true;
}

}  // namespace fttt::kernel
