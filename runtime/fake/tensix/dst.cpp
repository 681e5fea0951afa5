#include "runtime/fake/tensix/dst.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr uint32_t whole_block = (1U << isa::block_rows) - 1, whole_group = (1U << sfpu::group_rows) - 1;

constexpr uint32_t group_start(uint32_t address) { return address / sfpu::group_rows * sfpu::group_rows; }
constexpr uint32_t column_of(uint32_t address, uint32_t lane) {
  return 2 * (lane % sfpu::row_lanes) + address / 2 % 2;
}

// The columns that the enabled lanes reach in one row of a group.
uint32_t columns_reached(uint32_t address, uint32_t lanes, uint32_t group_row) {
  uint32_t columns = 0;
  for (uint32_t lane = group_row * sfpu::row_lanes; lane < (group_row + 1) * sfpu::row_lanes; ++lane) {
    columns |= (lanes >> lane & 1) << column_of(address, lane);
  }
  return columns;
}

[[gnu::cold]] bool report_race(Machine& machine, const Instruction& by, Unit unit, Unit other,
                               uint32_t block) {
  const uint32_t row = block * isa::block_rows;
  if (unit == matrix_unit && other == vector_unit) {
    machine.hazard(by, "tensix-matrix-after-store",
                   "it can overtake the vector unit's use of Dst row {}; STALLWAIT for the vector unit first",
                   row);
  } else {
    machine.hazard(by, "tensix-dst-race", "{} still has Dst row {}; wait for its thread to finish",
                   unit_names[other], row);
  }
  return false;
}

[[gnu::cold]] bool report_mvmul_during_load(Machine& machine, const Instruction& by) {
  machine.hazard(by, "tensix-mvmul-during-load",
                 "an MVMUL overlaps an unpack to Dst, which mixes the two writes even in the other half");
  return false;
}

// tt-llk, llk_math_eltwise_unary_datacopy.h: a row that is loaded in a ZEROACC's cycle stays marked as
// cleared.
[[gnu::cold]] bool report_zeroacc_during_load(Machine& machine, const Instruction& by) {
  machine.hazard(by, "tensix-zeroacc-during-load",
                 "a ZEROACC overlaps an unpack to Dst, which loses rows even in the other half");
  return false;
}

[[gnu::cold]] bool report_zeroacc_during_store(Machine& machine, const Instruction& by) {
  machine.hazard(by, "tensix-zeroacc-during-store",
                 "a ZEROACC overlaps an SFPSTORE, which loses rows even in the other half");
  return false;
}

}  // namespace

void Dst::fill_with_garbage() {
  for (uint32_t index = 0; index < isa::dst_rows; ++index) {
    for (uint32_t& datum : row(index).fp32) datum = machine_.garbage();
  }
}

[[gnu::always_inline]] inline bool Dst::claim(const Instruction& by, Unit unit, uint32_t block, uint64_t from,
                                              uint64_t until) {
  auto& used_until = uses_[block].until;
#pragma GCC unroll 4
  for (const Unit other : {unpacker0, packer, matrix_unit, vector_unit}) {
    // The vector unit may follow the matrix unit sooner, by a rule of its own.
    if (other == unit || (unit == vector_unit && other == matrix_unit)) continue;
    if (used_until[other] > from) return report_race(machine_, by, unit, other, block);
  }
  used_until[unit] = std::max(used_until[unit], until);
  if (unit != matrix_unit) uses_[block].others_until = std::max(uses_[block].others_until, until);
  return true;
}

// A write takes the marks off cleared rows, and only one unit at a time can do that.
bool Dst::take_marks(const Instruction& by, Unit unit, uint32_t block, uint32_t row_mask, uint64_t from,
                     uint64_t until) {
  uint8_t& cleared_rows = uses_[block].cleared_rows;
  if ((cleared_rows & row_mask) == 0) return true;
  for (const Unit other : {unpacker0, matrix_unit, vector_unit}) {
    if (other == unit || cleared_write_end_cycle_[other] <= from) continue;
    machine_.hazard(by, "tensix-cleared-rows-race",
                    "it writes cleared rows of Dst while {} does; wait for that to finish",
                    unit_names[other]);
    return false;
  }
  cleared_rows &= ~row_mask;
  cleared_write_end_cycle_[unit] = until;
  return true;
}

bool Dst::check_mvmul(const Instruction& by, uint32_t block, uint64_t from, uint64_t until) {
  if (!claim(by, matrix_unit, block, from, until)) return false;
  if (unpack_end_cycle_ > from) return report_mvmul_during_load(machine_, by);
  return take_marks(by, matrix_unit, block, whole_block, from, until);
}

bool Dst::claim_for_zeroacc(const Instruction& by, uint32_t first_block, uint32_t blocks, uint64_t cycle) {
  if (unpack_end_cycle_ > cycle) return report_zeroacc_during_load(machine_, by);
  if (sfpstore_end_cycle_ > cycle) return report_zeroacc_during_store(machine_, by);
  zeroacc_end_cycle_ = cycle + 1;
  sfpstore_may_follow_zeroacc_cycle_ = cycle + timing::zeroacc_to_store_cycles;
  for (uint32_t block = first_block; block < first_block + blocks; ++block) {
    if (!claim(by, matrix_unit, block, cycle, cycle + 1)) return false;
    // ZEROACC does not wait for an earlier MVMUL of the block, and nor need the next.
    uses_[block].until[matrix_unit] = cycle + 1;
    uses_[block].cleared_rows = whole_block;
  }
  return true;
}

bool Dst::claim_for_unpack(const Instruction& by, uint32_t first_row, uint32_t rows, uint64_t from,
                           uint64_t until) {
  // The unpacker could have started as soon as it had the instruction.
  if (zeroacc_end_cycle_ > by.cycle) return report_zeroacc_during_load(machine_, by);
  for (uint32_t index = first_row; index < first_row + rows; ++index) {
    if (!claim(by, unpacker0, index / isa::block_rows, from, until)) return false;
  }
  if (mvmul_end_cycle_ > by.cycle) return report_mvmul_during_load(machine_, by);
  unpack_end_cycle_ = until;
  for (uint32_t index = first_row; index < first_row + rows; ++index) {
    if (!take_marks(by, unpacker0, index / isa::block_rows, 1U << index % isa::block_rows, from, until))
      return false;
  }
  return true;
}

bool Dst::claim_for_pack(const Instruction& by, uint32_t block, uint64_t from, uint64_t until) {
  return claim(by, packer, block, from, until);
}

bool Dst::vector_may_follow_matrix(const Instruction& by, uint32_t address) {
  const uint32_t block = address / isa::block_rows;
  if (uses_[block].vector_may_use_cycle > by.cycle) {
    machine_.hazard(by, "tensix-vector-after-matrix",
                    "it does not wait for the MVMUL to Dst row {}; STALLWAIT for the matrix unit first",
                    block * isa::block_rows);
    return false;
  }
  return true;
}

bool Dst::claim_for_vector(const Instruction& by, uint32_t address, uint64_t until) {
  vector_hold_end_cycle_[half_of(address)] = by.cycle + 1 + timing::vector_dst_hold_cycles;
  return claim(by, vector_unit, address / isa::block_rows, by.cycle, until);
}

uint32_t Dst::cleared_rows_at(uint32_t address) const {
  return uses_[address / isa::block_rows].cleared_rows >> group_start(address) % isa::block_rows &
         whole_group;
}

bool Dst::claim_for_sfpload(const Instruction& by, uint32_t address) {
  if (!claim_for_vector(by, address, by.cycle + 1)) return false;
  if (const uint32_t cleared = cleared_rows_at(address); cleared != 0) {
    machine_.hazard(by, "tensix-cleared-row",
                    "Dst row {} was cleared by ZEROACC, which gives the vector unit no zeros; write it first",
                    group_start(address) + std::countr_zero(cleared));
    return false;
  }
  if (vector_stored_cycle_[address / 2] > by.cycle) {
    machine_.hazard(by, "tensix-load-after-store",
                    "the SFPSTORE to Dst address {} has not landed; keep {} cycles between the two", address,
                    timing::vector_store_cycles - 1);
    return false;
  }
  return true;
}

bool Dst::claim_for_sfpstore(const Instruction& by, uint32_t address, uint64_t earliest) {
  const uint64_t until = by.cycle + timing::vector_store_cycles;
  if (sfpstore_may_follow_zeroacc_cycle_ > earliest) return report_zeroacc_during_store(machine_, by);
  if (!claim_for_vector(by, address, until)) return false;
  sfpstore_end_cycle_ = vector_stored_cycle_[address / 2] = until;
  return take_marks(by, vector_unit, address / isa::block_rows,
                    whole_group << group_start(address) % isa::block_rows, earliest, until);
}

void Dst::zero_blocks(uint32_t first_block, uint32_t blocks) {
  for (DstBlock& block : std::span{blocks_}.subspan(first_block, blocks)) {
    // Short tiles leave most blocks as the last ZEROACC did.
    if (!block.all_zero) block = {.foreign_rows = 0, .all_zero = true};
  }
}

void Dst::write_rows(uint32_t first_row, std::span<const uint8_t> bytes) {
  for (uint32_t index = first_row; !bytes.empty(); ++index, bytes = bytes.subspan(sizeof(DstRow))) {
    std::memcpy(&row(index), bytes.data(), sizeof(DstRow));
    DstBlock& block = blocks_[index / isa::block_rows];
    block.foreign_rows |= 1U << index % isa::block_rows;
    block.partial_rows &= ~(1U << index % isa::block_rows);
    block.all_zero = false;
  }
}

bool Dst::check_columns(uint32_t first_row, uint32_t rows, Unit reader) {
  const uint32_t block = first_row / isa::block_rows;
  const uint32_t partial = blocks_[block].partial_rows >> first_row % isa::block_rows & ((1U << rows) - 1);
  if (partial == 0) return true;
  machine_.hazard(partial_store_[block], "tensix-cleared-row",
                  "only some columns of the cleared Dst row {} were stored, and {} reads the others",
                  first_row + std::countr_zero(partial), unit_names[reader]);
  return false;
}

Lanes Dst::load_vector(const Instruction& by, uint32_t address, uint32_t lanes) {
  const DstBlock& block = blocks_[address / isa::block_rows];
  Lanes values;
  for (uint32_t group_row = 0; group_row < sfpu::group_rows; ++group_row) {
    const uint32_t index = group_start(address) + group_row;
    if ((block.partial_rows >> index % isa::block_rows & 1) != 0 &&
        (undefined_columns_[index] & columns_reached(address, lanes, group_row)) != 0) {
      machine_.hazard(by, "tensix-cleared-row",
                      "it reads columns of Dst row {} that nothing has written since ZEROACC", index);
    }
    for (uint32_t lane = 0; lane < sfpu::row_lanes; ++lane) {
      values[group_row * sfpu::row_lanes + lane] = row(index).fp32[column_of(address, lane)];
    }
  }
  return values;
}

void Dst::store_vector(const Instruction& by, uint32_t address, uint32_t lanes, const Lanes& values,
                       uint32_t cleared_rows) {
  DstBlock& block = blocks_[address / isa::block_rows];
  block.all_zero = false;
  if (cleared_rows != 0) partial_store_[address / isa::block_rows] = by;
  for (uint32_t group_row = 0; group_row < sfpu::group_rows; ++group_row) {
    const uint32_t index = group_start(address) + group_row, row_bit = 1U << index % isa::block_rows;
    for (uint32_t lane = group_row * sfpu::row_lanes; lane < (group_row + 1) * sfpu::row_lanes; ++lane) {
      if ((lanes >> lane & 1) != 0) row(index).fp32[column_of(address, lane)] = values[lane];
    }
    block.foreign_rows |= row_bit;
    if ((cleared_rows >> group_row & 1) != 0) {
      block.partial_rows |= row_bit;
      undefined_columns_[index] = (1U << row_datums) - 1;
    }
    if ((block.partial_rows & row_bit) == 0) continue;
    undefined_columns_[index] &= ~columns_reached(address, lanes, group_row);
    if (undefined_columns_[index] == 0) block.partial_rows &= ~row_bit;
  }
}

}  // namespace fttt::fake::tensix
