// What it costs a hart to fetch its instructions, with the prefetcher on. Their words are kept by Code.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/fake/timing.hpp"

namespace fttt::fake {

// Direct-mapped, which is a guess.
class InstructionCache {
 public:
  // Returns the cycles that the hart waits for the instruction at `pc`. The prefetcher hides most of a miss,
  // unless the hart has jumped there.
  uint32_t fetch(uint32_t pc, bool jumped) {
    const uint32_t line = pc / timing::instruction_line_bytes;
    uint32_t& held = lines_[line % lines_.size()];
    if (held == line) [[likely]]
      return 0;
    held = line;
    return jumped ? timing::l1_load_latency : timing::prefetched_line;
  }

  void flush() { lines_.fill(~0U); }

 private:
  std::array<uint32_t, timing::instruction_cache_bytes / timing::instruction_line_bytes> lines_{};
};

}  // namespace fttt::fake
