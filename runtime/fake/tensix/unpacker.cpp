// An UNPACR works out its addresses as it is issued, waits in the unpacker for its bank while the thread goes
// on, and reads L1 no earlier than the last moment that silicon could: the end of the transfer.
#include "runtime/fake/tensix/unpacker.hpp"

#include <algorithm>
#include <cstring>

#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

constexpr uint64_t unpack_thread_words = word_bit(thread_config::config_bank) |
                                         word_bit(thread_config::src_a_set) |
                                         word_bit(thread_config::unpack_context);

// Bytes of one row's datums in L1; 0 for a format that is not modelled.
constexpr uint32_t stored_row_bytes(isa::Format format) {
  switch (format) {
    case isa::Format::fp32:
      return 64;
    case isa::Format::bf16:
      return 32;
    case isa::Format::bfp8:
      return 16;
    case isa::Format::bfp4:
      return 8;
  }
  return 0;
}

constexpr bool is_block_float(isa::Format format) {
  return format == isa::Format::bfp8 || format == isa::Format::bfp4;
}

// Fills in where the datums come from. False after a fault.
bool find_input(Machine& machine, Unit unit, Unpack& work) {
  namespace adc = isa::adc;
  const auto& words = machine.config;
  const auto& counters = machine.threads[work.instruction.thread].counters[unit];
  const uint64_t x_size = unit == unpacker0 ? words[config::unpack0_tile_x]
                                            : config::unpack_tile_x.get(words[config::unpack_tile[unit]]);
  const uint64_t y_size = config::unpack_shape_y.get(words[config::unpack_shape[unit]]);
  const uint64_t z_size = std::max(1U, config::unpack_shape_z.get(words[config::unpack_shape[unit]]));
  const uint64_t face = counters[adc::input_w] * z_size + counters[adc::input_z];
  const uint64_t first = (face * y_size + (counters[adc::input_y] & 0xFF)) * x_size + counters[adc::input_x];
  const uint32_t datums = counters[adc::output_x] + 1 - counters[adc::input_x];
  // UNPACR_Regular.md: block floats that start inside a face can be paired with the wrong exponents.
  const uint32_t alignment = is_block_float(work.format) ? face_rows * row_datums : row_datums;
  if (counters[adc::output_x] < counters[adc::input_x] || datums % row_datums != 0 ||
      first % alignment != 0) {
    machine.not_modelled(work.instruction, "{} datums from datum {} are not whole rows", datums, first);
    return false;
  }

  const uint64_t offset = unit == unpacker0 ? words[config::unpack0_offset] : 0;
  uint64_t address = (words[config::unpack_address[unit]] + offset + 1) * isa::line_bytes;
  const uint64_t exponents_address = address + first / row_datums;
  if (is_block_float(work.format)) {
    address += ceil_div(x_size * y_size * z_size, uint64_t{row_datums} * isa::line_bytes) * isa::line_bytes;
  }
  address += first / row_datums * stored_row_bytes(work.format);
  work.rows = datums / row_datums;
  work.bytes = work.rows * stored_row_bytes(work.format);
  if (address + work.bytes > machine.l1.size()) {
    machine.hazard(work.instruction, "tensix-bad-address", "{} bytes at {:#x} are not all in L1", work.bytes,
                   address);
    return false;
  }
  work.exponents_address = exponents_address;
  work.address = address;
  return true;
}

// Fills in where they go.
bool find_output(Machine& machine, Unit unit, Unpack& work) {
  namespace adc = isa::adc;
  const auto& words = machine.config;
  const auto& counters = machine.threads[work.instruction.thread].counters[unit];
  const bool to_dst = work.target == Unpack::Target::dst;
  const uint32_t strides = words[config::unpack_output_zw[unit]];
  uint32_t datum = counters[adc::output_z] * config::z_stride.get(strides) +
                   counters[adc::output_w] * config::w_stride.get(strides);
  if (unit == unpacker0)
    datum += counters[adc::output_y] * config::y_stride.get(words[config::unpack0_output_xy]);
  if (!is_block_float(work.format)) datum /= to_dst ? sizeof(uint32_t) : sizeof(uint16_t);
  if (unit == unpacker0) {
    if (!to_dst && words[config::unpack0_output_control] == 0) datum = 0;
    datum += words[config::unpack0_output_base] - config::unpack0_row_zero;
  }
  work.first_row = datum / row_datums;
  // UNPACR_Regular.md: a burst that crosses from one face of SrcA to the next loses datums.
  const uint32_t alignment = unit == unpacker0 && !to_dst ? isa::block_rows * row_datums : row_datums;
  if (datum % alignment != 0 || work.first_row + work.rows > (to_dst ? isa::dst_rows : isa::src_rows)) {
    machine.hazard(work.instruction, "tensix-bad-address", "{} rows at datum {} are misaligned or outside {}",
                   work.rows, datum, to_dst ? "Dst" : "Src");
    return false;
  }
  return true;
}

double transfer_cycles(const Unpack& work) {
  const double rate =
      work.format == isa::Format::bfp4 ? timing::unpack_bfp4_bytes_per_cycle : timing::unpack_bytes_per_cycle;
  const double exponents = is_block_float(work.format) ? work.rows : 0;
  return work.bytes / rate + exponents / timing::unpack_exponents_per_cycle;
}

void copy_rows(Machine& machine, const Unpack& work, SrcRow* to) {
  if (work.format == isa::Format::bf16) {
    std::memcpy(to, &machine.l1[work.address], work.bytes);
    return;
  }
  const auto widen =
      work.format == isa::Format::bfp8 ? machine.arithmetic.widen_bfp8 : machine.arithmetic.widen_bfp4;
  widen(&machine.l1[work.exponents_address], &machine.l1[work.address], to, work.rows);
}

// What would have been a row of a face becomes that column of it.
void copy_transposed(Machine& machine, const Unpack& work, SrcBank& bank) {
  std::array<SrcRow, isa::src_rows> rows;
  copy_rows(machine, work, &rows[work.first_row]);
  for (uint32_t row = work.first_row; row < work.first_row + work.rows; ++row) {
    SrcRow* face = &bank.rows[row / face_rows * face_rows];
    for (uint32_t column = 0; column < row_datums; ++column)
      face[column].bf16[row % face_rows] = rows[row].bf16[column];
  }
}

void copy_to_src(Machine& machine, Unit unit, const Unpack& work) {
  SrcBank& bank = machine.src[unit].banks[work.bank];
  if (work.target == Unpack::Target::zeros) {
    // Rows that were zero already are most of a bank that holds short tiles.
    for (uint64_t rows = bank.nonzero_rows; rows != 0; rows &= rows - 1)
      bank.rows[std::countr_zero(rows)] = {};
    if (unit == unpacker1) bank.nonzero_rows = 0;
  } else if (work.transpose) {
    copy_transposed(machine, work, bank);
  } else {
    copy_rows(machine, work, &bank.rows[work.first_row]);
  }

  if (unit == unpacker0) {
    machine.matrix.forget_weights(work.bank);
    return;
  }
  for (uint32_t row = work.first_row; row < work.first_row + work.rows; ++row) {
    bank.nonzero_rows &= ~word_bit(row);
    if (!bank.rows[row].is_zero()) bank.nonzero_rows |= word_bit(row);
  }
}

}  // namespace

// The first cycle at which the unpacker can accept work: once its previous work has started.
uint64_t Unpacker::accept_cycle(const Instruction& instruction) const {
  return waiting_ ? never : std::max(instruction.cycle, accept_cycle_);
}

void Unpacker::accept(Unpack& work) {
  Src& src = machine_.src[unit_];
  work.bank = src.filling;
  if (work.hand_over) src.filling ^= 1;
  waiting_ = work;
  schedule();
}

uint64_t Unpacker::unpacr(const Instruction& instruction) {
  const uint32_t word = instruction.word;
  Unpack work{.instruction = instruction, .hand_over = isa::unpacr::hand_over.get(word) != 0};
  work.instruction.cycle = accept_cycle(instruction);
  if (work.instruction.cycle == never) return never;
  // UNPACR_Regular.md: it would mix the other thread's Z and W counters with thread 0's X and Y.
  if (instruction.thread != 0)
    return machine_.not_modelled(instruction, "unpacking from another thread than 0");
  if (!machine_.may_read_config(instruction, unit_, unpack_thread_words)) return never;

  Thread& thread = machine_.threads[instruction.thread];
  const uint32_t format = config::unpack_input_format.get(machine_.config[config::unpack_tile[unit_]]);
  const uint32_t context = machine_.config[config::unpack_context[unit_]];
  const uint32_t mode = machine_.config[config::unpack_mode[unit_]];
  const bool to_dst = config::unpack_to_dst.get(context) != 0;
  work.format = static_cast<isa::Format>(format);
  work.target = to_dst ? Unpack::Target::dst : Unpack::Target::src;
  work.transpose = config::unpack_transpose.get(mode) != 0;
  auto& counters = thread.counters[unit_];
  // Unpacker 1's Y stride cannot be written.
  if ((word & isa::unpacr::encode(0)) != isa::unpacr::encode(0) || stored_row_bytes(work.format) == 0 ||
      config::unpack_output_format.get(mode) != format || config::unpack_uncompressed.get(context) == 0 ||
      to_dst != (work.format == isa::Format::fp32) ||
      (unit_ == unpacker1 && counters[isa::adc::output_y] != 0)) {
    return machine_.not_modelled(
        instruction, "only unpacking plain fp32 to Dst, or bf16, Bfp8_b or Bfp4_b to Src (format {})",
        format);
  }
  if (to_dst == (thread.config[thread_config::src_a_set] != 0) || (to_dst && work.hand_over)) {
    return machine_.hazard(instruction, "tensix-undefined",
                           "SrcA's row must come from the address except when unpacking to Dst, which must "
                           "not hand a bank over");
  }
  if (to_dst && work.transpose) {
    return machine_.hazard(instruction, "tensix-undefined", "only faces that go to SrcA can be transposed");
  }
  if (!find_input(machine_, unit_, work) || !find_output(machine_, unit_, work)) return never;

  using enum isa::adc::Counter;
  step_counter(counters[input_y], input_y, isa::unpacr::input_y_step.get(word));
  step_counter(counters[input_z], input_z, isa::unpacr::input_z_step.get(word));
  step_counter(counters[output_y], output_y, isa::unpacr::output_y_step.get(word));
  step_counter(counters[output_z], output_z, isa::unpacr::output_z_step.get(word));
  work.instruction.cycle += timing::unpack_issue_cycles;
  accept(work);
  return work.instruction.cycle;
}

uint64_t Unpacker::unpacr_nop(const Instruction& instruction) {
  const uint32_t hand_over = instruction.word & isa::unpacr::hand_over_zeros.mask();
  if (instruction.word != (isa::unpacr::zero_bank(unit_) | hand_over) || instruction.thread != 0) {
    return machine_.not_modelled(instruction, "only thread 0 zeroing the unpacker's own bank");
  }
  Unpack work{.instruction = instruction, .target = Unpack::Target::zeros, .hand_over = hand_over != 0};
  work.instruction.cycle = accept_cycle(instruction);
  if (work.instruction.cycle == never) return never;
  ++work.instruction.cycle;
  accept(work);
  return work.instruction.cycle;
}

void Unpacker::schedule() {
  if (!waiting_) return;
  Unpack& work = *waiting_;
  SrcBank& bank = machine_.src[unit_].banks[work.bank];
  if (bank.free_cycle == never) return;

  const double speed = 1 - timing::unpack_speed_lost_to_noc * machine_.noc_share_of_l1();
  const uint32_t cycles = whole_cycles_.of(transfer_cycles(work) / speed);
  const uint32_t lead = work.target == Unpack::Target::zeros ? 0 : timing::unpack_lead_cycles;
  const uint64_t start = std::max({work.instruction.cycle + lead, free_cycle_, bank.free_cycle}) +
                         machine_.erratic_delay_cycles();

  accept_cycle_ = start - lead;
  work.due_cycle = free_cycle_ = start + cycles;
  const uint64_t end_cycle = work.due_cycle + timing::unpack_finish_cycles;
  if (work.hand_over) {
    bank.free_cycle = never;
    bank.full_cycle = end_cycle;
  }
  if (work.target == Unpack::Target::dst) {
    machine_.dst.claim_for_unpack(work.instruction, work.first_row, work.rows, start, end_cycle);
  }
  machine_.occupy(unit_, work.instruction.thread, end_cycle);
  backlog_.add() = work;
  waiting_.reset();
}

void Unpacker::complete_next() {
  const Unpack& work = backlog_.take();
  if (work.target == Unpack::Target::dst) {
    machine_.dst.write_rows(work.first_row, machine_.l1.subspan(work.address, work.bytes));
  } else {
    copy_to_src(machine_, unit_, work);
  }
}

}  // namespace fttt::fake::tensix
