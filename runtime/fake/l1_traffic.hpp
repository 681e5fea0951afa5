// How busy the NoC keeps a tile's L1, which slows the unpackers and the packer.
//
// It is an average over the recent past, because those units are given their cycles ahead of the clock,
// before the packets that they will meet are known.
#pragma once

#include <algorithm>
#include <cstdint>

#include "runtime/fake/scheduler.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {

class L1Traffic {
 public:
  explicit L1Traffic(const Scheduler& clock) : clock_{clock} {}

  void note_read(uint32_t bytes) { reads_.add(clock_.now(), bytes); }
  void note_write(uint32_t bytes) { writes_.add(clock_.now(), bytes); }

  // The share of cycles in which the NoC reads or writes, taking the two to be independent. Both at once, or
  // both NoCs, cost no more than one: boopdotpng/blackhole-py, sims/probes/UNPACK.md, "NoC contention".
  double busy_share() const {
    return 1 - (1 - reads_.share(clock_.now())) * (1 - writes_.share(clock_.now()));
  }

 private:
  // Counts bytes in the current period and the one before, of which it takes the part that is still recent.
  class Meter {
   public:
    void add(uint64_t cycle, uint32_t bytes) {
      *this = at(cycle);
      current_ += bytes;
    }

    double share(uint64_t cycle) const {
      const Meter now = at(cycle);
      const uint64_t byte_cycles =
          now.previous_ * (period_cycles - cycle % period_cycles) + now.current_ * period_cycles;
      constexpr double when_full = timing::flit_bytes / timing::flit_cycles * period_cycles * period_cycles;
      return std::min(1.0, static_cast<double>(byte_cycles) * (1 / when_full));
    }

   private:
    static constexpr uint64_t period_cycles = timing::l1_traffic_period;

    Meter at(uint64_t cycle) const {
      if (cycle / period_cycles == period_) return *this;
      Meter later;
      later.period_ = cycle / period_cycles;
      later.previous_ = later.period_ == period_ + 1 ? current_ : 0;
      return later;
    }

    uint64_t period_ = 0, previous_ = 0, current_ = 0;
  };

  const Scheduler& clock_;
  Meter reads_, writes_;
};

}  // namespace fttt::fake
