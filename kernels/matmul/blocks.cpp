// The step that sums a block of a grid: up to two tile rows by four tile columns, in all of Dst. The rows
// take turns at a batch of the weight's pieces, so one half is finished and packed while the other is summed.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

using Flag = abi::BlockStep::Flag;

// The math hart must drain before it frees pieces, so it does that only once for each batch.
uint32_t batch_tiles(const abi::BlockStep& block) {
  constexpr uint32_t batches_per_ring = 3;
  return block.weight_slots / batches_per_ring * abi::piece_tiles;
}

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

uint32_t at_most(uint32_t tiles, uint32_t limit) { return tiles < limit ? tiles : limit; }

// The unpack hart's view of one flow's ring.
class Pieces {
 public:
  Pieces(abi::Flow flow, const abi::Buffer& ring, uint32_t slots, const rt::Cursor& first)
      : landed_{rt::mailbox().progress.flow[flow].landed},
        address_{ring.address},
        slot_bytes_{ring.slot_bytes},
        slots_{slots},
        seen_{first.count} {}

  // Waits for that piece, gives its address, and moves on to the next. False means a stop.
  bool take(rt::Hart& hart, rt::Cursor& piece, uint32_t& address) {
    if (!abi::reached(seen_, piece.count + 1)) {
      if (!hart.await_count(abi::Wait::full_buffer, landed_, piece.count + 1)) return false;
      seen_ = rt::peek(landed_);
    }
    address = address_ + piece.slot * slot_bytes_;
    piece.advance(slots_);
    return true;
  }

 private:
  const uint32_t& landed_;
  uint32_t address_, slot_bytes_, slots_;
  uint32_t seen_;
};

void free_pieces(rt::MathRole& role) {
  FT_GUARD(role.multiplier.finish());
  rt::poke(rt::mailbox().progress.flow[abi::weight_flow].freed, role.weight_pieces);
  rt::poke(rt::mailbox().progress.flow[abi::x_flow].freed, role.x_pieces);
}

void open_sum(rt::MathRole& role, const abi::BlockStep& block, uint32_t half) {
  role.multiplier.clear(half);
  if ((block.flags & Flag::announces) != 0)
    role.dst.announce_clear(role.multiplier, half != role.dst.half() ? 1 : 0);
}

}  // namespace

// With no rows, it goes through the weight's pieces once, and multiplies by none.
bool sum_block(rt::UnpackRole& role, const abi::Step& step) {
  const abi::BlockStep block = step.block;
  const rt::Rings& rings = role.walker.rings();
  Pieces x{abi::x_flow, rings.layout(step.source), block.x_slots, role.panel};
  Pieces weights{abi::weight_flow, rings.layout(step.second_source), block.weight_slots, role.weights};
  // In x's ring, the rows' pieces alternate.
  rt::Cursor of_row[abi::pass_rows] = {role.panel, role.panel};
  of_row[1].advance(block.x_slots);
  tensix::Product product = product_of(block);
  const rt::Traced range{role.hart, abi::Event::unpack, block.rows * block.k_tiles * block.columns};
  const uint32_t batch = batch_tiles(block);
  for (uint32_t first = 0; first < block.k_tiles; first += batch) {
    const uint32_t end = at_most(first + batch, block.k_tiles);
    const rt::Cursor first_weights = role.weights;
    for (uint32_t row = 0; row == 0 || row < block.rows; row++) {
      role.weights = first_weights;
      for (uint32_t k = first; k != end; k += product.k_tiles) {
        product.k_tiles = at_most(end - k, abi::piece_tiles);
        product.b_stride_bytes = product.k_tiles * block.b_tile_bytes;
        if (block.columns != 0 && !weights.take(role.hart, role.weights, product.b_address)) return false;
        if (block.rows != 0 && !x.take(role.hart, of_row[row], product.a_address)) return false;
        if (block.rows == abi::pass_rows) of_row[row].advance(block.x_slots);
        if (k == 0 && block.rows != 0 && (block.flags & Flag::opens) != 0) {
          if (!role.dst.await_free_half()) return false;
          role.dst.open_sum();
        } else {
          role.dst.issue();
        }
        if (block.rows != 0 && block.columns != 0) role.unpacker.feed(product);
      }
    }
  }
  if ((block.flags & Flag::frees) != 0) role.panel = of_row[0];
  return true;
}

bool sum_block(rt::MathRole& role, const abi::Step& step) {
  const abi::BlockStep block = step.block;
  tensix::Product product = product_of(block);
  const rt::Traced range{role.hart, abi::Event::multiply, block.rows * block.k_tiles * block.columns};
  const uint32_t first_half = role.dst.half(), batch = batch_tiles(block);
  for (uint32_t first = 0; first < block.k_tiles; first += batch) {
    const uint32_t end = at_most(first + batch, block.k_tiles);
    for (uint32_t row = 0; row == 0 || row < block.rows; row++) {
      for (uint32_t k = first; k != end; k += product.k_tiles) {
        product.k_tiles = at_most(end - k, abi::piece_tiles);
        if (!role.dst.follow()) return false;
        if (row == 0 && k == first && k != 0) free_pieces(role);
        if (block.rows == 0) continue;
        if (k == 0 && (block.flags & Flag::opens) != 0) open_sum(role, block, first_half ^ row);
        if (block.columns != 0) role.multiplier.multiply(first_half ^ row, product);
      }
      if (end == block.k_tiles && block.rows != 0 && (block.flags & Flag::closes) != 0)
        role.dst.close_sum(role.multiplier);
    }
    const uint32_t pieces = (end - first + abi::piece_tiles - 1) / abi::piece_tiles;
    if ((block.flags & Flag::frees) != 0) role.x_pieces += pieces * block.rows;
    if (block.columns != 0) role.weight_pieces += pieces;
  }
  free_pieces(role);
  return true;
}

bool leave_grid(rt::MathRole& role, const abi::Step& /*step*/) { return role.dst.leave_grid(); }

}  // namespace fttt::kernel
