// The fake as a back end, and the way back from a slot to the fake behind it. The interfaces that every back
// end shares know nothing of it.
#pragma once

#include "runtime/backend/simulator.hpp"

namespace fttt {

namespace fake {
class Chip;
}

class SharedClock;

struct Fake {
  std::shared_ptr<Simulator> simulator;
  fake::Chip* chip;  // It belongs to the simulator.
};

// A new chip. `spec` is "fake" or "fake:key=value,...".
Result<Fake> open_fake(std::string_view spec, std::shared_ptr<SharedClock> clock = nullptr);

// A slot that leads to a fake chip, by whichever back end.
class FakeSlot : public Slot {
 public:
  // `way` is the slot that this one wraps, and keeps the chip alive. A subclass that wraps any slot passes
  // null if no fake is behind it.
  FakeSlot(std::shared_ptr<Slot> way, fake::Chip* chip) : way_{std::move(way)}, chip_{chip} {}

  std::string name() const override { return way_->name(); }
  Result<std::unique_ptr<Backend>> connect(Access access) override { return way_->connect(access); }
  fake::Chip* chip() const { return chip_; }

 private:
  std::shared_ptr<Slot> way_;
  fake::Chip* chip_;
};

// For fault injection and modelled time. Null if there is no fake behind the slot.
fake::Chip* fake_behind(const std::shared_ptr<Slot>& slot);

}  // namespace fttt
