// How a long job reports, and is canceled.
#pragma once

#include <cstdint>
#include <functional>

#include "runtime/base/result.hpp"

namespace fttt::stage {

// Numbered as ft_tt_phase.
enum class Phase : uint32_t { comparing, uploading, verifying };

// Counts bytes, and starts each phase with none done. An error ends the job with that error.
using ProgressCallback = std::function<Result<void>(Phase phase, uint64_t done, uint64_t total)>;

class Meter {
 public:
  Meter(const ProgressCallback& callback, Phase phase, uint64_t total)
      : callback_{callback}, phase_{phase}, total_{total} {}

  Result<void> add(uint64_t bytes) {
    done_ += bytes;
    return callback_ ? callback_(phase_, done_, total_) : Result<void>{};
  }

 private:
  const ProgressCallback& callback_;
  Phase phase_;
  uint64_t done_ = 0, total_;
};

}  // namespace fttt::stage
