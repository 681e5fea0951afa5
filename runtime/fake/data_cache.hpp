// A hart's L0 data cache: four lines of 16 bytes, which nobody else's writes invalidate.
// Source: tt-isa-documentation, BlackholeA0/TensixTile/BabyRISCV/MemoryOrdering.md.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>

#include "runtime/fake/random.hpp"

namespace fttt::fake {

class DataCache {
 public:
  static constexpr uint32_t line_bytes = 16;

  // The cached copy of the word at `address`, or null.
  const uint32_t* find(uint32_t address) const {
    for (uint32_t line = 0; line < used_; ++line) {
      if (tags_[line] == address / line_bytes) return &lines_[line][address % line_bytes / sizeof(uint32_t)];
    }
    return nullptr;
  }

  // Which line makes way is not documented.
  void fill(uint32_t address, const uint32_t* l1, Adversity& adversity) {
    uint32_t line = used_;
    if (used_ < line_count) {
      ++used_;
    } else {
      line = adversity.active() ? adversity.below(line_count) : victim_++ % line_count;
    }
    tags_[line] = address / line_bytes;
    std::memcpy(lines_[line].data(), l1 + size_t{tags_[line]} * line_words, line_bytes);
  }

  void drop(uint32_t address) {
    for (uint32_t line = 0; line < used_; ++line) {
      if (tags_[line] != address / line_bytes) continue;
      --used_;
      tags_[line] = tags_[used_];
      lines_[line] = lines_[used_];
    }
  }

  void flush() { used_ = 0; }

 private:
  static constexpr uint32_t line_count = 4;
  static constexpr uint32_t line_words = line_bytes / sizeof(uint32_t);

  uint32_t used_ = 0, victim_ = 0;
  std::array<uint32_t, line_count> tags_{};
  std::array<std::array<uint32_t, line_words>, line_count> lines_{};
};

}  // namespace fttt::fake
