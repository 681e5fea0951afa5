// A word holds garbage until it is written, so a unit that reads one first is a hazard. Words that are not
// listed here cannot be written, and read as a freshly reset chip has them.
#include "runtime/fake/tensix/configuration.hpp"

#include <algorithm>
#include <bit>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

struct WordRule {
  bool writable = false;
  bool taken_at_issue = false;  // Otherwise a unit reads it for as long as it works.
  uint32_t modelled_bits = 0;
  uint32_t readers = 0;                          // A bit for each unit.
  std::array<uint32_t, unit_count> bits_read{};  // Of the modelled ones.
};

constexpr std::array<WordRule, config::words> word_rules = [] {
  using namespace config;
  std::array<WordRule, words> rules{};
  const auto reads = [&](Unit unit, uint32_t word, auto... fields) {
    rules[word].writable = true;
    rules[word].readers |= 1U << unit;
    rules[word].bits_read[unit] = (fields.mask() | ... | 0U);
    rules[word].modelled_bits |= rules[word].bits_read[unit];
  };
  constexpr isa::Bits whole{0, 32};

  for (const Unit unit : {unpacker0, unpacker1}) {
    reads(unit, unpack_tile[unit], unpack_input_format, unpack_tile_uncompressed, unpack_tile_x);
    reads(unit, unpack_shape[unit], unpack_shape_y, unpack_shape_z);
    reads(unit, unpack_output_zw[unit], z_stride, w_stride);
    reads(unit, unpack_address[unit], whole);
    rules[unpack_address[unit]].taken_at_issue = true;  // tt-llk, llk_unpack_AB_matmul.h, relies on it.
  }
  reads(unpacker0, unpack_mode[0], unpack_output_format, unpack_throttle, unpack_transpose);
  reads(unpacker0, unpack_context[0], unpack_uncompressed, unpack_to_dst);
  reads(unpacker1, unpack_mode[1], unpack_output_format, unpack_throttle);
  reads(unpacker1, unpack_context[1], unpack_uncompressed);
  reads(unpacker0, unpack0_output_control, unpack0_output_uses_counters);
  reads(unpacker0, unpack0_output_xy, y_stride);
  reads(unpacker0, unpack0_output_base, first_context);
  reads(unpacker0, unpack0_tile_x, first_context);
  reads(unpacker0, unpack0_offset, first_context);

  for (const uint32_t word : {format_overrides, accumulate, dst_access}) reads(matrix_unit, word);
  reads(matrix_unit, alu, alu_dst_fp32);
  reads(vector_unit, dst_access);

  for (const uint32_t word : {format_overrides, dst_access, pack_output_zw, pack_output_base, pack_row_masks,
                              pack_sections, pack_extras, pack_dst_offset}) {
    reads(packer, word);
  }
  reads(packer, alu, alu_pack_format);
  reads(packer, accumulate, accumulate_relu);
  reads(packer, pack_input_xy, y_stride);
  reads(packer, pack_output_xy, y_stride);
  reads(packer, pack_input_zw, z_stride, w_stride);
  reads(packer, pack_read, pack_read_32_bit);
  reads(packer, pack_edge, pack_edge_columns);
  reads(packer, pack_counters, pack_counters_rows);
  reads(packer, pack_address, whole);
  reads(packer, pack_formats, pack_uncompressed, pack_output_format, pack_input_format);

  for (uint32_t i = 0; i < scratch_words; ++i) rules[scratch + i] = {.writable = true, .modelled_bits = ~0U};
  return rules;
}();

// The modelled bits of a thread's own word; nothing if it cannot be written.
std::optional<uint32_t> thread_word_bits(uint32_t word) {
  using namespace thread_config;
  const auto bits = [](const Stepping& counter) {
    return counter.step.mask() | counter.from_mark.mask() | counter.clear.mask();
  };
  if (word - math_src_mode < math_modes) return bits(src_a) | bits(src_b);
  if (word - math_dst_mode < math_modes) return bits(dst) | phase_step.mask() | phase_clear.mask();
  if (word - math_bias_mode < math_modes) return 0;
  if (word - pack_mode < pack_modes) {
    return pack_y_step.mask() | pack_y_clear.mask() | pack_z_step.mask() | pack_z_clear.mask();
  }
  switch (word) {
    case math_dst_offset:
      return dst.step.mask();
    case src_a_set:
      return src_a_row_from_address.mask();
    case keep_banks:
      return isa::release_src_a | isa::release_src_b;
    case config_bank:
    case src_a_format_from_config:
    case src_b_format_from_config:
    case unpack_context:
      return 0;
    default:
      return std::nullopt;
  }
}

bool is_working(const Machine& machine, uint32_t unit, uint64_t cycle) {
  return machine.busy_until[unit] > cycle || machine.has_waiting_unpack(0, unit);
}

}  // namespace

uint64_t ConfigurationUnit::write_word(const Instruction& instruction, uint32_t word, uint32_t value,
                                       uint32_t unit_cycles) {
  if (word >= config::words || !word_rules[word].writable || (value & ~word_rules[word].modelled_bits) != 0) {
    return machine_.not_modelled(instruction, "the value {:#x} in configuration word {}", value, word);
  }
  Thread& thread = machine_.threads[instruction.thread];
  if ((thread.written_config & word_bit(thread_config::config_bank)) == 0) {
    return machine_.hazard(instruction, "tensix-uninitialised",
                           "the thread has not chosen a configuration bank");
  }
  // Another thread may have run ahead; only a write that is under way at this cycle is in the way.
  const bool unit_taken = free_cycle_ - instruction.cycle <= timing::config_write_cycles;
  const uint64_t cycle = unit_taken ? free_cycle_ : instruction.cycle;

  const WordRule& rule = word_rules[word];
  const uint32_t changed = written_[word] ? words_[word] ^ value : ~0U;
  thread.landing_word = word;
  thread.landing_units = 0;
  for (uint32_t readers = rule.readers; readers != 0; readers &= readers - 1) {
    const uint32_t unit = std::countr_zero(readers);
    if ((changed & rule.bits_read[unit]) == 0) continue;
    if (!rule.taken_at_issue && is_working(machine_, unit, cycle)) {
      return machine_.hazard(instruction, "tensix-config-in-use",
                             "configuration word {} changes while {} is at work; STALLWAIT for it first",
                             word, unit_names[unit]);
    }
    thread.landing_units |= 1U << unit;
  }
  words_[word] = value;
  written_[word] = true;
  free_cycle_ = cycle + unit_cycles;
  thread.done_cycle = std::max(thread.done_cycle, cycle + timing::config_write_cycles);
  return cycle + 1;
}

bool ConfigurationUnit::check(const Instruction& by, Unit unit, uint64_t thread_words) {
  const Thread& thread = machine_.threads[by.thread];
  if (const uint64_t missing = thread_words & ~thread.written_config; missing != 0) {
    machine_.hazard(by, "tensix-uninitialised", "word {} of the thread's configuration was never written",
                    std::countr_zero(missing));
    return false;
  }
  for (uint32_t word = 0; word < config::words; ++word) {
    if ((word_rules[word].readers >> unit & 1) != 0 && !written_[word]) {
      machine_.hazard(by, "tensix-uninitialised", "{} reads configuration word {}, which was never written",
                      unit_names[unit], word);
      return false;
    }
  }
  complete_[unit] = true;
  if ((thread.landing_units >> unit & 1) != 0) {
    machine_.hazard(by, "tensix-config-too-soon",
                    "the previous instruction is still writing word {}; put a NOP between",
                    thread.landing_word);
    return false;
  }
  return true;
}

uint64_t ScalarUnit::setdmareg(const Instruction& instruction) {
  Thread& thread = machine_.threads[instruction.thread];
  const uint32_t half = isa::setdmareg::half.get(instruction.word);
  const isa::Bits written{16 * (half % 2), 16};
  uint32_t& gpr = thread.gprs[half / 2];
  gpr = (gpr & ~written.mask()) | written.put(isa::setdmareg::value.get(instruction.word));
  thread.unsettled_gprs |= word_bit(half / 2);
  thread.gprs_settle_cycle = instruction.cycle + timing::gpr_settle_cycles;
  return instruction.cycle + 1;
}

uint64_t ConfigurationUnit::wrcfg(const Instruction& instruction) {
  const Thread& thread = machine_.threads[instruction.thread];
  const uint32_t gpr = isa::wrcfg::gpr.get(instruction.word);
  if ((thread.unsettled_gprs & word_bit(gpr)) != 0 && instruction.cycle < thread.gprs_settle_cycle) {
    return machine_.hazard(instruction, "tensix-stale-gpr",
                           "SETDMAREG may not have reached GPR {}; STALLWAIT for the scalar unit first", gpr);
  }
  return write_word(instruction, isa::wrcfg::word.get(instruction.word), thread.gprs[gpr], 1);
}

uint64_t ConfigurationUnit::cfgshiftmask(const Instruction& instruction) {
  const uint32_t word = isa::cfgshiftmask::word.get(instruction.word);
  const uint32_t choice = isa::cfgshiftmask::scratch.get(instruction.word);
  if (instruction.word != isa::cfgshiftmask::add(word, choice) || word >= config::words) {
    return machine_.not_modelled(instruction, "only adding a whole scratch word to a configuration word");
  }
  const uint32_t scratch = config::scratch + (choice < config::scratch_words ? choice : instruction.thread);
  if (!written_[word] || !written_[scratch]) {
    return machine_.hazard(instruction, "tensix-uninitialised",
                           "configuration word {} or {} was never written", word, scratch);
  }
  return write_word(instruction, word, words_[word] + words_[scratch], timing::config_write_cycles);
}

uint64_t ConfigurationUnit::setc16(const Instruction& instruction) {
  const uint32_t word = isa::setc16::word.get(instruction.word);
  const uint32_t value = isa::setc16::value.get(instruction.word);
  const std::optional<uint32_t> modelled = thread_word_bits(word);
  if (!modelled || (value & ~*modelled) != 0) {
    return machine_.not_modelled(instruction, "the value {:#x} in word {} of the thread's configuration",
                                 value, word);
  }
  Thread& thread = machine_.threads[instruction.thread];
  const bool unpacking = machine_.has_waiting_unpack(instruction.thread, unpacker0) ||
                         thread.busy_until[unpacker0] > instruction.cycle;
  if (word == thread_config::src_a_set && value != thread.config[word] && unpacking) {
    return machine_.hazard(instruction, "tensix-config-in-use",
                           "SrcA's addressing changes while unpacker 0 is at work; STALLWAIT for it first");
  }
  thread.config[word] = value;
  thread.written_config |= word_bit(word);
  return instruction.cycle + 1;
}

uint64_t MiscellaneousUnit::set_counters(const Instruction& instruction) {
  namespace adc = isa::adc;
  const uint32_t word = instruction.word;
  const auto opcode = isa::opcode_of(word);
  for (uint32_t units = adc::units.get(word); units != 0; units &= units - 1) {
    auto& counters = machine_.threads[instruction.thread].counters[std::countr_zero(units)];
    if (opcode == isa::Opcode::setadc) {
      const auto which = static_cast<adc::Counter>(adc::counter.get(word));
      counters[which] = 0;
      step_counter(counters[which], which, adc::value.get(word));
    } else if (opcode == isa::Opcode::setadcxx) {
      counters[adc::input_x] = adc::first_datum.get(word);
      counters[adc::output_x] = adc::last_datum.get(word);
    } else {
      const uint32_t first = opcode == isa::Opcode::setadcxy ? adc::input_x : adc::input_z;
      for (uint32_t bit = 0; bit < adc::chosen.width; ++bit) {
        if ((word >> bit & 1) != 0) counters[first + bit % 2 + bit / 2 * adc::output_x] = 0;
      }
    }
  }
  return instruction.cycle + 1;
}

}  // namespace fttt::fake::tensix
