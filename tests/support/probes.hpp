// Small things that tests of a Card share.
#pragma once

#include <random>
#include <string>
#include <vector>

#include "runtime/base/log.hpp"
#include "tests/support/card.hpp"

namespace fttt::test {

inline std::vector<std::byte> noise(size_t bytes, uint32_t seed) {
  std::mt19937 random{seed};
  std::vector<std::byte> data(bytes);
  for (std::byte& byte : data) byte = static_cast<std::byte>(random());
  return data;
}

inline std::vector<std::byte> read_bytes(Card& card, NocCoord tile, uint64_t address, size_t bytes) {
  std::vector<std::byte> data(bytes);
  must(card.read(tile, address, data));
  return data;
}

// Collects the library's warnings while it lives.
class CaughtWarnings {
 public:
  CaughtWarnings() {
    set_log_callback(
        [](void* self, const char* text) { static_cast<CaughtWarnings*>(self)->lines.emplace_back(text); },
        this);
  }
  ~CaughtWarnings() { set_log_callback(nullptr, nullptr); }
  CaughtWarnings(const CaughtWarnings&) = delete;
  CaughtWarnings& operator=(const CaughtWarnings&) = delete;

  std::vector<std::string> lines;
};

}  // namespace fttt::test
