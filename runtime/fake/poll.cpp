#include "runtime/fake/poll.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/base/arithmetic.hpp"

namespace fttt::fake {

void Poll::mark(uint32_t pc, const uint32_t* registers, uint64_t local_ram_hash, uint64_t cycle) {
  std::memcpy(mark_.registers.data(), registers, sizeof mark_.registers);
  mark_.local_ram_hash = local_ram_hash;
  mark_.pc = pc;
  marked_ = true;
  marked_at_ = cycle;
  reads_ = 0;
  watches_.clear();
}

bool Poll::came_round(uint32_t pc, const uint32_t* registers, uint64_t local_ram_hash, uint64_t cycle) {
  if (!marked_) {
    patience_ = first_patience;
    looping_ = warmed_up_ = false;
    mark(pc, registers, local_ram_hash, cycle);
    return false;
  }
  if (pc == mark_.pc && cycle != marked_at_) {
    looping_ = true;
    if (local_ram_hash == mark_.local_ram_hash &&
        std::memcmp(registers, mark_.registers.data(), sizeof mark_.registers) == 0) {
      return true;
    }
    // A loop's first turn nearly always changes a register, so the second gets a mark of its own.
    if (!std::exchange(warmed_up_, true)) {
      mark(pc, registers, local_ram_hash, cycle);
      return false;
    }
  }
  if (++reads_ >= patience_) {
    patience_ = std::min(2 * patience_, most_watches);
    warmed_up_ = false;
    mark(pc, registers, local_ram_hash, cycle);
  }
  return false;
}

uint64_t Poll::turn_that_notices(uint64_t asleep_since, uint64_t now) const {
  const uint64_t period = asleep_since - marked_at_;
  uint64_t first_read = ~uint64_t{0}, start = asleep_since;
  for (const Watch& watch : watches_) {
    if (*watch.word == watch.seen) continue;
    const uint64_t next_read = asleep_since + watch.offset_cycles;
    const uint64_t skipped = next_read >= now ? 0 : round_up(now - next_read, period);
    if (next_read + skipped >= first_read) continue;
    first_read = next_read + skipped;
    start = asleep_since + skipped;
  }
  return start;
}

}  // namespace fttt::fake
