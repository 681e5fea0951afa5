#include "runtime/fake/tensix/sync_unit.hpp"

#include <cstdint>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

bool chooses(uint32_t word, uint32_t index) { return (isa::semaphore::chosen.get(word) >> index & 1) != 0; }

}  // namespace

bool SyncUnit::must_wait(uint32_t word) const {
  for (uint32_t index = 0; index < semaphores_.size(); ++index) {
    if (!chooses(word, index)) continue;
    const Semaphore& semaphore = semaphores_[index];
    if (isa::semaphore::while_zero.get(word) != 0 && semaphore.value == 0) return true;
    if (isa::semaphore::while_full.get(word) != 0 && semaphore.value >= semaphore.maximum) return true;
  }
  return false;
}

void SyncUnit::end_waits(uint64_t cycle) {
  for (Frontend& frontend : machine_.frontends) {
    const uint32_t wait = frontend.semaphore_wait();
    if (wait != 0 && !must_wait(wait)) frontend.end_semaphore_wait(cycle);
  }
}

void SyncUnit::move(uint32_t index, bool up, uint64_t cycle) {
  uint32_t& value = semaphores_[index].value;
  if (up && value < hw::tile::semaphore_limit) ++value;
  if (!up && value > 0) --value;
  end_waits(cycle);
}

uint64_t SyncUnit::seminit(const Instruction& instruction) {
  const uint32_t word = instruction.word;
  for (uint32_t index = 0; index < semaphores_.size(); ++index) {
    if (!chooses(word, index)) continue;
    semaphores_[index] = {isa::semaphore::value.get(word), isa::semaphore::maximum.get(word)};
  }
  end_waits(instruction.cycle);
  return instruction.cycle + 1;
}

uint64_t SyncUnit::semwait(const Instruction& instruction) {
  const uint32_t word = instruction.word;
  const uint32_t conditions = isa::semaphore::while_zero.mask() | isa::semaphore::while_full.mask();
  if ((word & conditions) == 0 || isa::stallwait::blocked.get(word) == 0) {
    return machine_.not_modelled(instruction, "an empty mask stands for a default");
  }
  if (must_wait(word)) machine_.frontends[instruction.thread].begin_semaphore_wait(word);
  return instruction.cycle + 1;
}

}  // namespace fttt::fake::tensix
