// Source: tt-isa-documentation, VectorUnit.md, SFPMAD.md and SFPCONFIG.md. A variant that ttsim refuses is
// not modelled here either, so that whatever runs on the fake can be checked there.
#include "runtime/fake/tensix/vector_unit.hpp"

#include <algorithm>
#include <bit>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

// What the issue logic must know of an instruction.
struct VectorUse {
  enum Pace : uint8_t { plain, multiplies, shuffles };

  bool modelled = false;
  // A bit for each register that it reads. The hardware stalls only for those that it sees.
  uint32_t seen = 0, unseen = 0;
  Pace pace = plain;
};

bool moves_dst(uint32_t word) {
  return isa::opcode_of(word) == isa::Opcode::sfpload || isa::opcode_of(word) == isa::Opcode::sfpstore;
}

uint32_t register_d(uint32_t word) {
  return (moves_dst(word) || isa::opcode_of(word) == isa::Opcode::sfploadi ? sfpu::moved : sfpu::d).get(word);
}

VectorUse use_of(uint32_t word) {
  using enum isa::Opcode;
  const uint32_t mod = sfpu::mod.get(word), format = sfpu::format.get(word),
                 immediate = sfpu::imm12.get(word);
  const uint32_t a = 1U << sfpu::a.get(word), b = 1U << sfpu::b.get(word), c = 1U << sfpu::c.get(word);
  const uint32_t target = register_d(word), d = 1U << target;
  const auto among = [](uint32_t value, auto... choices) {
    return ((value == static_cast<uint32_t>(choices)) || ...);
  };
  const bool general = target < sfpu::general_registers;
  const bool by_immediate = (mod & 1) != 0;

  switch (isa::opcode_of(word)) {
    case sfpload:
      return {general && among(format, sfpu::as_fp32, sfpu::as_bits)};
    case sfpstore:
      return {among(format, sfpu::as_fp32, sfpu::as_bits), d};
    case sfploadi:
      if (among(format, sfpu::high_half, sfpu::low_half)) return {general, d};
      return {general &&
              among(format, sfpu::from_bf16, sfpu::from_fp16, sfpu::from_unsigned, sfpu::from_signed)};
    case sfpmad:
      return {general && mod <= 3, a | b | c, 0, VectorUse::multiplies};
    case sfpadd:
      return {general && mod <= 3 && among(1U << sfpu::one, a, b), a | b | c, 0, VectorUse::multiplies};
    case sfpmul:
    case sfpmul24:
      return {general && mod <= 1 && c == 1U << sfpu::zero, a | b, 0, VectorUse::multiplies};
    case sfpmuli:
    case sfpaddi:
      return {general && mod == 0, d, 0, VectorUse::multiplies};
    case sfparecip:
    case sfpnot:
      return {general && mod == 0, c};
    case sfpdivp2:
      return {general && mod <= 1 && (immediate < 0x80 || immediate >= 0xF80), c};
    case sfpexexp:
    case sfpexman:
    case sfpabs:
      return {general && mod <= 1, c};
    case sfpsetexp:
      return {general && mod <= 2 && immediate <= (by_immediate ? 0xFF : 0), by_immediate ? c : c | d};
    case sfpsetsgn:
      return {general && mod <= 1 && immediate <= mod, by_immediate ? c : c | d};
    case sfpcast:
      return {general && among(mod, 0, 3), c};
    case sfpiadd:
      return {general && among(mod, 0, 1, 2, 4, 5, 6, 8, 9, 10), c, by_immediate ? 0 : d};
    case sfpshft:
      if ((mod & sfpu::shift_c) != 0) return {general && among(mod, 5, 7), c};
      return {general && mod <= 3 && (by_immediate || immediate == 0), by_immediate ? 0 : c, d};
    case sfpand:
    case sfpor:
      return {general && (mod == 1 || (mod == 0 && immediate == 0)), c | d, mod == 1 ? b : 0};
    case sfpxor:
      return {general, c | d};
    case sfplz:
      return {general && among(mod, 0, 4), c};
    case sfpmov:
      return {general && mod <= 2, c};
    case sfpconfig:
      if (word == sfpu::clear_lane_config) return {true};
      return {target >= sfpu::first_constant && target <= sfpu::last_constant &&
                  word == sfpu::set_constant(target),
              0, 1};
    case sfpswap:
      if (mod == sfpu::swap_always) return {true, c | d, 0, VectorUse::shuffles};
      return {mod == sfpu::swap_to_sort, 0, c | d, VectorUse::shuffles};
    case sfpshft2:
      return {general && among(mod, sfpu::rotate_row, sfpu::shift_row), 0, c, VectorUse::shuffles};
    case sfptransp:
      return {target == 0, (1U << sfpu::general_registers) - 1};
    case sfple:
    case sfpgt:
      return {general && among(mod, sfpu::compare_to_lanes, sfpu::compare_to_d), c | d};
    case sfpsetcc:
      return {target == 0 && among(mod, 0, 2, 4, 6), c};
    case sfpencc:
      return {word == sfpu::enable_all_lanes};
    case sfpnop:
      return {true};
    default:
      return {};
  }
}

}  // namespace

// The lane enables and the lane configuration are whatever other software left.
bool VectorUnit::is_set_up(const Instruction& instruction) {
  lanes_enabled_ |= instruction.word == sfpu::enable_all_lanes;
  lanes_configured_ |= lanes_enabled_ && instruction.word == sfpu::clear_lane_config;
  if (lanes_configured_ || instruction.word == sfpu::enable_all_lanes || instruction.word == sfpu::nop)
    return true;
  machine_.hazard(instruction, "tensix-uninitialised",
                  "the vector unit's lanes are not set up; begin with SFPENCC ({:#x}) and SFPCONFIG ({:#x})",
                  sfpu::enable_all_lanes, sfpu::clear_lane_config);
  return false;
}

bool VectorUnit::claim_dst(VectorWork& work) {
  const Instruction& by = work.instruction;
  const uint32_t mode = sfpu::address_mode.get(by.word);
  const uint64_t thread_words = word_bit(thread_config::config_bank) |
                                word_bit(thread_config::math_dst_offset) | Thread::address_mode_words(mode);
  if (!machine_.may_read_config(by, vector_unit, thread_words)) return false;
  Thread& thread = machine_.threads[by.thread];
  work.address = thread.dst_row(sfpu::address.get(by.word));
  if ((work.address | sfpu::address.get(by.word)) % 2 != 0) {
    machine_.not_modelled(by, "an odd Dst address");
    return false;
  }
  if (!machine_.dst.vector_may_follow_matrix(by, work.address)) return false;
  const uint64_t earliest = by.cycle;
  work.due_cycle = work.instruction.cycle =
      std::max(earliest, machine_.dst.matrix_hold_end_cycle(work.address));
  work.cleared_rows = machine_.dst.cleared_rows_at(work.address);
  thread.step_rows(mode);
  return isa::opcode_of(by.word) == isa::Opcode::sfpload
             ? machine_.dst.claim_for_sfpload(by, work.address)
             : machine_.dst.claim_for_sfpstore(by, work.address, earliest);
}

uint64_t VectorUnit::issue(const Instruction& instruction) {
  const uint32_t word = instruction.word, target = register_d(word);
  if (target >= sfpu::first_template && isa::opcode_of(word) != isa::Opcode::sfpconfig) {
    return machine_.hazard(instruction, "tensix-macro-template",
                           "with {} as its D it does not run, but writes a template of SFPLOADMACRO", target);
  }
  const VectorUse use = use_of(word);
  if (!use.modelled) return machine_.not_modelled(instruction, "this variant, or these operands");
  if (!is_set_up(instruction)) return never;

  uint64_t cycle = std::max(instruction.cycle, free_cycle_);
  if (word != sfpu::nop) cycle = std::max(cycle, shuffle_end_cycle_);
  const uint64_t number = machine_.threads[instruction.thread].instructions;
  if ((use.seen & late_.register_bit) != 0) {
    cycle = std::max(cycle, late_.ready_cycle);
  } else if ((use.unseen & late_.register_bit) != 0) {
    // A pause of the hart is no protection: the two can still meet in the queue.
    const bool adjacent = instruction.thread == late_.thread && number == late_.next_instruction;
    if (adjacent || cycle < late_.ready_cycle) {
      return machine_.hazard(
          instruction, "tensix-result-too-soon",
          "it does not wait for the multiply or add before it to write register {}; put an SFPNOP between",
          std::countr_zero(late_.register_bit));
    }
  }

  VectorWork work{cycle, {word, instruction.pc, instruction.thread, cycle}};
  if (moves_dst(word) && !claim_dst(work)) return never;
  cycle = work.due_cycle;
  if (word != sfpu::nop) backlog_.add() = work;

  free_cycle_ = cycle + timing::vector_issue_cycles;
  uint64_t end_cycle = free_cycle_;
  if (use.pace == VectorUse::multiplies) {
    end_cycle = cycle + timing::vector_multiply_cycles;
    late_ = {1U << target, instruction.thread, number + 1, end_cycle};
  } else if (use.pace == VectorUse::shuffles) {
    end_cycle = shuffle_end_cycle_ = cycle + timing::vector_shuffle_cycles;
  } else if (isa::opcode_of(word) == isa::Opcode::sfpstore) {
    end_cycle = cycle + timing::vector_store_cycles;
  }
  machine_.occupy(vector_unit, instruction.thread, end_cycle);
  return cycle + 1;
}

void VectorUnit::complete_next() {
  const VectorWork& work = backlog_.take();
  const Instruction& by = work.instruction;
  const uint32_t lanes = registers_.enabled_lanes();
  switch (isa::opcode_of(by.word)) {
    case isa::Opcode::sfpload:
      return registers_.write(sfpu::moved.get(by.word), machine_.dst.load_vector(by, work.address, lanes));
    case isa::Opcode::sfpstore: {
      Lanes values = registers_[sfpu::moved.get(by.word)];
      if (sfpu::format.get(by.word) == sfpu::as_fp32) {
        for (uint32_t& bits : values) bits = fp32::exponent.get(bits) == 0 ? bits & fp32::sign : bits;
      }
      return machine_.dst.store_vector(by, work.address, lanes, values, work.cleared_rows);
    }
    case isa::Opcode::sfpconfig: {
      const Lanes& source = registers_[0];
      const bool uniform = std::count(source.begin(), source.end(), source[0]) == sfpu::lanes;
      if (lanes != all_lanes || (by.word != sfpu::clear_lane_config && !uniform)) {
        machine_.not_modelled(by, "disabled lanes, or a constant that differs between lanes");
        return;
      }
      [[fallthrough]];
    }
    default:
      return registers_.execute(by.word);
  }
}

}  // namespace fttt::fake::tensix
