// A small artifact, opened through the C interface.
#pragma once

#include <fttt/fttw.h>

#include <cstring>
#include <numeric>

#include "loader/artifact/writer.hpp"
#include "tests/support/support.hpp"

namespace fttt::fttw {

// A vector of 35 values and a weight of 96 tiles, which is more than one default chunk.
struct OpenFile {
  OpenFile() {
    std::vector<float> norm(35), weight(256 * 384);
    std::iota(norm.begin(), norm.end(), 1.0F);
    std::iota(weight.begin(), weight.end(), -5000.0F);
    const Matrix matrices[] = {{"norm", {35}, norm}, {"ffn_up", {256, 384}, weight}};
    test::must(write(path, matrices));
    REQUIRE(ft_tt_fttw_open(path.c_str(), &file) == FT_TT_OK);
    vector = ft_tt_fttw_find(&file, "norm");
    matrix = ft_tt_fttw_find(&file, "ffn_up");
    REQUIRE((vector != nullptr && matrix != nullptr));
  }
  ~OpenFile() { ft_tt_fttw_close(&file); }

  // From the file on disk, not through the mapping.
  std::string stored(uint64_t offset, uint64_t bytes) const {
    return test::read_text(path).substr(matrix->data_offset + offset, bytes);
  }

  test::Scratch scratch;
  std::string path = scratch / "a.fttw";
  ft_tt_fttw file{};
  const Entry *vector = nullptr, *matrix = nullptr;
};

inline void check_broadcast_tiles(const std::string& memory) {
  REQUIRE(memory.size() == 2 * 2048);
  std::vector<uint16_t> actual(2048), expected;
  std::memcpy(actual.data(), memory.data(), memory.size());
  for (int face = 0; face < 8; ++face) {
    for (int i = 0; i < 256; ++i) {
      const int index = face / 4 * 32 + face % 2 * 16 + i % 16;
      expected.push_back(index < 35 ? std::bit_cast<uint32_t>(index + 1.0F) >> 16 : 0);
    }
  }
  CHECK(actual == expected);
}

}  // namespace fttt::fttw
