// Tensors in host memory, and moving their elements to and from floats.
#pragma once

#include <array>
#include <compare>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace fttt::plugin {

using Bytes = std::span<std::byte>;
using Counts = std::array<size_t, 4>;  // The first axis is the fastest.

// Of the other types, only weights are used, through Host::decode.
enum class Type : uint8_t { f32, f16, bf16, i32, i64, other };

constexpr bool is_16_bit(Type type) { return type == Type::f16 || type == Type::bf16; }
constexpr bool is_float(Type type) { return type == Type::f32 || is_16_bit(type); }
constexpr size_t size_of(Type type) { return is_16_bit(type) ? 2 : type == Type::i64 ? 8 : 4; }

constexpr size_t round_up(size_t count, size_t unit) { return (count + unit - 1) / unit * unit; }

// Empty if they do not overlap.
Bytes shared_part(Bytes left, Bytes right);

struct Layout {
  std::byte* data = nullptr;
  Type type = Type::f32;
  Counts counts{1, 1, 1, 1};
  Counts stride_bytes{};

  auto operator<=>(const Layout&) const = default;

  size_t elements() const { return counts[0] * rows(); }
  size_t rows() const { return counts[1] * counts[2] * counts[3]; }
  std::byte* at(size_t i, size_t j = 0, size_t k = 0, size_t l = 0) const {
    return data + i * stride_bytes[0] + j * stride_bytes[1] + k * stride_bytes[2] + l * stride_bytes[3];
  }
  std::byte* row(size_t index) const {
    return at(0, index % counts[1], index / counts[1] % counts[2], index / counts[1] / counts[2]);
  }
  // An element of I32 or I64.
  int64_t index_at(size_t i, size_t j = 0, size_t k = 0) const;

  Layout with_middle_axes_swapped() const;
  // The bytes from one row to the next, if the elements in their order are a matrix of that many columns
  // whose rows are dense and evenly spaced.
  std::optional<size_t> row_stride_as_matrix(size_t columns) const;
  bool is_dense() const { return row_stride_as_matrix(elements()).has_value(); }
};

// For floating-point types. Both round to nearest, with ties to even.
void read_floats(Type type, const std::byte* from, size_t stride_bytes, std::span<float> to);
void write_floats(std::span<const float> from, Type type, std::byte* to, size_t stride_bytes);

// All the elements, in their order.
void gather(const Layout& from, float* to);
void scatter(const float* from, const Layout& to);

bool is_all_zero(std::span<const std::byte> bytes);

}  // namespace fttt::plugin
