#include "runtime/cli/matmul/stopwatch.hpp"

#include "runtime/backend/fake.hpp"
#include "runtime/fake/chip.hpp"

namespace fttt::cli {

Result<Timing> time_launches(Device& device, const std::function<Result<void>()>& work) {
  constexpr uint64_t settling_cycles = 20'000;  // For cores that were just started to reach their idle loops.
  fake::Chip* chip = fake_behind(device.card().slot());
  if (chip != nullptr) FT_TRY(chip->run(settling_cycles));
  return time_at_once(device, work);
}

Result<Timing> time_at_once(Device& device, const std::function<Result<void>()>& work) {
  const fake::Chip* chip = fake_behind(device.card().slot());
  const fake::Counters before = chip != nullptr ? chip->counters() : fake::Counters{};
  const auto start = std::chrono::steady_clock::now();
  FT_TRY(work());
  Timing timing{std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count()};
  if (chip != nullptr && device.has_host_memory()) {
    const fake::Counters after = chip->counters();
    timing.modelled_cycles = after.last_host_write_cycle - before.cycle;
    timing.dram_read_bytes = after.dram_read_bytes - before.dram_read_bytes;
  }
  return timing;
}

}  // namespace fttt::cli
