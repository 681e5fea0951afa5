// XXH3-64, the one hash of the stored directory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

struct XXH3_state_s;

namespace fttt {

uint64_t hash_bytes(std::span<const std::byte> bytes, uint64_t seed = 0);

// The same for bytes that come in pieces.
class Hasher {
 public:
  explicit Hasher(uint64_t seed = 0);

  void add(std::span<const std::byte> bytes);
  uint64_t digest() const;  // More may be added afterwards.

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };
  std::unique_ptr<XXH3_state_s, Free> state_;
};

}  // namespace fttt
