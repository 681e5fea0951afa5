// An unpacker: from L1 to SrcA, SrcB or Dst.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/fake/tensix/backlog.hpp"
#include "runtime/fake/tensix/thread.hpp"
#include "runtime/fake/tensix/whole_cycles.hpp"

namespace fttt::fake::tensix {

struct Unpack {
  enum class Target : uint8_t { src, dst, zeros };

  Instruction instruction;
  Target target = Target::zeros;
  isa::Format format = isa::Format::bf16;
  bool hand_over = false, transpose = false;
  uint32_t exponents_address = 0, address = 0, bytes = 0;
  uint32_t first_row = 0, rows = 0;
  uint32_t bank = 0;
  uint64_t due_cycle = never;
};

class Unpacker {
 public:
  Unpacker(Machine& machine, Unit unit) : machine_{machine}, unit_{unit} {}

  uint64_t unpacr(const Instruction& instruction);
  uint64_t unpacr_nop(const Instruction& instruction);

  // Work that waits for a bank whose release is not yet known. Only thread 0 unpacks.
  const std::optional<Unpack>& waiting() const { return waiting_; }
  // Schedules that work, if it is now known when its bank comes free.
  void schedule();

  uint64_t next_due_cycle() const { return backlog_.next_cycle(); }
  void complete_next();

 private:
  uint64_t accept_cycle(const Instruction& instruction) const;
  void accept(Unpack& work);

  Machine& machine_;
  Unit unit_;
  std::optional<Unpack> waiting_;
  Backlog<Unpack> backlog_;
  WholeCycles whole_cycles_;
  uint64_t accept_cycle_ = 0, free_cycle_ = 0;
};

}  // namespace fttt::fake::tensix
