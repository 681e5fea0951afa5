// The two unpackers: from L1 to SrcA, SrcB or Dst.
//
// An UNPACR works out its addresses as it is issued, waits in the unpacker for its bank while the thread goes
// on, and reads L1 no earlier than the last moment that silicon could: the end of the transfer.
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

// The first cycle at which the unpacker can accept work: once its previous work has started.
uint64_t accept_cycle(const Unpacker& unpacker, const Instruction& instruction) {
  if (unpacker.waiting) return never;
  return std::max(instruction.cycle, unpacker.last_start_cycle);
}

void accept(Machine& machine, Unit unit, Unpack& work) {
  Unpacker& unpacker = machine.unpackers[unit];
  work.bank = unpacker.filling;
  if (work.hand_over) unpacker.filling ^= 1;
  unpacker.waiting = work;
  schedule_unpack(machine, unit);
}

uint32_t transfer_cycles(const Unpack& work) {
  const uint32_t rate =
      work.format == isa::Format::bfp4 ? timing::unpack_bfp4_bytes_per_cycle : timing::unpack_bytes_per_cycle;
  const uint32_t exponent_bytes = is_block_float(work.format) ? work.rows : 0;
  return std::max(1U, ceil_div(work.bytes + exponent_bytes, rate));
}

void claim_dst(Machine& machine, const Unpack& work, uint64_t start_cycle, uint64_t end_cycle) {
  if (work.instruction.cycle > machine.load_end_cycle) machine.load_start_cycle = work.instruction.cycle;
  machine.load_end_cycle = end_cycle;
  if (!zeroacc_misses_loads(machine, work.instruction)) return;
  for (uint32_t row = work.first_row; row < work.first_row + work.rows; ++row) {
    if (!machine.use_dst(work.instruction, unpacker0, row / isa::block_rows, start_cycle, end_cycle)) return;
  }
}

void copy_to_dst(Machine& machine, const Unpack& work) {
  for (uint32_t i = 0; i < work.rows; ++i) {
    DstBlock& block = machine.dst[(work.first_row + i) / isa::block_rows];
    const uint32_t row = (work.first_row + i) % isa::block_rows;
    std::memcpy(&block.rows[row], &machine.l1[work.address + i * sizeof(DstRow)], sizeof(DstRow));
    block.foreign_rows |= 1U << row;
    block.cleared = false;
  }
}

void copy_to_src(Machine& machine, Unit unit, const Unpack& work) {
  SrcBank& bank = machine.unpackers[unit].banks[work.bank];
  if (work.target == Unpack::Target::zeros) {
    // Rows that were zero already are most of a bank that holds short tiles.
    for (uint64_t rows = bank.nonzero_rows; rows != 0; rows &= rows - 1)
      bank.rows[std::countr_zero(rows)] = {};
    if (unit == unpacker1) bank.nonzero_rows = 0;
  } else if (work.format == isa::Format::bf16) {
    std::memcpy(&bank.rows[work.first_row], &machine.l1[work.address], work.bytes);
  } else {
    const auto widen =
        work.format == isa::Format::bfp8 ? machine.arithmetic.widen_bfp8 : machine.arithmetic.widen_bfp4;
    widen(&machine.l1[work.exponents_address], &machine.l1[work.address], &bank.rows[work.first_row],
          work.rows);
  }

  if (unit == unpacker0) {
    for (FaceCache& cache : machine.face_caches[work.bank]) cache.state = FaceCache::State::stale;
    return;
  }
  for (uint32_t row = work.first_row; row < work.first_row + work.rows; ++row) {
    bank.nonzero_rows &= ~word_bit(row);
    if (!bank.rows[row].is_zero()) bank.nonzero_rows |= word_bit(row);
  }
}

}  // namespace

uint64_t run_unpacr(Machine& machine, const Instruction& instruction) {
  const uint32_t word = instruction.word;
  const auto unit = static_cast<Unit>(isa::unpacr::unpacker.get(word));
  Unpack work{.instruction = instruction, .hand_over = isa::unpacr::hand_over.get(word) != 0};
  work.instruction.cycle = accept_cycle(machine.unpackers[unit], instruction);
  if (work.instruction.cycle == never) return never;
  // UNPACR_Regular.md: it would mix the other thread's Z and W counters with thread 0's X and Y.
  if (instruction.thread != 0)
    return machine.not_modelled(instruction, "unpacking from another thread than 0");
  if (!machine.may_read_config(instruction, unit, unpack_thread_words)) return never;

  Thread& thread = machine.threads[instruction.thread];
  const uint32_t format = config::unpack_input_format.get(machine.config[config::unpack_tile[unit]]);
  const uint32_t context = machine.config[config::unpack_context[unit]];
  const uint32_t mode = machine.config[config::unpack_mode[unit]];
  const bool to_dst = config::unpack_to_dst.get(context) != 0;
  work.format = static_cast<isa::Format>(format);
  work.target = to_dst ? Unpack::Target::dst : Unpack::Target::src;
  auto& counters = thread.counters[unit];
  // Unpacker 1's Y stride cannot be written.
  if ((word & isa::unpacr::encode(0)) != isa::unpacr::encode(0) || stored_row_bytes(work.format) == 0 ||
      config::unpack_output_format.get(mode) != format || config::unpack_uncompressed.get(context) == 0 ||
      to_dst != (work.format == isa::Format::fp32) ||
      (unit == unpacker1 && counters[isa::adc::output_y] != 0)) {
    return machine.not_modelled(
        instruction, "only unpacking plain fp32 to Dst, or bf16, Bfp8_b or Bfp4_b to Src (format {})",
        format);
  }
  if (to_dst == (thread.config[thread_config::src_a_set] != 0) || (to_dst && work.hand_over)) {
    return machine.hazard(instruction, "tensix-undefined",
                          "SrcA's row must come from the address except when unpacking to Dst, which must "
                          "not hand a bank over");
  }
  if (!find_input(machine, unit, work) || !find_output(machine, unit, work)) return never;

  using enum isa::adc::Counter;
  step_counter(counters[input_y], input_y, isa::unpacr::input_y_step.get(word));
  step_counter(counters[input_z], input_z, isa::unpacr::input_z_step.get(word));
  step_counter(counters[output_y], output_y, isa::unpacr::output_y_step.get(word));
  step_counter(counters[output_z], output_z, isa::unpacr::output_z_step.get(word));
  work.instruction.cycle += timing::unpack_issue_cycles;
  accept(machine, unit, work);
  return work.instruction.cycle;
}

uint64_t run_unpacr_nop(Machine& machine, const Instruction& instruction) {
  const auto unit = static_cast<Unit>(isa::unpacr::unpacker.get(instruction.word));
  const uint32_t hand_over = instruction.word & isa::unpacr::hand_over_zeros.mask();
  if (instruction.word != (isa::unpacr::zero_bank(unit) | hand_over) || instruction.thread != 0) {
    return machine.not_modelled(instruction, "only thread 0 zeroing the unpacker's own bank");
  }
  Unpack work{.instruction = instruction, .target = Unpack::Target::zeros, .hand_over = hand_over != 0};
  work.instruction.cycle = accept_cycle(machine.unpackers[unit], instruction);
  if (work.instruction.cycle == never) return never;
  ++work.instruction.cycle;
  accept(machine, unit, work);
  return work.instruction.cycle;
}

void schedule_unpack(Machine& machine, Unit unit) {
  Unpacker& unpacker = machine.unpackers[unit];
  if (!unpacker.waiting) return;
  Unpack& work = *unpacker.waiting;
  SrcBank& bank = unpacker.banks[work.bank];
  if (bank.free_cycle == never) return;

  const uint32_t cycles = transfer_cycles(work);
  uint64_t start = std::max({work.instruction.cycle, unpacker.free_cycle, bank.free_cycle});
  const Unpacker& other = machine.unpackers[unit ^ 1];
  if (start < other.free_cycle && start + cycles > other.last_start_cycle) start = other.free_cycle;
  start += machine.erratic_delay_cycles();

  unpacker.last_start_cycle = start;
  work.due_cycle = unpacker.free_cycle = start + cycles;
  const uint64_t end_cycle = work.due_cycle + timing::l1_latency_cycles;
  if (work.hand_over) {
    bank.free_cycle = never;
    bank.full_cycle = end_cycle;
  }
  if (work.target == Unpack::Target::dst) claim_dst(machine, work, start, end_cycle);
  machine.occupy(unit, work.instruction.thread, end_cycle);
  unpacker.backlog.add() = work;
  unpacker.waiting.reset();
}

void complete(Machine& machine, Unit unit, const Unpack& work) {
  if (work.target == Unpack::Target::dst) {
    copy_to_dst(machine, work);
  } else {
    copy_to_src(machine, unit, work);
  }
}

}  // namespace fttt::fake::tensix
