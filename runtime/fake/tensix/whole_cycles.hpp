// Turns a unit's durations into whole cycles, and carries each fraction over to its next piece of work.
#pragma once

#include <algorithm>
#include <cstdint>

namespace fttt::fake::tensix {

class WholeCycles {
 public:
  // At least one.
  uint32_t of(double cycles) {
    owed_ += std::max(cycles, 1.0);
    const auto whole = static_cast<uint32_t>(owed_);
    owed_ -= whole;
    return whole;
  }

 private:
  double owed_ = 0;
};

}  // namespace fttt::fake::tensix
