// The sync unit, as far as needed for a thread that was left waiting for a semaphore.
// Source: tt-isa-documentation, SEMINIT.md and SEMWAIT.md.
#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

bool chooses(uint32_t word, uint32_t index) { return (isa::semaphore::chosen.get(word) >> index & 1) != 0; }

bool must_wait(const Machine& machine, uint32_t word) {
  for (uint32_t index = 0; index < machine.semaphores.size(); ++index) {
    if (!chooses(word, index)) continue;
    const Semaphore& semaphore = machine.semaphores[index];
    if (isa::semaphore::while_zero.get(word) != 0 && semaphore.value == 0) return true;
    if (isa::semaphore::while_full.get(word) != 0 && semaphore.value >= semaphore.maximum) return true;
  }
  return false;
}

}  // namespace

void end_semaphore_waits(Machine& machine, uint64_t cycle) {
  for (Thread& thread : machine.threads) {
    if (thread.semaphore_wait == 0 || must_wait(machine, thread.semaphore_wait)) continue;
    thread.semaphore_wait = 0;
    thread.gate_free_cycle = std::max(thread.gate_free_cycle, cycle + timing::wait_release_cycles);
  }
}

uint64_t run_seminit(Machine& machine, const Instruction& instruction) {
  const uint32_t word = instruction.word;
  for (uint32_t index = 0; index < machine.semaphores.size(); ++index) {
    if (!chooses(word, index)) continue;
    machine.semaphores[index] = {isa::semaphore::value.get(word), isa::semaphore::maximum.get(word)};
  }
  end_semaphore_waits(machine, instruction.cycle);
  return instruction.cycle + 1;
}

uint64_t run_semwait(Machine& machine, const Instruction& instruction) {
  const uint32_t word = instruction.word;
  const uint32_t conditions = isa::semaphore::while_zero.mask() | isa::semaphore::while_full.mask();
  if ((word & conditions) == 0 || isa::stallwait::blocked.get(word) == 0) {
    return machine.not_modelled(instruction, "an empty mask stands for a default");
  }
  if (must_wait(machine, word)) machine.threads[instruction.thread].semaphore_wait = word;
  return instruction.cycle + 1;
}

}  // namespace fttt::fake::tensix
