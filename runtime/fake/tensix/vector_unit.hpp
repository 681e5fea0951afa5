// The vector unit, or SFPU: when its instructions run, and the mistakes that silicon does not catch.
#pragma once

#include <cstdint>

#include "runtime/fake/tensix/backlog.hpp"
#include "runtime/fake/tensix/thread.hpp"
#include "runtime/fake/tensix/vector_registers.hpp"

namespace fttt::fake::tensix {

class VectorUnit {
 public:
  VectorUnit(Machine& machine, uint64_t seed) : machine_{machine}, registers_{seed} {}

  // Any instruction of Kind::vector.
  uint64_t issue(const Instruction& instruction);

  uint64_t next_due_cycle() const { return backlog_.next_cycle(); }
  void complete_next();

 private:
  struct VectorWork {
    uint64_t due_cycle = 0;
    Instruction instruction;
    uint32_t address = 0, cleared_rows = 0;  // Of a load or a store.
  };

  // The latest instruction whose result takes a second cycle.
  struct LateResult {
    uint32_t register_bit = 0, thread = 0;
    uint64_t next_instruction = 0;  // In the count of its thread.
    uint64_t ready_cycle = 0;
  };

  bool is_set_up(const Instruction& instruction);
  bool claim_dst(VectorWork& work);

  Machine& machine_;
  VectorRegisters registers_;
  Backlog<VectorWork> backlog_;
  LateResult late_;
  uint64_t free_cycle_ = 0, shuffle_end_cycle_ = 0;
  bool lanes_enabled_ = false, lanes_configured_ = false;
};

}  // namespace fttt::fake::tensix
