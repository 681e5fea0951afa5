// The sync unit, as far as needed for a thread that was left waiting for a semaphore.
// Source: tt-isa-documentation, SEMINIT.md and SEMWAIT.md.
#pragma once

#include <array>
#include <cstdint>

#include "firmware/hw/tile.hpp"
#include "runtime/fake/tensix/thread.hpp"

namespace fttt::fake::tensix {

class SyncUnit {
 public:
  explicit SyncUnit(Machine& machine) : machine_{machine} {}

  uint64_t seminit(const Instruction& instruction);
  uint64_t semwait(const Instruction& instruction);

  // For the harts.
  uint32_t value(uint32_t index) const { return semaphores_[index].value; }
  void move(uint32_t index, bool up, uint64_t cycle);

 private:
  struct Semaphore {
    uint32_t value = 0, maximum = 0;
  };

  bool must_wait(uint32_t word) const;
  // Ends each SEMWAIT whose condition is now met; its thread goes on from `cycle`.
  void end_waits(uint64_t cycle);

  Machine& machine_;
  std::array<Semaphore, hw::tile::semaphore_count> semaphores_{};
};

}  // namespace fttt::fake::tensix
