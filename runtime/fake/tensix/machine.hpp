// The coprocessor's state, and the entry points of its units.
//
// An instruction is handled twice. As soon as the cycles of all that it depends on are known, it is given its
// own, which may lie far ahead, and is checked for hazards; none of that needs any data. Its data moves when
// the clock has got there. So harts seldom have to wait for the model, and the arithmetic runs in batches.
#pragma once

#include <fmt/core.h>

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string_view>

#include "firmware/hw/tensix_config.hpp"
#include "firmware/hw/tile.hpp"
#include "runtime/fake/tensix/arithmetic.hpp"
#include "runtime/fake/tensix/backlog.hpp"
#include "runtime/fake/tensix/coprocessor.hpp"
#include "runtime/fake/tensix/timing.hpp"

namespace fttt::fake::tensix {

namespace isa = hw::tensix;
namespace config = hw::tensix::config;
namespace thread_config = hw::tensix::thread_config;

// The units that work on while their thread goes ahead. The first three have address counters.
enum Unit : uint8_t { unpacker0, unpacker1, packer, matrix_unit, unit_count };
inline constexpr std::string_view unit_names[unit_count] = {"unpacker 0", "unpacker 1", "the packer",
                                                            "the matrix unit"};

// An instruction at its thread's wait gate.
struct Instruction {
  uint32_t word = 0, pc = 0, thread = 0;
  uint64_t cycle = 0;  // The earliest at which it may pass.
};

struct RowCounter {
  uint32_t row = 0, mark = 0;
};

struct Thread {
  // A ring. Once an entry has passed the wait gate, its cycle says when.
  std::array<Pushed, 32> queue{};
  uint64_t pushed = 0, passed = 0;
  bool wants_room = false;

  std::array<uint32_t, isa::replay_slots> replay{};
  uint32_t played = 0;  // Of the REPLAY at the head of the queue.
  uint32_t record_slot = 0, to_record = 0;

  uint64_t gate_free_cycle = 0;
  uint32_t latched_wait = 0;  // A STALLWAIT, or 0.
  uint64_t latched_cycle = 0;
  uint32_t semaphore_wait = 0;  // A SEMWAIT whose condition has not been met yet, or 0.
  bool waits_for_ever = false;  // As for a mutex that nobody will release.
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

  Pushed& entry(uint64_t number) { return queue[number % queue.size()]; }
  const Pushed& entry(uint64_t number) const { return queue[number % queue.size()]; }
};

struct SrcBank {
  std::array<SrcRow, isa::src_rows> rows{};
  uint64_t nonzero_rows = ~uint64_t{0};  // Kept for SrcB only.
  // The unpacker may fill it from the first cycle, and the matrix unit read it from the second. At least one
  // is `never`.
  uint64_t free_cycle = 0, full_cycle = never;
};

struct Unpack {
  enum class Target : uint8_t { src, dst, zeros };

  Instruction instruction;
  Target target = Target::zeros;
  isa::Format format = isa::Format::bf16;
  bool hand_over = false;
  uint32_t exponents_address = 0, address = 0, bytes = 0;
  uint32_t first_row = 0, rows = 0;
  uint32_t bank = 0;
  uint64_t due_cycle = never;
};

// An unpacker and the Src that it fills.
struct Unpacker {
  std::array<SrcBank, 2> banks;
  uint32_t filling = 0, multiplying = 0;
  std::optional<Unpack> waiting;  // For a bank whose release is not yet known. Only thread 0 unpacks.
  Backlog<Unpack> backlog;
  uint64_t last_start_cycle = 0, free_cycle = 0;
};

struct Pack {
  uint64_t due_cycle = 0;
  uint32_t first_row = 0, rows = 0, address = 0;
  isa::Format format = isa::Format::fp32;
  bool relu = false;
};

// An MVMUL, or a ZEROACC of `cleared_blocks` blocks.
struct MatrixWork {
  uint64_t due_cycle = 0;
  uint8_t dst_block = 0, cleared_blocks = 0;
  uint8_t weight_bank = 0, weight_row = 0, activation_bank = 0, activation_row = 0, phase = 0;
};

struct Packer {
  Backlog<Pack> backlog;
  std::optional<uint32_t> next_address;  // Until a PACR says that it is the last.
  uint64_t last_start_cycle = 0, free_cycle = 0;
};

struct DstBlock {
  std::array<DstRow, isa::block_rows> rows{};
  // Rows that MVMUL did not write. Adding zero leaves the others alone, but may tidy these.
  uint8_t foreign_rows = 0xFF;
  bool cleared = false;
};

struct Semaphore {
  uint32_t value = 0, maximum = 0;
};

struct Machine {
  Machine(std::span<uint8_t> tile_l1, uint64_t seed, Timing chosen_timing);

  std::span<uint8_t> l1;
  const Arithmetic& arithmetic = fastest_arithmetic();
  std::minstd_rand random;
  Timing pace;
  uint64_t now = 0;
  std::optional<Fault> fault;
  bool fault_seen = false;  // By an advance().

  std::array<Thread, isa::thread_count> threads;
  std::array<uint64_t, unit_count> busy_until{};

  std::array<Semaphore, hw::tile::semaphore_count> semaphores{};
  std::optional<uint32_t> dead_column;

  std::array<uint32_t, config::words> config{};
  std::bitset<config::words> written_config;
  std::array<bool, unit_count> configured{};
  uint64_t config_free_cycle = 0;

  std::array<Unpacker, 2> unpackers;
  std::array<std::array<FaceCache, isa::src_rows / face_rows>, 2> face_caches;
  Packer packer;

  std::array<DstBlock, isa::dst_rows / isa::block_rows> dst;
  std::array<std::array<uint64_t, unit_count>, isa::dst_rows / isa::block_rows> dst_used_until{};
  Backlog<MatrixWork> matrix_backlog;
  uint64_t matrix_free_cycle = 0;
  uint64_t zeroacc_cycle = never;
  uint64_t load_start_cycle = 0, load_end_cycle = 0;  // The latest unbroken run of unpacks to Dst.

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
    return thread == 0 && unit <= unpacker1 && unpackers[unit].waiting;
  }

  // Records that `unit` uses a block of Dst in [from, until). False, with a hazard, if another has it then.
  bool use_dst(const Instruction& by, Unit unit, uint32_t block, uint64_t from, uint64_t until) {
    auto& used_until = dst_used_until[block];
    for (const Unit other : {unpacker0, Unit::packer, matrix_unit}) {
      if (other != unit && used_until[other] > from) {
        hazard(by, "tensix-dst-race", "{} still has Dst row {}; wait for its thread to finish",
               unit_names[other], block * isa::block_rows);
        return false;
      }
    }
    used_until[unit] = until;
    return true;
  }

  // Whether `unit` may read its configuration now; `thread_words` has a bit for each word of the thread's
  // own.
  bool may_read_config(const Instruction& by, Unit unit, uint64_t thread_words) {
    const Thread& thread = threads[by.thread];
    const bool plainly = configured[unit] && (thread_words & ~thread.written_config) == 0 &&
                         (thread.landing_units >> unit & 1) == 0;
    return plainly || check_config(by, unit, thread_words);
  }
  bool check_config(const Instruction& by, Unit unit, uint64_t thread_words);

  uint32_t erratic_delay_cycles();
};

constexpr uint64_t word_bit(uint32_t thread_word) { return uint64_t{1} << thread_word; }

// Each of these runs one instruction and returns the first cycle at which the next may pass the gate. It
// returns `never`, having changed nothing, if the instruction must wait for something yet unknown.
uint64_t run_setdmareg(Machine& machine, const Instruction& instruction);
uint64_t run_wrcfg(Machine& machine, const Instruction& instruction);
uint64_t run_cfgshiftmask(Machine& machine, const Instruction& instruction);
uint64_t run_setc16(Machine& machine, const Instruction& instruction);
uint64_t run_set_counters(Machine& machine, const Instruction& instruction);
uint64_t run_unpacr(Machine& machine, const Instruction& instruction);
uint64_t run_unpacr_nop(Machine& machine, const Instruction& instruction);
uint64_t run_mvmul(Machine& machine, const Instruction& instruction);
uint64_t run_setrwc(Machine& machine, const Instruction& instruction);
uint64_t run_zeroacc(Machine& machine, const Instruction& instruction);
uint64_t run_pacr(Machine& machine, const Instruction& instruction);
uint64_t run_seminit(Machine& machine, const Instruction& instruction);
uint64_t run_semwait(Machine& machine, const Instruction& instruction);

// Ends each SEMWAIT whose condition is now met; its thread goes on from `cycle`.
void end_semaphore_waits(Machine& machine, uint64_t cycle);

// Runs a thread's queue as far as it can go. False if nothing passed.
bool run_thread(Machine& machine, uint32_t index);
std::string_view mnemonic(uint32_t word);
// The instruction at the gate of a thread whose queue is not empty.
Instruction at_gate(const Machine& machine, uint32_t index);

// Gives cycles to the unpacker's waiting work, if its bank is known to come free.
void schedule_unpack(Machine& machine, Unit unit);

// These move the data of work that is due.
void complete(Machine& machine, Unit unit, const Unpack& work);
void complete(Machine& machine, const MatrixWork& work);
void complete(Machine& machine, const Pack& work);

// Checks the latest ZEROACC against the latest unpacks to Dst.
bool zeroacc_misses_loads(Machine& machine, const Instruction& by);

inline void step_counter(uint32_t& counter, isa::adc::Counter which, uint32_t by) {
  constexpr uint32_t masks[4] = {0x3'FFFF, 0x1FFF, 0xFF, 0xFF};  // ADCs.md: X, Y, Z and W.
  counter = (counter + by) & masks[which % 4];
}

}  // namespace fttt::fake::tensix
