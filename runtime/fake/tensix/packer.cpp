#include "runtime/fake/tensix/packer.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr uint32_t fp32_sign = 0x8000'0000, fp32_infinity = 0x7F80'0000;

// Ties go away from zero, a NaN becomes an infinity, and what is left denormal becomes +0.
uint16_t narrow_to_bf16(uint32_t bits) {
  const uint32_t size = (std::min(bits & ~fp32_sign, fp32_infinity) + 0x8000) & 0xFFFF'0000;
  return (size & fp32_infinity) == 0 ? 0 : ((bits & fp32_sign) | size) >> 16;
}

bool packs_plain_rows(const Machine& machine, const Thread& thread, uint32_t format) {
  const auto& words = machine.config;
  const auto& counters = thread.counters[packer];
  const uint32_t formats = config::pack_uncompressed.mask() | config::pack_input_format.put(format) |
                           config::pack_output_format.put(format);
  const auto as_format = static_cast<isa::Format>(format);
  return (as_format == isa::Format::fp32 || as_format == isa::Format::bf16) &&
         words[config::pack_formats] == formats && words[config::pack_read] != 0 &&
         words[config::pack_edge] == config::pack_edge_columns.mask() &&
         config::pack_counters_rows.get(words[config::pack_counters]) - 1 < face_rows &&
         counters[isa::adc::input_x] == 0 && counters[isa::adc::output_x] == row_datums - 1 &&
         counters[isa::adc::output_z] == 0 && counters[isa::adc::output_w] == 0;
}

void apply_pack_mode(Thread& thread, uint32_t mode) {
  using enum isa::adc::Counter;
  auto& counters = thread.counters[packer];
  step_counter(counters[input_y], input_y, thread_config::pack_y_step.get(mode));
  step_counter(counters[input_z], input_z, thread_config::pack_z_step.get(mode));
  if (thread_config::pack_y_clear.get(mode) != 0) counters[input_y] = 0;
  if (thread_config::pack_z_clear.get(mode) != 0) counters[input_z] = 0;
}

}  // namespace

uint64_t Packer::pacr(const Instruction& instruction) {
  const uint32_t mode_word = thread_config::pack_mode + isa::pacr::address_mode.get(instruction.word);
  if (!machine_.may_read_config(instruction, packer,
                                word_bit(thread_config::config_bank) | word_bit(mode_word))) {
    return never;
  }
  const auto& words = machine_.config;
  Thread& thread = machine_.threads[instruction.thread];
  const uint32_t format = config::alu_pack_format.get(words[config::alu]);
  const uint32_t row_mask = isa::pacr::rows.get(instruction.word);
  if (!packs_plain_rows(machine_, thread, format) || (row_mask != 0 && row_mask != 1 && row_mask != 3)) {
    return machine_.not_modelled(instruction,
                                 "only packing 1, 2 or 4 whole rows of a 32-bit Dst as fp32 or bf16");
  }

  const auto& counters = thread.counters[packer];
  const uint32_t rows = row_mask == 0 ? 4 : std::popcount(row_mask);
  const uint32_t row_bytes =
      static_cast<isa::Format>(format) == isa::Format::fp32 ? sizeof(DstRow) : sizeof(SrcRow);
  const uint32_t offset = counters[isa::adc::input_y] * config::y_stride.get(words[config::pack_input_xy]) +
                          counters[isa::adc::input_z] * config::z_stride.get(words[config::pack_input_zw]) +
                          counters[isa::adc::input_w] * config::w_stride.get(words[config::pack_input_zw]);
  const uint32_t first_row = offset / row_bytes;
  // Packers/OutputAddressGenerator.md: the address is worked out afresh only after a PACR that was the last.
  const uint64_t skipped_lines = uint64_t{counters[isa::adc::output_y]} *
                                 config::y_stride.get(words[config::pack_output_xy]) / isa::line_bytes;
  const uint64_t address =
      next_address_.value_or((uint64_t{words[config::pack_address]} + 1 + skipped_lines) * isa::line_bytes);
  // PACR.md: the rows must lie in one aligned group of four.
  if (offset % row_bytes != 0 || first_row >= isa::dst_rows || first_row % 4 + rows > 4 ||
      address + rows * row_bytes > machine_.l1.size()) {
    return machine_.hazard(instruction, "tensix-bad-address", "cannot pack {} rows from Dst row {} to {:#x}",
                           rows, first_row, address);
  }

  // The hardware waits for an MVMUL that was issued earlier, but knows nothing of later ones.
  const uint64_t summed_cycle = machine_.dst.summed_cycle(first_row / isa::block_rows);
  uint64_t cycle = std::max(instruction.cycle, last_start_cycle_);
  if (summed_cycle < cycle + timing::mvmul_cycles) cycle = std::max(cycle, summed_cycle);
  last_start_cycle_ = std::max({cycle + 1, free_cycle_, machine_.dst.vector_hold_end_cycle(first_row)}) +
                      machine_.erratic_delay_cycles();
  const bool last = isa::pacr::last.get(instruction.word) != 0;
  const uint32_t cycles =
      ceil_div(rows, timing::pack_rows_per_cycle) + (last ? timing::pack_flush_cycles : 0);
  const double lost = rows * row_bytes * timing::pack_cycles_lost_per_byte * machine_.noc_share_of_l1();
  free_cycle_ = last_start_cycle_ + whole_cycles_.of(cycles + lost);
  const uint64_t end_cycle = free_cycle_ + timing::l1_latency_cycles;
  if (!machine_.dst.claim_for_pack(instruction, first_row / isa::block_rows, cycle, end_cycle)) return never;

  backlog_.add() = {end_cycle,
                    first_row,
                    rows,
                    static_cast<uint32_t>(address),
                    static_cast<isa::Format>(format),
                    config::accumulate_relu.get(words[config::accumulate]) != 0};
  next_address_ = address + rows * row_bytes;
  if (last) next_address_.reset();
  apply_pack_mode(thread, thread.config[mode_word]);
  machine_.occupy(packer, instruction.thread, end_cycle);
  return cycle + 1;
}

void Packer::complete_next() {
  const Pack& work = backlog_.take();
  if (!machine_.dst.check_whole(work.first_row, work.rows, packer)) return;
  uint8_t* out = &machine_.l1[work.address];
  const auto append = [&out](auto datum) {
    std::memcpy(out, &datum, sizeof datum);
    out += sizeof datum;
  };
  for (uint32_t row = work.first_row; row < work.first_row + work.rows; ++row) {
    for (uint32_t bits : machine_.dst.row(row).fp32) {
      if (work.relu && (bits & fp32_sign) != 0) bits = 0;
      if (work.format == isa::Format::fp32) {
        append(bits);
      } else {
        append(narrow_to_bf16(bits));
      }
    }
  }
}

}  // namespace fttt::fake::tensix
