// NumPy's .npy files: format versions 1 to 3, either byte order, C or Fortran order.
// A path to read may be a pipe.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::npy {

inline constexpr size_t max_header_bytes = 65536;
inline constexpr size_t max_rank = 64;

template <class Value>
struct Array {
  std::vector<uint64_t> shape;  // As NumPy gives it; empty for a scalar.
  std::vector<Value> values;    // In C order, whatever the file's.
};

// float16, float32 or float64, which rounds to nearest.
Result<Array<float>> parse_floats(std::span<const std::byte> file);
Result<Array<float>> read_floats(const std::string& path);

// int64 or uint64, which keeps its bits.
Result<Array<int64_t>> parse_int64(std::span<const std::byte> file);
Result<Array<int64_t>> read_int64(const std::string& path);

// The bytes that numpy.save() writes before the values.
std::string header_for(std::string_view descriptor, std::span<const uint64_t> shape);

// These replace `path` only once the new file is whole.
Result<void> write_floats(const std::string& path, std::span<const uint64_t> shape,
                          std::span<const float> values);
Result<void> write_int64(const std::string& path, std::span<const uint64_t> shape,
                         std::span<const int64_t> values);

// A shape as Python writes it: "(3, 4)", "(3,)".
std::string to_string(std::span<const uint64_t> shape);

}  // namespace fttt::npy
