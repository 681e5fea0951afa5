// The header of a .npy file: a Python dictionary literal that describes the bytes after it.
#pragma once

#include "loader/npy/npy.hpp"

namespace fttt::npy {

inline constexpr std::string_view magic = "\x93NUMPY";

struct Description {
  std::string descriptor;  // Such as "<f4".
  bool fortran_order = false;
  std::vector<uint64_t> shape;
  std::span<const std::byte> data;  // The rest of the file.
};

Result<Description> parse_header(std::span<const std::byte> file);

}  // namespace fttt::npy
