#include "runtime/cli/matmul/stopwatch.hpp"

#include "runtime/backend/fake.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/fake/chip.hpp"

namespace fttt::cli {
namespace {

// The latest cycles and the sum of the bytes. Empty unless every card is a fake with host memory.
std::optional<fake::Counters> counters_of_fakes(Device& device) {
  fake::Counters all;
  for (Device* card : cards::cards_of(device)) {
    const fake::Chip* chip = fake_behind(card->card().slot());
    if (chip == nullptr || !card->has_host_memory()) return std::nullopt;
    const fake::Counters own = chip->counters();
    all.cycle = std::max(all.cycle, own.cycle);
    all.last_host_write_cycle = std::max(all.last_host_write_cycle, own.last_host_write_cycle);
    all.dram_read_bytes += own.dram_read_bytes;
  }
  return all;
}

}  // namespace

Result<Timing> time_launches(Device& device, const std::function<Result<void>()>& work) {
  constexpr uint64_t settling_cycles = 20'000;  // For cores that were just started to reach their idle loops.
  fake::Chip* chip = fake_behind(device.card().slot());
  if (chip != nullptr) FT_TRY(chip->run(settling_cycles));
  return time_at_once(device, work);
}

Result<Timing> time_at_once(Device& device, const std::function<Result<void>()>& work) {
  const std::optional<fake::Counters> before = counters_of_fakes(device);
  const auto start = std::chrono::steady_clock::now();
  FT_TRY(work());
  Timing timing{std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count()};
  if (const std::optional<fake::Counters> after = counters_of_fakes(device); before && after) {
    timing.modelled_cycles = after->last_host_write_cycle - before->cycle;
    timing.dram_read_bytes = after->dram_read_bytes - before->dram_read_bytes;
  }
  return timing;
}

}  // namespace fttt::cli
