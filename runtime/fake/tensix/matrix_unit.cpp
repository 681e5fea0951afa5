#include "runtime/fake/tensix/matrix_unit.hpp"

#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr uint64_t matrix_thread_words =
    word_bit(thread_config::config_bank) | word_bit(thread_config::math_dst_offset) |
    word_bit(thread_config::src_a_format_from_config) | word_bit(thread_config::src_b_format_from_config) |
    word_bit(thread_config::keep_banks);

void apply_address_mode(Thread& thread, uint32_t mode) {
  thread.step_rows(mode);
  const uint32_t dst = thread.config[thread_config::math_dst_mode + mode];
  thread.phase = (thread.phase + thread_config::phase_step.get(dst)) % 4;
  if (thread_config::phase_clear.get(dst) != 0) thread.phase = 0;
}

SrcBank& matrix_bank(Machine& machine, Unit unit) {
  Src& src = machine.src[unit];
  return src.banks[src.multiplying];
}

bool releases(const Instruction& instruction, Unit unit) {
  return (isa::release.get(instruction.word) >> unit & 1) != 0;
}

bool keeps(const Machine& machine, const Instruction& instruction, Unit unit) {
  return (machine.threads[instruction.thread].config[thread_config::keep_banks] >> unit & 1) != 0;
}

void release_banks(Machine& machine, const Instruction& instruction, uint64_t cycle) {
  for (const Unit unit : {unpacker0, unpacker1}) {
    if (!releases(instruction, unit)) continue;
    if (!keeps(machine, instruction, unit)) {
      SrcBank& bank = matrix_bank(machine, unit);
      bank.free_cycle = cycle;
      bank.full_cycle = never;
    }
    machine.src[unit].multiplying ^= 1;
    machine.unpackers[unit].schedule();
  }
}

}  // namespace

uint64_t MatrixUnit::mvmul(const Instruction& instruction) {
  const SrcBank& weights = matrix_bank(machine_, unpacker0);
  const SrcBank& activations = matrix_bank(machine_, unpacker1);
  uint64_t cycle = std::max({instruction.cycle, free_cycle_, weights.full_cycle, activations.full_cycle});
  if (cycle == never) return never;

  const uint32_t mode = isa::mvmul::address_mode.get(instruction.word);
  if (!machine_.may_read_config(instruction, matrix_unit,
                                matrix_thread_words | Thread::address_mode_words(mode))) {
    return never;
  }
  if (config::alu_dst_fp32.get(machine_.config[config::alu]) == 0) {
    return machine_.not_modelled(instruction, "a 16-bit Dst");
  }
  Thread& thread = machine_.threads[instruction.thread];
  const uint32_t weight_row = thread.src_a.row, activation_row = thread.src_b.row;
  const uint32_t dst_row = thread.dst_row(isa::mvmul::dst_row.get(instruction.word));
  if (weight_row % face_rows != 0 || (activation_row | dst_row) % isa::block_rows != 0) {
    return machine_.not_modelled(instruction, "misaligned rows: SrcA {}, SrcB {}, Dst {}", weight_row,
                                 activation_row, dst_row);
  }

  const uint32_t block = dst_row / isa::block_rows;
  const uint64_t earliest = std::max(cycle, machine_.dst.summed_cycle(block));
  cycle = std::max(earliest, machine_.dst.vector_hold_end_cycle(dst_row));
  const uint64_t end_cycle = cycle + timing::mvmul_cycles;
  if (!machine_.dst.claim_for_mvmul(instruction, block, earliest, end_cycle)) return never;
  MatrixWork& work = backlog_.add();
  work = {.due_cycle = cycle};
  work.dst_block = block;
  work.weight_bank = machine_.src[unpacker0].multiplying;
  work.weight_row = weight_row;
  work.activation_bank = machine_.src[unpacker1].multiplying;
  work.activation_row = activation_row;
  work.phase = thread.phase;

  apply_address_mode(thread, mode);
  machine_.occupy(matrix_unit, instruction.thread, end_cycle);
  free_cycle_ = cycle + 1;
  if (isa::release.get(instruction.word) != 0) release_banks(machine_, instruction, cycle + 1);
  return cycle + 1;
}

uint64_t MatrixUnit::setrwc(const Instruction& instruction) {
  const uint64_t cycle = std::max(instruction.cycle, free_cycle_);
  for (const Unit unit : {unpacker0, unpacker1}) {
    if (releases(instruction, unit) && !keeps(machine_, instruction, unit) &&
        matrix_bank(machine_, unit).full_cycle > cycle) {
      return machine_.hazard(instruction, "tensix-undefined",
                             "it releases a bank that {} has not handed over", unit_names[unit]);
    }
  }
  Thread& thread = machine_.threads[instruction.thread];
  if (isa::setrwc::src_a.get(instruction.word) != 0) thread.src_a = {};
  if (isa::setrwc::src_b.get(instruction.word) != 0) thread.src_b = {};
  if (isa::setrwc::dst.get(instruction.word) != 0) thread.dst = {};
  if (isa::setrwc::phase.get(instruction.word) != 0) thread.phase = 0;
  machine_.occupy(matrix_unit, instruction.thread, cycle + 1);
  release_banks(machine_, instruction, cycle + 1);
  return free_cycle_ = cycle + 1;
}

uint64_t MatrixUnit::zeroacc(const Instruction& instruction) {
  const uint32_t mode = isa::zeroacc::mode.get(instruction.word);
  const uint32_t half = isa::zeroacc::which.get(instruction.word);
  if (mode != isa::zeroacc::mode_half && (mode != isa::zeroacc::mode_all || half != 0)) {
    return machine_.not_modelled(instruction, "only clearing half or all of Dst");
  }
  const uint64_t cycle = std::max(instruction.cycle, free_cycle_);
  const uint32_t blocks = Dst::block_count / (mode == isa::zeroacc::mode_half ? 2 : 1);
  if (!machine_.dst.claim_for_zeroacc(instruction, half * blocks, blocks, cycle)) return never;
  backlog_.add() = {cycle, static_cast<uint8_t>(half * blocks), static_cast<uint8_t>(blocks)};
  machine_.occupy(matrix_unit, instruction.thread, cycle + 1);
  return free_cycle_ = cycle + 1;
}

void MatrixUnit::complete_until(uint64_t cycle) {
  while (backlog_.next_cycle() <= cycle) complete(backlog_.take());
}

[[gnu::always_inline]] inline void MatrixUnit::complete(const MatrixWork& work) {
  if (work.cleared_blocks != 0) return machine_.dst.zero_blocks(work.dst_block, work.cleared_blocks);
  if (!machine_.dst.check_whole(work.dst_block * isa::block_rows, isa::block_rows, matrix_unit)) return;
  DstBlock& block = machine_.dst.block(work.dst_block);
  const SrcBank& weights = machine_.src[unpacker0].banks[work.weight_bank];
  const SrcBank& activations = machine_.src[unpacker1].banks[work.activation_bank];
  const uint32_t rows = (activations.nonzero_rows >> work.activation_row & 0xFF) | block.foreign_rows;
  if (rows == 0) return;
  FaceCache& cache = face_caches_[work.weight_bank][work.weight_row / face_rows];
  machine_.arithmetic.multiply({&weights.rows[work.weight_row], &cache,
                                &activations.rows[work.activation_row], block.rows.data(), rows, work.phase});
  if (dead_column_) {
    for (DstRow& row : block.rows) row.fp32[*dead_column_] = 0;
  }
  block.foreign_rows = 0;
  block.all_zero = false;
}

}  // namespace fttt::fake::tensix
