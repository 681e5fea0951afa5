// The coprocessor: its units, and the registers that they share.
//
// An instruction is handled twice. First it is scheduled, as soon as everything that it depends on has been:
// it gets the cycle at which it will run, which may lie far ahead, and is checked for hazards. That needs no
// data. Then its data moves, when the clock reaches that cycle. So harts seldom have to wait for the model,
// and the arithmetic runs in batches.
#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string_view>

#include "runtime/fake/l1_traffic.hpp"
#include "runtime/fake/tensix/arithmetic.hpp"
#include "runtime/fake/tensix/configuration.hpp"
#include "runtime/fake/tensix/coprocessor.hpp"
#include "runtime/fake/tensix/dst.hpp"
#include "runtime/fake/tensix/frontend.hpp"
#include "runtime/fake/tensix/matrix_unit.hpp"
#include "runtime/fake/tensix/packer.hpp"
#include "runtime/fake/tensix/src.hpp"
#include "runtime/fake/tensix/sync_unit.hpp"
#include "runtime/fake/tensix/thread.hpp"
#include "runtime/fake/tensix/timing.hpp"
#include "runtime/fake/tensix/unpacker.hpp"
#include "runtime/fake/tensix/vector_unit.hpp"

namespace fttt::fake::tensix {

struct Machine {
  Machine(std::span<uint8_t> tile_l1, uint64_t seed, Timing chosen_timing);
  Machine(const Machine&) = delete;  // Its units refer to it.

  std::span<uint8_t> l1;
  const L1Traffic* traffic = nullptr;
  const Arithmetic& arithmetic = fastest_arithmetic();
  std::minstd_rand random;
  Timing pace;
  uint64_t now = 0;
  std::optional<Fault> fault;
  bool fault_seen = false;  // By an advance().

  std::array<Thread, isa::thread_count> threads;
  std::array<uint64_t, unit_count> busy_until{};

  std::array<Frontend, isa::thread_count> frontends{{{*this, 0}, {*this, 1}, {*this, 2}}};
  SyncUnit sync{*this};
  ConfigurationUnit config{*this};
  ScalarUnit scalar{*this};
  MiscellaneousUnit miscellaneous{*this};
  std::array<Unpacker, 2> unpackers{{{*this, unpacker0}, {*this, unpacker1}}};
  Packer packer{*this};
  MatrixUnit matrix{*this};
  std::array<Src, 2> src;  // By unpacker.
  Dst dst{*this};
  VectorUnit vector;

  // These two stop the machine, and return `never` for an instruction to pass on.
  template <class... Args>
  uint64_t hazard(const Instruction& by, std::string_view name, fmt::format_string<Args...> text,
                  Args&&... args) {
    return stop(Fault::Kind::hazard, by, name, text, fmt::make_format_args(args...));
  }
  template <class... Args>
  uint64_t not_modelled(const Instruction& by, fmt::format_string<Args...> text, Args&&... args) {
    return stop(Fault::Kind::not_modelled, by, "tensix-not-modelled", text, fmt::make_format_args(args...));
  }
  [[gnu::cold]] uint64_t stop(Fault::Kind kind, const Instruction& by, std::string_view name,
                              fmt::string_view text, fmt::format_args args);

  void occupy(Unit unit, uint32_t thread, uint64_t until) {
    busy_until[unit] = std::max(busy_until[unit], until);
    threads[thread].busy_until[unit] = std::max(threads[thread].busy_until[unit], until);
    threads[thread].done_cycle = std::max(threads[thread].done_cycle, until);
  }

  bool has_waiting_unpack(uint32_t thread, uint32_t unit) const {
    return thread == 0 && unit <= unpacker1 && unpackers[unit].waiting();
  }

  // Whether `unit` may read its configuration now; `thread_words` has a bit for each word of the thread's
  // own.
  bool may_read_config(const Instruction& by, Unit unit, uint64_t thread_words) {
    const Thread& thread = threads[by.thread];
    const bool plainly = config.is_complete_for(unit) && (thread_words & ~thread.written_config) == 0 &&
                         (thread.landing_units >> unit & 1) == 0;
    return plainly || config.check(by, unit, thread_words);
  }

  uint32_t garbage() { return static_cast<uint32_t>(random() * 0x9E37'79B9); }
  uint32_t erratic_delay_cycles();
  double noc_share_of_l1() const { return traffic != nullptr ? traffic->busy_share() : 0; }
};

}  // namespace fttt::fake::tensix
