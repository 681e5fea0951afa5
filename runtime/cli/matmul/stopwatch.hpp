// Times launches: in the timing model's cycles on the fake, and on the host's clock everywhere.
#pragma once

#include <functional>
#include <optional>

#include "runtime/device/device.hpp"

namespace fttt::cli {

struct Timing {
  double seconds = 0;
  // Only on a fake with host memory: from the first doorbell to the arrival there of the last result.
  std::optional<uint64_t> modelled_cycles{};
  std::optional<uint64_t> dram_read_bytes{};
};

// `work` launches on idle cores and waits.
Result<Timing> time_launches(Device& device, const std::function<Result<void>()>& work);

// The same with no pause first, so whatever the last launch left the card to do is counted too.
Result<Timing> time_at_once(Device& device, const std::function<Result<void>()>& work);

}  // namespace fttt::cli
