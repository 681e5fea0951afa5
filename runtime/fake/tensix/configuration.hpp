// The configuration, scalar and miscellaneous units: all that sets up the others.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>

#include "runtime/fake/tensix/thread.hpp"

namespace fttt::fake::tensix {

class ConfigurationUnit {
 public:
  explicit ConfigurationUnit(Machine& machine) : machine_{machine} {}

  uint64_t wrcfg(const Instruction& instruction);
  uint64_t cfgshiftmask(const Instruction& instruction);
  uint64_t setc16(const Instruction& instruction);

  uint32_t operator[](uint32_t word) const { return words_[word]; }

  // Whether check() has found all the shared words that `unit` reads to be written.
  bool is_complete_for(Unit unit) const { return complete_[unit]; }
  // The slow part of Machine::may_read_config().
  bool check(const Instruction& by, Unit unit, uint64_t thread_words);

 private:
  uint64_t write_word(const Instruction& instruction, uint32_t word, uint32_t value, uint32_t unit_cycles);

  Machine& machine_;
  std::array<uint32_t, config::words> words_{};
  std::bitset<config::words> written_;
  std::array<bool, unit_count> complete_{};
  uint64_t free_cycle_ = 0;
};

// It writes each thread's general-purpose registers (GPRs).
class ScalarUnit {
 public:
  explicit ScalarUnit(Machine& machine) : machine_{machine} {}

  uint64_t setdmareg(const Instruction& instruction);

 private:
  Machine& machine_;
};

// It writes each thread's address counters.
class MiscellaneousUnit {
 public:
  explicit MiscellaneousUnit(Machine& machine) : machine_{machine} {}

  // SETADC, SETADCXX, SETADCXY or SETADCZW.
  uint64_t set_counters(const Instruction& instruction);

 private:
  Machine& machine_;
};

}  // namespace fttt::fake::tensix
