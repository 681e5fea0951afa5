// The matrix unit: MVMUL, its row counters, and clearing Dst.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/fake/tensix/arithmetic.hpp"
#include "runtime/fake/tensix/backlog.hpp"
#include "runtime/fake/tensix/thread.hpp"

namespace fttt::fake::tensix {

class MatrixUnit {
 public:
  explicit MatrixUnit(Machine& machine) : machine_{machine} {}

  uint64_t mvmul(const Instruction& instruction);
  uint64_t setrwc(const Instruction& instruction);
  uint64_t zeroacc(const Instruction& instruction);

  // Does the work that is due up to and including `cycle`.
  void complete_until(uint64_t cycle);

  // Call it after changing a bank of SrcA, to drop what was cached from that bank.
  void forget_weights(uint32_t bank) {
    for (FaceCache& cache : face_caches_[bank]) cache.state = FaceCache::State::stale;
  }

  void lose_column(uint32_t column) { dead_column_ = column; }

 private:
  // An MVMUL, or a ZEROACC of `cleared_blocks` blocks.
  struct MatrixWork {
    uint64_t due_cycle = 0;
    uint8_t dst_block = 0, cleared_blocks = 0;
    uint8_t weight_bank = 0, weight_row = 0, activation_bank = 0, activation_row = 0, phase = 0;
  };

  void complete(const MatrixWork& work);

  Machine& machine_;
  Backlog<MatrixWork> backlog_;
  uint64_t free_cycle_ = 0;
  std::optional<uint32_t> dead_column_;
  std::array<std::array<FaceCache, isa::src_rows / face_rows>, 2> face_caches_;
};

}  // namespace fttt::fake::tensix
