// A way to a chip that goes dead at a chosen access, as it does for a process that is killed.
#pragma once

#include <functional>
#include <vector>

#include "runtime/backend/fake.hpp"

namespace fttt::test {

class Tripwire : public FakeSlot {
 public:
  explicit Tripwire(const std::shared_ptr<Slot>& way) : FakeSlot{way, fake_behind(way)} {}

  Result<std::unique_ptr<Backend>> connect(Access access) override;

  // Reads, writes and steps of waits, so far.
  uint64_t steps() const { return steps_; }
  // That many more succeed. The next is cut short half way, and then the system cleans up after the owner.
  void trip_after(uint64_t steps) { last_step_ = steps_ + steps; }
  // The owner is the card's last user, so its death resets these cores. No time passes in between.
  void reset_on_death(std::vector<NocCoord> cores) { reset_cores_ = std::move(cores); }
  // Calls `action` once, after that many more steps.
  void call_after(uint64_t steps, std::function<void()> action) {
    action_step_ = steps_ + steps;
    action_ = std::move(action);
  }
  bool tripped() const { return steps_ > last_step_; }

 private:
  class Wire;

  std::vector<NocCoord> reset_cores_;
  uint64_t steps_ = 0, last_step_ = UINT64_MAX, action_step_ = UINT64_MAX;
  std::function<void()> action_;
};

}  // namespace fttt::test
