// The packer: from an fp32 Dst to L1, as fp32 or bf16. The bytes land when the transfer ends.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/fake/tensix/backlog.hpp"
#include "runtime/fake/tensix/thread.hpp"
#include "runtime/fake/tensix/whole_cycles.hpp"

namespace fttt::fake::tensix {

class Packer {
 public:
  explicit Packer(Machine& machine) : machine_{machine} {}

  uint64_t pacr(const Instruction& instruction);

  uint64_t next_due_cycle() const { return backlog_.next_cycle(); }
  void complete_next();

  // As if a tile had been left half packed.
  void leave_open(uint32_t address) { next_address_ = address; }

 private:
  struct Pack {
    uint64_t due_cycle = 0;
    uint32_t first_row = 0, rows = 0, address = 0;
    isa::Format format = isa::Format::fp32;
    bool relu = false;
  };

  Machine& machine_;
  Backlog<Pack> backlog_;
  WholeCycles whole_cycles_;
  std::optional<uint32_t> next_address_;  // Until a PACR says that it is the last.
  uint64_t last_start_cycle_ = 0, free_cycle_ = 0;
};

}  // namespace fttt::fake::tensix
