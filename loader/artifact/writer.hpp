// Writing an FTTW file.
#pragma once

#include <string>
#include <vector>

#include "loader/artifact/entry.hpp"

namespace fttt::fttw {

// Gives each entry its data_offset, in order, and returns the header of the file that results.
Result<Header> lay_out(std::span<Entry> entries, uint32_t flags);

// A tensor that is small enough to hold in memory. Its role follows from its name.
struct Matrix {
  std::string name;
  std::vector<uint64_t> dims;  // {length}, {K, N}, or {K, N, experts} with a name like "ffn_up_exps".
  std::vector<float> values;   // Row-major [experts, N, K].
  tile::Format format = tile::Format::bfp8;     // A vector is fp32 whatever this says,
  tile::Layout layout = tile::Layout::n_major;  // and in the source layout.
};

Result<std::vector<std::byte>> serialise(std::span<const Matrix> matrices, uint32_t flags = 0);

// serialise() into a file.
Result<void> write(const std::string& path, std::span<const Matrix> matrices, uint32_t flags = 0);

}  // namespace fttt::fttw
