// Dst, the register file of results, and the rules by which four units share it.
// Source: tt-isa-documentation, Dst.md, ZEROACC.md and SFPLOAD.md.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "runtime/fake/tensix/arithmetic.hpp"
#include "runtime/fake/tensix/thread.hpp"
#include "runtime/fake/tensix/timing.hpp"
#include "runtime/fake/tensix/vector_arithmetic.hpp"

namespace fttt::fake::tensix {

struct DstBlock {
  std::array<DstRow, isa::block_rows> rows{};
  // Rows that MVMUL did not write. Adding zero cannot change the other rows, but may change the bits of
  // these.
  uint8_t foreign_rows = 0xFF;
  // Rows that have undefined columns. ZEROACC only marks a row as cleared, and the first SFPSTORE takes the
  // mark away, which brings back the old contents of the columns that it does not write.
  uint8_t partial_rows = 0;
  bool all_zero = false;
};

class Dst {
 public:
  static constexpr uint32_t block_count = isa::dst_rows / isa::block_rows;

  explicit Dst(Machine& machine) : machine_{machine} {}

  void fill_with_garbage();

  // As an instruction gets its cycles, its unit claims the rows for [from, until). False after a hazard.
  //
  // A claim clashes with an earlier one that ends after it begins, even one that has not begun yet: nothing
  // in the program then keeps the two apart.
  bool claim_for_mvmul(const Instruction& by, uint32_t block, uint64_t from, uint64_t until) {
    BlockUse& use = uses_[block];
    const bool plainly = use.others_until <= from && unpack_end_cycle_ <= from && use.cleared_rows == 0;
    if (!plainly && !check_mvmul(by, block, from, until)) return false;
    use.until[matrix_unit] = mvmul_end_cycle_ = until;
    matrix_hold_end_cycle_[half_of(block * isa::block_rows)] = until;
    use.vector_may_use_cycle = until - timing::mvmul_cycles + timing::matrix_to_vector_cycles;
    return true;
  }
  bool claim_for_zeroacc(const Instruction& by, uint32_t first_block, uint32_t blocks, uint64_t cycle);
  bool claim_for_unpack(const Instruction& by, uint32_t first_row, uint32_t rows, uint64_t from,
                        uint64_t until);
  bool claim_for_pack(const Instruction& by, uint32_t block, uint64_t from, uint64_t until);
  bool vector_may_follow_matrix(const Instruction& by, uint32_t address);
  bool claim_for_sfpload(const Instruction& by, uint32_t address);
  // `earliest` is its cycle before any wait for the half.
  bool claim_for_sfpstore(const Instruction& by, uint32_t address, uint64_t earliest);

  // From when MVMUL or PACR can read what the matrix unit wrote.
  uint64_t summed_cycle(uint32_t block) const { return uses_[block].until[matrix_unit]; }
  // A half of Dst serves one of the matrix and the vector unit at a time. That wait does not count as
  // synchronisation, so hazards are still reported.
  uint64_t matrix_hold_end_cycle(uint32_t row) const { return matrix_hold_end_cycle_[half_of(row)]; }
  uint64_t vector_hold_end_cycle(uint32_t row) const { return vector_hold_end_cycle_[half_of(row)]; }
  // A bit for each of the four rows at a vector's address that the claims so far leave marked as cleared.
  uint32_t cleared_rows_at(uint32_t address) const;

  // The rest moves data, when the clock has got there.
  DstBlock& block(uint32_t index) { return blocks_[index]; }
  DstRow& row(uint32_t index) { return blocks_[index / isa::block_rows].rows[index % isa::block_rows]; }
  void zero_blocks(uint32_t first_block, uint32_t blocks);
  void write_rows(uint32_t first_row, std::span<const uint8_t> bytes);
  // False, with a hazard, if one of these rows of a block has undefined columns.
  bool check_whole(uint32_t first_row, uint32_t rows, Unit reader) {
    return blocks_[first_row / isa::block_rows].partial_rows == 0 || check_columns(first_row, rows, reader);
  }
  // `lanes` has a bit for each that takes part. `cleared_rows` is what cleared_rows_at() gave before the
  // claim.
  Lanes load_vector(const Instruction& by, uint32_t address, uint32_t lanes);
  void store_vector(const Instruction& by, uint32_t address, uint32_t lanes, const Lanes& values,
                    uint32_t cleared_rows);

 private:
  struct BlockUse {
    std::array<uint64_t, unit_count> until{};
    uint64_t others_until = 0;          // The latest of those but the matrix unit's.
    uint64_t vector_may_use_cycle = 0;  // After the matrix unit's last write.
    uint8_t cleared_rows = 0;
  };

  static uint32_t half_of(uint32_t row) { return row / (isa::dst_rows / 2); }
  bool claim(const Instruction& by, Unit unit, uint32_t block, uint64_t from, uint64_t until);
  bool check_mvmul(const Instruction& by, uint32_t block, uint64_t from, uint64_t until);
  bool claim_for_vector(const Instruction& by, uint32_t address, uint64_t until);
  bool take_marks(const Instruction& by, Unit unit, uint32_t block, uint32_t row_mask, uint64_t from,
                  uint64_t until);
  bool check_columns(uint32_t first_row, uint32_t rows, Unit reader);

  Machine& machine_;

  std::array<BlockUse, block_count> uses_{};
  // When the latest work of each kind ends, anywhere in Dst.
  uint64_t mvmul_end_cycle_ = 0, unpack_end_cycle_ = 0, sfpstore_end_cycle_ = 0;
  uint64_t zeroacc_end_cycle_ = 0, sfpstore_may_follow_zeroacc_cycle_ = 0;
  std::array<uint64_t, unit_count> cleared_write_end_cycle_{};
  std::array<uint64_t, 2> matrix_hold_end_cycle_{}, vector_hold_end_cycle_{};
  std::array<uint64_t, isa::dst_rows / 2> vector_stored_cycle_{};  // By half the address.

  std::array<DstBlock, block_count> blocks_;
  // For the partial rows: a bit for each undefined column, and the block's last store to a cleared row.
  std::array<uint16_t, isa::dst_rows> undefined_columns_{};
  std::array<Instruction, block_count> partial_store_{};
};

}  // namespace fttt::fake::tensix
