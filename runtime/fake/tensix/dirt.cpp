// Puts a coprocessor in the states that a kernel leaves when its harts are reset in mid-step.
#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {

void Coprocessor::soil(uint32_t dirt) {
  Machine& machine = *machine_;
  const auto has = [dirt](Dirt kind) { return (dirt & kind) != 0; };
  // No queue gets more than a few instructions, so there is always room.
  const auto give = [this](uint32_t thread, uint32_t word) { static_cast<void>(push(thread, {word})); };
  const auto hand_over = [&](Unit unit) {
    give(0, isa::unpacr::zero_bank(unit) | isa::unpacr::hand_over_zeros.mask());
  };

  if (has(banks_out_of_step)) {
    for (Src& src : machine.src) src.multiplying = 1;
  }
  if (has(src_b_handed_over)) hand_over(unpacker1);
  if (has(src_a_handed_over)) hand_over(unpacker0);
  for (uint32_t bank = 0; has(unpacker_waiting) && bank < 3; ++bank) hand_over(unpacker0);

  constexpr uint32_t wait_for_all = isa::bare(isa::Opcode::semwait) | isa::stallwait::blocked.mask();
  for (uint32_t thread = 0; has(semaphore_wait) && thread < isa::thread_count; ++thread) {
    const bool full = thread == 1;
    give(thread, isa::semaphore::init(thread, full ? 1 : 0, 1));
    give(thread, wait_for_all | isa::semaphore::chosen.put(1U << thread) |
                     (full ? isa::semaphore::while_full : isa::semaphore::while_zero).mask());
  }
  if (has(endless_wait)) machine.frontends[1].wait_for_ever();
  for (uint32_t thread = 0; has(open_recording) && thread < isa::thread_count; ++thread) {
    give(thread, isa::replay::record(0, isa::replay_slots));
    give(thread, isa::nop);
  }

  if (has(open_pack)) machine.packer.leave_open(hw::tile::l1_bytes / 2);
  // SoftReset.md: a pulse of the matrix unit's reset can have this effect.
  if (has(dead_column)) machine.matrix.lose_column(machine.random() % row_datums);
}

}  // namespace fttt::fake::tensix
