#include "integrations/ggml/core/layout.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <functional>

namespace fttt::plugin {
namespace {

template <class T>
T load(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

// The two formats' exponents differ by this, and F16's smallest step is the second.
constexpr uint32_t f16_rebias = (127 - 15) << 23;
constexpr float f16_step = 0x1p-24F;

float from_f16(uint16_t bits) {
  const uint32_t size = bits & 0x7FFFU;
  const float magnitude = size < 0x400    ? static_cast<float>(size) * f16_step
                          : size < 0x7C00 ? std::bit_cast<float>((size << 13) + f16_rebias)
                                          : std::bit_cast<float>(size << 13 | 0x7F80'0000);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

// Drops the low bits, rounding ties to even.
uint32_t shorten(uint32_t bits, uint32_t dropped) {
  return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

uint16_t to_f16(float value) {
  const uint32_t sign = std::bit_cast<uint32_t>(value) >> 16 & 0x8000;
  const float magnitude = std::fabs(value);
  if (std::isnan(value)) return sign | 0x7E00;
  // Adding a half, whose own last bit is one step, leaves the rounded count of steps in the low bits.
  if (magnitude < 0x400 * f16_step) return sign | (std::bit_cast<uint32_t>(magnitude + 0.5F) & 0x7FF);
  return sign | std::min(shorten(std::bit_cast<uint32_t>(magnitude) - f16_rebias, 13), 0x7C00U);
}

uint16_t to_bf16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : shorten(bits, 16);
}

}  // namespace

Bytes shared_part(Bytes left, Bytes right) {
  std::byte* const begin = std::max(left.data(), right.data(), std::less{});
  std::byte* const end = std::min(left.data() + left.size(), right.data() + right.size(), std::less{});
  return std::less{}(begin, end) ? Bytes{begin, end} : Bytes{};
}

int64_t Layout::index_at(size_t i, size_t j, size_t k) const {
  return type == Type::i64 ? load<int64_t>(at(i, j, k)) : load<int32_t>(at(i, j, k));
}

Layout Layout::with_middle_axes_swapped() const {
  Layout swapped = *this;
  std::swap(swapped.counts[1], swapped.counts[2]);
  std::swap(swapped.stride_bytes[1], swapped.stride_bytes[2]);
  return swapped;
}

std::optional<size_t> Layout::row_stride_as_matrix(size_t columns) const {
  size_t axis = 0, dense = 1;
  for (; axis < counts.size() && (counts[axis] == 1 || stride_bytes[axis] == dense * size_of(type)); axis++)
    dense *= counts[axis];
  if (axis == counts.size()) return columns * size_of(type);
  if (dense != columns) return std::nullopt;
  const size_t stride = stride_bytes[axis];
  for (size_t rows = 1; axis < counts.size(); rows *= counts[axis++]) {
    if (counts[axis] != 1 && stride_bytes[axis] != rows * stride) return std::nullopt;
  }
  return stride;
}

void read_floats(Type type, const std::byte* from, size_t stride_bytes, std::span<float> to) {
  if (type == Type::f32 && stride_bytes == sizeof(float)) {
    std::memcpy(to.data(), from, to.size_bytes());
    return;
  }
  for (float& value : to) {
    value = type == Type::f32   ? load<float>(from)
            : type == Type::f16 ? from_f16(load<uint16_t>(from))
                                : std::bit_cast<float>(uint32_t{load<uint16_t>(from)} << 16);
    from += stride_bytes;
  }
}

void write_floats(std::span<const float> from, Type type, std::byte* to, size_t stride_bytes) {
  if (type == Type::f32 && stride_bytes == sizeof(float)) {
    std::memcpy(to, from.data(), from.size_bytes());
    return;
  }
  for (const float value : from) {
    if (type == Type::f32) {
      std::memcpy(to, &value, sizeof value);
    } else {
      const uint16_t bits = type == Type::f16 ? to_f16(value) : to_bf16(value);
      std::memcpy(to, &bits, sizeof bits);
    }
    to += stride_bytes;
  }
}

void gather(const Layout& from, float* to) {
  const size_t width = from.counts[0];
  for (size_t row = 0; row < from.rows(); row++)
    read_floats(from.type, from.row(row), from.stride_bytes[0], {to + row * width, width});
}

void scatter(const float* from, const Layout& to) {
  const size_t width = to.counts[0];
  for (size_t row = 0; row < to.rows(); row++)
    write_floats({from + row * width, width}, to.type, to.row(row), to.stride_bytes[0]);
}

bool is_all_zero(std::span<const std::byte> bytes) {
  return bytes.empty() ||
         (bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

}  // namespace fttt::plugin
