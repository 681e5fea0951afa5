// What the coprocessor cannot do, and the mover does one element at a time: widening, picking a weight's
// column, and moving elements by less than a face.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

using hw::tensix::Format;

constexpr uint32_t side = 32, face_side = 16, tile_elements = side * side;
constexpr uint32_t exponent_bytes = tile_elements / face_side;

uint32_t widen_bf16(uint32_t address) { return uint32_t{rt::at<uint16_t>(address)} << 16; }

// What the unpacker makes of each code, a sign and seven bits of magnitude, under a shared exponent of zero.
// The lowest bit says that the shared exponent is to be added.
constexpr struct BlockFloats {
  constexpr BlockFloats() {
    for (uint32_t code = 1; code < 0x80; code++) {
      const uint32_t shift = __builtin_clz(code) - 25;
      bits[code] = (-shift & 0xFF) << 23 | (code << shift & 0x3F) << 17 | 1;
      bits[code | 0x80] = bits[code] | 0x8000'0000;
    }
    bits[0x80] = 0xFF80'0000;
  }
  uint32_t bits[256] = {};
} block_floats;

// Writes a column's elements as FP32, from tiles that follow each other down a weight. Four go at a time, so
// that their loads overlap.
template <uint32_t code_bits>
void read_column(uint32_t tile, uint32_t column, uint32_t tiles, uint32_t to) {
  constexpr uint32_t header_bytes = code_bits == 16 ? 0 : exponent_bytes,
                     row_bytes = face_side * code_bits / 8;
  constexpr uint32_t together = 4, exponent_field = 0x7F80'0000;
  const uint32_t shift = code_bits == 4 && column % 2 == 0 ? 4 : 0;
  for (uint32_t half = 0; half < 2 * tiles; half++) {
    const uint32_t first_row = (half % 2 * 2 + column / face_side) * face_side;
    uint32_t code = tile + header_bytes + first_row * row_bytes + column % face_side * code_bits / 8;
    for (uint32_t row = first_row; row != first_row + face_side;
         row += together, code += together * row_bytes) {
      uint32_t bits[together];
#pragma GCC unroll 4
      for (uint32_t next = 0; next < together; next++) {
        const uint32_t at = code + next * row_bytes;
        bits[next] = code_bits == 16
                         ? widen_bf16(at)
                         : block_floats.bits[rt::at<uint8_t>(at) << shift & (code_bits == 4 ? 0xF0 : 0xFF)];
      }
      const uint32_t exponents = code_bits == 16 ? 0 : rt::at<uint32_t>(tile + row);
#pragma GCC unroll 4
      for (uint32_t next = 0; next < together; next++, to += sizeof(float)) {
        const uint32_t exponent = exponents >> 8 * next << 23 & -(bits[next] & 1);
        rt::at<uint32_t>(to) = code_bits == 16 ? bits[next]
                                               : (bits[next] & ~exponent_field & ~1U) |
                                                     ((bits[next] + exponent) & exponent_field);
      }
    }
    if (half % 2 == 1) tile += header_bytes + tile_elements * code_bits / 8;
  }
}

// As the packer does it: ties go away from zero, a NaN becomes an infinity, and a denormal +0.
uint32_t narrow(uint32_t bits) {
  constexpr uint32_t sign = 0x8000'0000, infinity = 0x7F80'0000;
  const uint32_t size = ((bits & ~sign) < infinity ? bits & ~sign : infinity) + 0x8000;
  return (size & infinity) == 0 ? 0 : ((bits & sign) | size) >> 16;
}

}  // namespace

bool look_up(rt::MoverRole& role, const abi::Step& step) {
  const uint32_t given = role.walker.evaluate(step.lanes.value);
  const uint32_t value = step.lanes.is_scalar != 0 ? rt::scalar(given) : given;
  role.walker.set_variable(abi::variable::found, value);
  role.walker.set_variable(abi::variable::found_tile, value / side);
  role.walker.set_variable(abi::variable::found_in_tile, value % side);
  return true;
}

bool convert(rt::MoverRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  if (!rings.await_room(step.target) || !rings.await_value(step.source)) return false;
  const abi::ConvertStep convert = step.convert;
  const rt::Traced range{role.hart, abi::Event::move, convert.runs * convert.to};
  const auto format = static_cast<Format>(convert.source_format);
  const bool narrows = static_cast<Format>(convert.target_format) == Format::bf16;
  const uint32_t source = rings.current(step.source) + role.walker.evaluate(convert.source_bytes);
  const uint32_t line = role.walker.variable(abi::variable::found_in_tile);
  const uint32_t face_elements =
      (convert.stored_rows < face_side ? convert.stored_rows : face_side) * face_side;
  const uint32_t row_start = line / face_side * 2 * face_elements + line % face_side * face_side;
  const uint32_t target = rings.next(step.target) + role.walker.evaluate(convert.target_bytes);
  const auto element = [&](uint32_t index) {
    if (convert.line == abi::ConvertStep::column) return rt::at<uint32_t>(target + 4 * index);
    if (convert.line == abi::ConvertStep::row)
      index = index / side * side * convert.stored_rows + index / face_side % 2 * face_elements + row_start +
              index % face_side;
    return format == Format::bf16 ? widen_bf16(source + 2 * index) : rt::at<uint32_t>(source + 4 * index);
  };
  // A column is written as FP32 first, and any narrowing is then done in place.
  if (convert.line == abi::ConvertStep::column) {
    const auto read = format == Format::bf16   ? read_column<16>
                      : format == Format::bfp8 ? read_column<8>
                                               : read_column<4>;
    read(source, line, convert.to / side, target);
    rt::compiler_barrier();
  }
  const uint32_t runs = convert.line != abi::ConvertStep::column || narrows ? convert.runs : 0;
  uint32_t to = target;
  for (uint32_t run = 0; run < runs; run++) {
    for (uint32_t index = 0; index < convert.to; index++, to += narrows ? 2 : 4) {
      const uint32_t bits = index < convert.from ? element(run * convert.from + index) : 0;
      if (narrows) {
        rt::poke(rt::at<uint16_t>(to), narrow(bits));
      } else {
        rt::at<uint32_t>(to) = bits;
      }
    }
  }
  // A matrix's padding is zero.
  for (; (to - target) % (narrows ? 2 * side : 4 * side) != 0; to += 2) rt::poke(rt::at<uint16_t>(to), 0);
  // The mover's own NoC request may be next to read the value.
  if (step.commits != 0)
    rt::publish(rt::mailbox().progress.buffer[step.target].filled, rings.next_mark(step.target));
  return true;
}

}  // namespace fttt::kernel
