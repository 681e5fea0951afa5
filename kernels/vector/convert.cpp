// What the coprocessor cannot do, and the mover does one element at a time: widening, picking a weight's
// column, and moving elements by less than a face.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

using hw::tensix::Format;

constexpr uint32_t side = 32, face_side = 16, tile_elements = side * side;
constexpr uint32_t exponent_bytes = tile_elements / face_side;

uint32_t widen_bf16(uint32_t address) { return uint32_t{rt::at<uint16_t>(address)} << 16; }

// As the unpacker does it. `code` is a sign and seven bits of magnitude. A wrong guess at a branch costs more
// than these shifts.
uint32_t widen_block_float(uint32_t exponent, uint32_t code) {
  const uint32_t sign = code >> 7 << 31;
  uint32_t magnitude = code & 0x7F;
  if (magnitude == 0) return sign != 0 ? 0xFF80'0000 : 0;
#pragma GCC unroll 3
  for (uint32_t power = 2; power != UINT32_MAX; power--) {
    const uint32_t shift = static_cast<uint32_t>(magnitude < 0x80U >> (1U << power)) << power;
    magnitude <<= shift;
    exponent -= shift;
  }
  return sign | (exponent & 0xFF) << 23 | (magnitude & 0x3F) << 17;
}

// Calls emit(bits) for a column's elements, in tiles that follow each other down a weight.
template <class Emit>
void read_column(uint32_t tile, Format format, uint32_t column, uint32_t tiles, Emit emit) {
  const uint32_t code_bits = format == Format::bf16 ? 16 : format == Format::bfp8 ? 8 : 4;
  const uint32_t header_bytes = format == Format::bf16 ? 0 : exponent_bytes,
                 row_bytes = face_side * code_bits / 8;
  const uint32_t shift = code_bits == 4 && column % 2 == 0 ? 4 : 0, mask = code_bits == 4 ? 0xF0 : 0xFF;
  for (uint32_t half = 0; half < 2 * tiles; half++) {
    const uint32_t first_row = (half % 2 * 2 + column / face_side) * face_side;
    uint32_t code = tile + header_bytes + first_row * row_bytes + column % face_side * code_bits / 8;
    for (uint32_t row = first_row; row != first_row + face_side; row++, code += row_bytes) {
      emit(format == Format::bf16
               ? widen_bf16(code)
               : widen_block_float(rt::at<uint8_t>(tile + row), rt::at<uint8_t>(code) << shift & mask));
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
  const auto element = [&](uint32_t index) {
    if (convert.line == abi::ConvertStep::row)
      index = index / side * side * convert.stored_rows + index / face_side % 2 * face_elements + row_start +
              index % face_side;
    return format == Format::bf16 ? widen_bf16(source + 2 * index) : rt::at<uint32_t>(source + 4 * index);
  };
  uint32_t to = rings.next(step.target) + role.walker.evaluate(convert.target_bytes);
  const auto emit = [&](uint32_t bits) {
    if (narrows) {
      rt::at<uint16_t>(to) = narrow(bits);
    } else {
      rt::at<uint32_t>(to) = bits;
    }
    to += narrows ? 2 : 4;
  };
  if (convert.line == abi::ConvertStep::column) {
    read_column(source, format, line, convert.to / side, emit);
  } else {
    for (uint32_t run = 0; run < convert.runs; run++) {
      for (uint32_t index = 0; index < convert.to; index++)
        emit(index < convert.from ? element(run * convert.from + index) : 0);
    }
  }
  // The mover's own NoC request may be next to read the value.
  if (step.commits != 0)
    rt::publish(rt::mailbox().progress.buffer[step.target].filled, rings.next_mark(step.target));
  return true;
}

}  // namespace fttt::kernel
