// The matrix unit: MVMUL, its row counters, and clearing Dst.
#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr uint64_t matrix_thread_words =
    word_bit(thread_config::config_bank) | word_bit(thread_config::math_dst_offset) |
    word_bit(thread_config::src_a_format_from_config) | word_bit(thread_config::src_b_format_from_config) |
    word_bit(thread_config::keep_banks);
constexpr uint64_t first_mode_words = word_bit(thread_config::math_src_mode) |
                                      word_bit(thread_config::math_dst_mode) |
                                      word_bit(thread_config::math_bias_mode);

inline void step_rows(RowCounter& counter, const thread_config::Stepping& fields, uint32_t mode) {
  const uint32_t step = fields.step.get(mode), wrap = fields.step.get(~0U);
  if (fields.clear.get(mode) != 0) {
    counter = {};
  } else if (fields.from_mark.get(mode) != 0) {
    counter.row = counter.mark = (counter.mark + step) & wrap;
  } else {
    counter.row = (counter.row + step) & wrap;
  }
}

void apply_address_mode(Thread& thread, uint32_t mode) {
  const uint32_t sources = thread.config[thread_config::math_src_mode + mode];
  const uint32_t dst = thread.config[thread_config::math_dst_mode + mode];
  step_rows(thread.src_a, thread_config::src_a, sources);
  step_rows(thread.src_b, thread_config::src_b, sources);
  step_rows(thread.dst, thread_config::dst, dst);
  thread.phase = (thread.phase + thread_config::phase_step.get(dst)) % 4;
  if (thread_config::phase_clear.get(dst) != 0) thread.phase = 0;
}

SrcBank& matrix_bank(Machine& machine, Unit unit) {
  Unpacker& unpacker = machine.unpackers[unit];
  return unpacker.banks[unpacker.multiplying];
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
    machine.unpackers[unit].multiplying ^= 1;
    schedule_unpack(machine, unit);
  }
}

// Dst.md: of the ten bits of a 32-bit row's number, the top two both mean the upper half.
uint32_t fold_dst_row(uint32_t row) { return (row & 0x1FF) | (row & 0x200) >> 1; }

}  // namespace

uint64_t run_mvmul(Machine& machine, const Instruction& instruction) {
  const SrcBank& weights = matrix_bank(machine, unpacker0);
  const SrcBank& activations = matrix_bank(machine, unpacker1);
  uint64_t cycle =
      std::max({instruction.cycle, machine.matrix_free_cycle, weights.full_cycle, activations.full_cycle});
  if (cycle == never) return never;

  const uint32_t mode = isa::mvmul::address_mode.get(instruction.word);
  if (!machine.may_read_config(instruction, matrix_unit, matrix_thread_words | first_mode_words << mode)) {
    return never;
  }
  if (config::alu_dst_fp32.get(machine.config[config::alu]) == 0) {
    return machine.not_modelled(instruction, "a 16-bit Dst");
  }
  Thread& thread = machine.threads[instruction.thread];
  const uint32_t weight_row = thread.src_a.row, activation_row = thread.src_b.row;
  const uint32_t dst_row = fold_dst_row(thread.dst.row + isa::mvmul::dst_row.get(instruction.word) +
                                        thread.config[thread_config::math_dst_offset]);
  if (weight_row % face_rows != 0 || (activation_row | dst_row) % isa::block_rows != 0) {
    return machine.not_modelled(instruction, "misaligned rows: SrcA {}, SrcB {}, Dst {}", weight_row,
                                activation_row, dst_row);
  }

  const uint32_t block = dst_row / isa::block_rows;
  cycle = std::max(cycle, machine.dst_used_until[block][matrix_unit]);
  const uint64_t end_cycle = cycle + timing::mvmul_cycles;
  if (!machine.use_dst(instruction, matrix_unit, block, cycle, end_cycle)) return never;
  MatrixWork& work = machine.matrix_backlog.add();
  work = {.due_cycle = cycle};
  work.dst_block = block;
  work.weight_bank = machine.unpackers[unpacker0].multiplying;
  work.weight_row = weight_row;
  work.activation_bank = machine.unpackers[unpacker1].multiplying;
  work.activation_row = activation_row;
  work.phase = thread.phase;

  apply_address_mode(thread, mode);
  machine.occupy(matrix_unit, instruction.thread, end_cycle);
  machine.matrix_free_cycle = cycle + 1;
  if (isa::release.get(instruction.word) != 0) release_banks(machine, instruction, cycle + 1);
  return cycle + 1;
}

uint64_t run_setrwc(Machine& machine, const Instruction& instruction) {
  const uint64_t cycle = std::max(instruction.cycle, machine.matrix_free_cycle);
  for (const Unit unit : {unpacker0, unpacker1}) {
    if (releases(instruction, unit) && !keeps(machine, instruction, unit) &&
        matrix_bank(machine, unit).full_cycle > cycle) {
      return machine.hazard(instruction, "tensix-undefined", "it releases a bank that {} has not handed over",
                            unit_names[unit]);
    }
  }
  Thread& thread = machine.threads[instruction.thread];
  if (isa::setrwc::src_a.get(instruction.word) != 0) thread.src_a = {};
  if (isa::setrwc::src_b.get(instruction.word) != 0) thread.src_b = {};
  if (isa::setrwc::dst.get(instruction.word) != 0) thread.dst = {};
  if (isa::setrwc::phase.get(instruction.word) != 0) thread.phase = 0;
  machine.occupy(matrix_unit, instruction.thread, cycle + 1);
  release_banks(machine, instruction, cycle + 1);
  return machine.matrix_free_cycle = cycle + 1;
}

uint64_t run_zeroacc(Machine& machine, const Instruction& instruction) {
  const uint32_t mode = isa::zeroacc::mode.get(instruction.word);
  const uint32_t half = isa::zeroacc::which.get(instruction.word);
  if (mode != isa::zeroacc::mode_half && (mode != isa::zeroacc::mode_all || half != 0)) {
    return machine.not_modelled(instruction, "only clearing half or all of Dst");
  }
  const uint64_t cycle = std::max(instruction.cycle, machine.matrix_free_cycle);
  machine.zeroacc_cycle = cycle;
  if (!zeroacc_misses_loads(machine, instruction)) return never;

  const uint32_t blocks = machine.dst.size() / (mode == isa::zeroacc::mode_half ? 2 : 1);
  for (uint32_t block = half * blocks; block < (half + 1) * blocks; ++block) {
    if (!machine.use_dst(instruction, matrix_unit, block, cycle, cycle + 1)) return never;
  }
  machine.matrix_backlog.add() = {cycle, static_cast<uint8_t>(half * blocks), static_cast<uint8_t>(blocks)};
  machine.occupy(matrix_unit, instruction.thread, cycle + 1);
  return machine.matrix_free_cycle = cycle + 1;
}

void complete(Machine& machine, const MatrixWork& work) {
  if (work.cleared_blocks != 0) {
    for (DstBlock& block : std::span{machine.dst}.subspan(work.dst_block, work.cleared_blocks)) {
      // Short tiles leave most blocks as the last ZEROACC did.
      if (!block.cleared) block = {.foreign_rows = 0, .cleared = true};
    }
    return;
  }
  DstBlock& block = machine.dst[work.dst_block];
  const SrcBank& weights = machine.unpackers[unpacker0].banks[work.weight_bank];
  const SrcBank& activations = machine.unpackers[unpacker1].banks[work.activation_bank];
  const uint32_t rows = (activations.nonzero_rows >> work.activation_row & 0xFF) | block.foreign_rows;
  if (rows == 0) return;
  FaceCache& cache = machine.face_caches[work.weight_bank][work.weight_row / face_rows];
  machine.arithmetic.multiply({&weights.rows[work.weight_row], &cache, &activations.rows[work.activation_row],
                               block.rows.data(), rows, work.phase});
  if (machine.dead_column) {
    for (DstRow& row : block.rows) row.fp32[*machine.dead_column] = 0;
  }
  block.foreign_rows = 0;
  block.cleared = false;
}

// tt-llk, llk_math_eltwise_unary_datacopy.h: a row that is loaded in a ZEROACC's cycle stays marked as zero.
bool zeroacc_misses_loads(Machine& machine, const Instruction& by) {
  if (machine.zeroacc_cycle < machine.load_start_cycle || machine.zeroacc_cycle >= machine.load_end_cycle) {
    return true;
  }
  machine.hazard(by, "tensix-zeroacc-during-load",
                 "a ZEROACC overlaps an unpack to Dst, which loses rows even in the other half");
  return false;
}

}  // namespace fttt::fake::tensix
