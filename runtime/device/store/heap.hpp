// Hands out address ranges. A range means the same addresses in every bank, so one heap serves them all.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

namespace fttt {

struct DramAllocation {
  uint32_t address = 0;  // A multiple of DramHeap::alignment_bytes.
  // The last copy frees the range. That cannot fail, and may outlive the heap.
  std::shared_ptr<const void> keep;
};

// Thread-safe. Every operation takes time logarithmic in the number of ranges.
class DramHeap {
 public:
  static constexpr uint64_t alignment_bytes = 64;  // The NoC reads DRAM at this granularity.

  DramHeap(uint64_t begin, uint64_t end);

  enum class End { low, high };

  // From that end of the smallest gap that is large enough. Sizes are rounded up to the alignment.
  std::optional<DramAllocation> allocate(uint64_t bytes, End end = End::low);
  // Exactly this range; empty unless all of it is free.
  std::optional<DramAllocation> claim(uint32_t address, uint64_t bytes);

  // Is told the free bytes after each change, in order. It must neither throw nor use the heap.
  void set_watcher(std::function<void(uint64_t)> watcher);

  uint64_t total_bytes() const { return total_bytes_; }
  uint64_t free_bytes() const;
  uint64_t largest_gap_bytes() const;

 private:
  struct Gaps;
  struct Lease;

  DramAllocation take(uint64_t gap_address, uint64_t address, uint64_t bytes);

  uint64_t total_bytes_;
  std::shared_ptr<Gaps> gaps_;
};

}  // namespace fttt
