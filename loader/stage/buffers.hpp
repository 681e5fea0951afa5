// Page-aligned host memory, on the card's NUMA node where that is known and allowed.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include "runtime/base/result.hpp"

namespace fttt::stage {

class NodeMemory {
 public:
  static Result<NodeMemory> allocate(size_t bytes, std::optional<uint32_t> numa_node);
  NodeMemory(NodeMemory&& other) noexcept : bytes_{std::exchange(other.bytes_, {})} {}
  NodeMemory& operator=(NodeMemory&&) = delete;
  ~NodeMemory();

  std::span<std::byte> bytes() const { return bytes_; }

  // Never frees it: for memory that the kernel may still write.
  void leak() { bytes_ = {}; }

 private:
  explicit NodeMemory(std::span<std::byte> bytes) : bytes_{bytes} {}

  std::span<std::byte> bytes_;
};

}  // namespace fttt::stage
