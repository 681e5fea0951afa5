#include "runtime/backend/shared_clock.hpp"

#include <algorithm>

#include "runtime/fake/chip.hpp"

namespace fttt {
namespace {

// The chips take turns of this length. So a chip sees another's write to host memory up to 0.19 us early or
// late.
constexpr uint64_t turn_cycles = 256;

}  // namespace

void SharedClock::add(std::shared_ptr<fake::Chip> chip) {
  const std::lock_guard lock{mutex_};
  chips_.push_back(std::move(chip));
}

uint64_t SharedClock::latest() const {
  uint64_t cycle = 0;
  for (const auto& chip : chips_) cycle = std::max(cycle, chip->cycle());
  return cycle;
}

uint64_t SharedClock::cycle() const {
  const std::lock_guard lock{mutex_};
  return latest();
}

// A chip that a hazard has stopped keeps the error, and gives it when it is next used.
bool SharedClock::run_all_to(uint64_t cycle) {
  bool wrote = false;
  for (const auto& chip : chips_) {
    while (!chip->is_quiet() && chip->cycle() < cycle)
      wrote |=
          chip->run(cycle - chip->cycle()).value_or(fake::RunEnd::quiet) == fake::RunEnd::wrote_host_memory;
    if (const uint64_t now = chip->cycle(); now < cycle) static_cast<void>(chip->pass_time(cycle - now));
  }
  return wrote;
}

void SharedClock::catch_up() {
  const std::lock_guard lock{mutex_};
  run_all_to(latest());
}

Result<void> SharedClock::run(fake::Chip& waited, uint64_t cycles) {
  const std::lock_guard lock{mutex_};
  uint64_t now = latest();
  uint64_t limit = now + cycles;
  for (bool wrote = run_all_to(now); !wrote && now < limit; wrote = run_all_to(now)) {
    if (std::ranges::all_of(chips_, &fake::Chip::is_quiet)) {
      FT_TRY(waited.run(limit - now));  // It notes a wait that can never end.
      now = limit = waited.cycle();
    } else {
      now = std::min(limit, now + turn_cycles);
    }
  }
  if (const std::optional<Error> fault = waited.fault()) return Failure{*fault};
  return {};
}

}  // namespace fttt
