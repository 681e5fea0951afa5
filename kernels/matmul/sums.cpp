// Steps that make a sum in a half of Dst: one that begins it, any number that multiply, and one that packs
// it.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

// All but the operands' addresses, which only the unpacker needs.
tensix::Product product_of(const abi::MultiplyStep& step) {
  return {.a_address = 0,
          .a_stored_rows = step.a_stored_rows,
          .b_address = 0,
          .b_stride_bytes = step.b_stride_bytes,
          .b_format = static_cast<tensix::Format>(step.b_format),
          .columns = step.columns,
          .k_tiles = step.k_tiles,
          .rows = step.rows,
          .phases = static_cast<tensix::Phases>(step.phases),
          .b_by_rows = step.b_by_rows != 0,
          .b_transposed = step.b_transposed != 0};
}

bool begin_from_source(rt::UnpackRole& role, const abi::Step& step, bool broadcast) {
  rt::Rings& rings = role.walker.rings();
  // Nothing has been multiplied since the first of two sums was loaded, so the second need not wait.
  const abi::DstStep::Turn turn = step.dst.turn;
  if (turn == abi::DstStep::alone && (!role.dst.await_free_half() || !role.dst.await_right_to_load()))
    return false;
  FT_GUARD(if (turn == abi::DstStep::first && !role.dst.await_all_packed()) return false);
  if (!rings.await_value(step.source)) return false;
  {
    const rt::Traced range{role.hart, abi::Event::load_dst, step.dst.tiles};
    const tensix::DenseTiles tiles{rings.current(step.source) + role.walker.evaluate(step.dst.bytes),
                                   step.dst.tiles, step.dst.stored_rows};
    if (broadcast) {
      role.unpacker.broadcast_dst(role.dst.next_half(), tiles, step.dst.rows);
    } else {
      role.unpacker.load_dst(role.dst.next_half(), tiles, step.dst.rows);
    }
  }
  role.reading = true;  // The multiply cannot overtake it: the weights follow through the same unpacker.
  role.dst.open_sum();
  return true;
}

}  // namespace

bool begin_zero(rt::UnpackRole& role, const abi::Step& /*step*/) {
  if (!role.dst.await_free_half()) return false;
  role.dst.open_sum();
  return true;
}

bool begin_zero(rt::MathRole& role, const abi::Step& /*step*/) {
  if (!role.dst.follow()) return false;
  role.multiplier.clear(role.dst.half());
  return true;
}

// The sum starts as the source's tiles.
bool begin_load(rt::UnpackRole& role, const abi::Step& step) { return begin_from_source(role, step, false); }
bool begin_load(rt::MathRole& role, const abi::Step& /*step*/) { return role.dst.follow(); }

// Every row of the sum starts as the first row of the source's tiles.
bool begin_bias(rt::UnpackRole& role, const abi::Step& step) { return begin_from_source(role, step, true); }
bool begin_bias(rt::MathRole& role, const abi::Step& /*step*/) { return role.dst.follow(); }

[[gnu::flatten]] bool multiply(rt::UnpackRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  tensix::Product product = product_of(step.multiply);
  product.a_address = rings.current(step.source) + role.walker.evaluate(step.multiply.a_bytes);
  product.b_address = rings.current(step.second_source) + role.walker.evaluate(step.multiply.b_bytes);
  if (!rings.await_value(step.source) || !rings.await_value(step.second_source)) return false;
  role.dst.issue();
  const rt::Traced range{role.hart, abi::Event::unpack, product.k_tiles * product.columns};
  role.unpacker.feed(product);
  role.reading = true;
  return true;
}

bool multiply(rt::MathRole& role, const abi::Step& step) {
  const tensix::Product product = product_of(step.multiply);  // Before the wait, since loads take time.
  if (!role.dst.follow()) return false;
  const rt::Traced range{role.hart, abi::Event::multiply, product.k_tiles * product.columns};
  role.multiplier.multiply(role.dst.half(), product);
  return true;
}

bool pack(rt::MathRole& role, const abi::Step& /*step*/) {
  role.dst.close_sum(role.multiplier);
  return true;
}

// Writes the sum to L1, with ReLU and conversion.
[[gnu::flatten]] bool pack(rt::PackRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  const tensix::DenseTiles tiles{rings.next(step.target) + role.walker.evaluate(step.dst.bytes),
                                 step.dst.tiles, step.dst.stored_rows};
  if (!rings.await_room(step.target) || !role.dst.await_sum()) return false;
  const rt::Traced range{role.hart, abi::Event::pack, step.dst.tiles};
  role.packer.pack(role.dst.half(), tiles, static_cast<tensix::Format>(step.dst.format), step.dst.relu != 0);
  FT_GUARD(rt::finish(role.hart, role.packer));
  if (step.commits != 0) rings.mark_filled(step.target);
  role.dst.free_half();
  return true;
}

bool pack_closed(rt::PackRole& role, const abi::Step& step) { return pack(role, step); }

}  // namespace fttt::kernel
