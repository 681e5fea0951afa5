// What the units share: an instruction, and the registers that each thread has to itself.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "firmware/hw/tensix_config.hpp"
#include "runtime/fake/tensix/coprocessor.hpp"

namespace fttt::fake::tensix {

namespace isa = hw::tensix;
namespace config = hw::tensix::config;
namespace thread_config = hw::tensix::thread_config;

// The units that work on while their thread goes ahead. The first three have address counters.
enum Unit : uint8_t { unpacker0, unpacker1, packer, matrix_unit, vector_unit, unit_count };
inline constexpr std::string_view unit_names[unit_count] = {"unpacker 0", "unpacker 1", "the packer",
                                                            "the matrix unit", "the vector unit"};

// An instruction at its thread's wait gate. A unit's function of the same name runs it, and returns the first
// cycle at which the next may pass the gate. It returns `never` after a fault, and also, having changed
// nothing, if the instruction must wait for something yet unknown.
struct Instruction {
  uint32_t word = 0, pc = 0, thread = 0;
  uint64_t cycle = 0;  // The earliest at which it may pass.
};

struct RowCounter {
  uint32_t row = 0, mark = 0;

  void step(const thread_config::Stepping& fields, uint32_t mode) {
    const uint32_t rows = fields.step.get(mode), wrap = fields.step.get(~0U);
    if (fields.clear.get(mode) != 0) {
      row = mark = 0;
    } else if (fields.from_mark.get(mode) != 0) {
      row = mark = (mark + rows) & wrap;
    } else {
      row = (row + rows) & wrap;
    }
  }
};

constexpr uint64_t word_bit(uint32_t thread_word) { return uint64_t{1} << thread_word; }

struct Thread {
  uint64_t instructions = 0;  // That have passed the gate.
  std::array<uint64_t, unit_count> busy_until{};
  uint64_t done_cycle = 0;

  std::array<uint32_t, isa::gpr_count> gprs{};
  uint64_t unsettled_gprs = 0;  // A bit for each that was written since the last wait for the scalar unit.
  uint64_t gprs_settle_cycle = 0;
  // The word that the previous instruction is still writing, and a bit for each unit that the change affects.
  uint32_t landing_word = 0, landing_units = 0;

  std::array<uint16_t, 64> config{};
  uint64_t written_config = 0;

  std::array<std::array<uint32_t, 8>, 3> counters{};  // By unit, then by isa::adc::Counter.
  RowCounter src_a, src_b, dst;
  uint32_t phase = 0;

  // The words of `config` that an instruction with this address mode reads.
  static constexpr uint64_t address_mode_words(uint32_t mode) {
    return (word_bit(thread_config::math_src_mode) | word_bit(thread_config::math_dst_mode) |
            word_bit(thread_config::math_bias_mode))
           << mode;
  }

  // Dst.md: of the ten bits of a 32-bit row's number, the top two both mean the upper half.
  uint32_t dst_row(uint32_t offset) const {
    const uint32_t row = dst.row + offset + config[thread_config::math_dst_offset];
    return (row & 0x1FF) | (row & 0x200) >> 1;
  }

  void step_rows(uint32_t mode) {
    src_a.step(thread_config::src_a, config[thread_config::math_src_mode + mode]);
    src_b.step(thread_config::src_b, config[thread_config::math_src_mode + mode]);
    dst.step(thread_config::dst, config[thread_config::math_dst_mode + mode]);
  }
};

inline void step_counter(uint32_t& counter, isa::adc::Counter which, uint32_t by) {
  constexpr uint32_t masks[4] = {0x3'FFFF, 0x1FFF, 0xFF, 0xFF};  // ADCs.md: X, Y, Z and W.
  counter = (counter + by) & masks[which % 4];
}

}  // namespace fttt::fake::tensix
