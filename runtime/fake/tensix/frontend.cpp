// A thread's queue, replay expander and wait gate.
#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

uint64_t run_nop(Machine& /*machine*/, const Instruction& instruction) { return instruction.cycle + 1; }

uint64_t run_stallwait(Machine& machine, const Instruction& instruction) {
  if (isa::stallwait::busy.get(instruction.word) == 0 || isa::stallwait::blocked.get(instruction.word) == 0) {
    return machine.not_modelled(instruction, "an empty mask stands for a default");
  }
  Thread& thread = machine.threads[instruction.thread];
  thread.latched_wait = instruction.word;
  thread.latched_cycle = instruction.cycle + 1;
  return instruction.cycle + 1;
}

struct Operation {
  std::string_view name = "unknown instruction";
  uint64_t (*run)(Machine&, const Instruction&) = nullptr;
  uint32_t modelled_bits = 0;
  uint32_t blocked_by = 0;  // The bits of a STALLWAIT's block mask that hold it back.
};

template <class... Fields>
constexpr uint32_t bits_of(Fields... fields) {
  return (fields.mask() | ...);
}

constexpr std::array<Operation, 256> operations = [] {
  using namespace isa;
  constexpr uint32_t dma = stallwait::block_dma, matrix = stallwait::block_matrix;
  constexpr uint32_t configuration = stallwait::block_config, unpack = dma | stallwait::block_unpackers;
  constexpr uint32_t units_waited_for =
      stallwait::scalar | stallwait::unpacker0 | stallwait::unpacker1 | stallwait::packer | stallwait::matrix;
  std::array<Operation, 256> table{};
  const auto add = [&](Opcode code, Operation operation) {
    operation.modelled_bits |= opcode.mask();
    table[static_cast<uint32_t>(code)] = operation;
  };
  add(Opcode::nop, {"NOP", run_nop, 0, 0});
  add(Opcode::replay, {"REPLAY", nullptr, bits_of(replay::load, replay::count, replay::first), 0});
  add(Opcode::zeroacc,
      {"ZEROACC", run_zeroacc, bits_of(zeroacc::which, zeroacc::dst_32_bit, zeroacc::mode), matrix});
  add(Opcode::mvmul, {"MVMUL", run_mvmul, bits_of(mvmul::dst_row, mvmul::address_mode, release), matrix});
  add(Opcode::setrwc, {"SETRWC", run_setrwc, setrwc::zero_all | release.mask(), matrix});
  add(Opcode::pacr,
      {"PACR", run_pacr, bits_of(pacr::last, pacr::rows, pacr::address_mode), dma | stallwait::block_packer});
  add(Opcode::unpacr,
      {"UNPACR", run_unpacr,
       unpacr::encode(1) | bits_of(unpacr::hand_over, unpacr::input_z_step, unpacr::input_y_step,
                                   unpacr::output_z_step, unpacr::output_y_step),
       unpack});
  add(Opcode::unpacr_nop,
      {"UNPACR_NOP", run_unpacr_nop, unpacr::zero_bank(1) | unpacr::hand_over_zeros.mask(), unpack});
  add(Opcode::setdmareg, {"SETDMAREG", run_setdmareg, bits_of(setdmareg::half, setdmareg::value),
                          dma | stallwait::block_scalar});
  add(Opcode::setadc, {"SETADC", run_set_counters, bits_of(adc::units, adc::counter, adc::value), dma});
  add(Opcode::setadcxy, {"SETADCXY", run_set_counters, bits_of(adc::units, adc::chosen), dma});
  add(Opcode::setadczw, {"SETADCZW", run_set_counters, bits_of(adc::units, adc::chosen), dma});
  add(Opcode::setadcxx,
      {"SETADCXX", run_set_counters, bits_of(adc::units, adc::first_datum, adc::last_datum), dma});
  add(Opcode::stallwait, {"STALLWAIT", run_stallwait, units_waited_for | stallwait::blocked.mask(), ~0U});
  add(Opcode::seminit,
      {"SEMINIT", run_seminit, bits_of(semaphore::chosen, semaphore::value, semaphore::maximum),
       stallwait::block_sync});
  add(Opcode::semwait,
      {"SEMWAIT", run_semwait,
       bits_of(semaphore::chosen, semaphore::while_zero, semaphore::while_full, stallwait::blocked), ~0U});
  add(Opcode::wrcfg, {"WRCFG", run_wrcfg, bits_of(wrcfg::word, wrcfg::gpr), configuration});
  add(Opcode::setc16, {"SETC16", run_setc16, bits_of(setc16::word, setc16::value), configuration});
  add(Opcode::cfgshiftmask,
      {"CFGSHIFTMASK", run_cfgshiftmask,
       cfgshiftmask::add_whole_word | bits_of(cfgshiftmask::word, cfgshiftmask::scratch), configuration});
  return table;
}();

const Operation& operation_of(uint32_t word) { return operations[isa::opcode.get(word)]; }

// When the latched STALLWAIT lets go; `never` while that is unknown.
uint64_t release_cycle(const Machine& machine, uint32_t index) {
  const Thread& thread = machine.threads[index];
  constexpr uint32_t condition[unit_count] = {isa::stallwait::unpacker0, isa::stallwait::unpacker1,
                                              isa::stallwait::packer, isa::stallwait::matrix};
  uint64_t met = thread.latched_cycle;
  for (uint32_t unit = 0; unit < unit_count; ++unit) {
    if ((thread.latched_wait & condition[unit]) == 0) continue;
    if (machine.has_waiting_unpack(index, unit)) return never;
    met = std::max(met, thread.busy_until[unit]);
  }
  return met + timing::wait_release_cycles;
}

// Delays the instruction for the latched wait. False if it is not yet known for how long.
bool pass_latched_wait(Machine& machine, const Operation& operation, Instruction& instruction) {
  Thread& thread = machine.threads[instruction.thread];
  const uint64_t released = release_cycle(machine, instruction.thread);
  const bool blocked = (operation.blocked_by & isa::stallwait::blocked.get(thread.latched_wait)) != 0;
  if (released == never) return !blocked;
  if (!blocked && released > instruction.cycle) return true;
  if ((thread.latched_wait & isa::stallwait::scalar) != 0) thread.unsettled_gprs = 0;
  thread.latched_wait = 0;
  instruction.cycle = std::max(instruction.cycle, released);
  thread.gate_free_cycle = instruction.cycle;
  return true;
}

[[gnu::always_inline]] inline bool pass_gate(Machine& machine, Thread& thread, Instruction instruction) {
  const Operation& operation = operation_of(instruction.word);
  if (operation.run == nullptr || (instruction.word & ~operation.modelled_bits) != 0) {
    machine.not_modelled(instruction, "the opcode, or one of the bits {:#x}",
                         instruction.word & ~operation.modelled_bits & ~isa::opcode.mask());
    return false;
  }
  if (thread.waits_for_ever) return false;
  if ((operation.blocked_by & isa::stallwait::blocked.get(thread.semaphore_wait)) != 0) return false;
  if (thread.latched_wait != 0 && !pass_latched_wait(machine, operation, instruction)) return false;

  const uint64_t next_cycle = operation.run(machine, instruction);
  if (next_cycle == never) return false;
  if (operation.run != run_wrcfg && operation.run != run_cfgshiftmask) thread.landing_units = 0;
  thread.gate_free_cycle = next_cycle;
  return true;
}

bool is_replay(uint32_t word) { return (word & isa::opcode.mask()) == isa::bare(isa::Opcode::replay); }

Instruction head_of(const Thread& thread, uint32_t index, uint32_t word) {
  const Pushed& head = thread.entry(thread.passed);
  return {word, head.pc, index, std::max(thread.gate_free_cycle, head.cycle + timing::frontend_cycles)};
}

uint32_t next_played(const Thread& thread, uint32_t replay) {
  return thread.replay[(isa::replay::first.get(replay) + thread.played) % isa::replay_slots];
}

// Deals with the whole entry at the head of the queue, or as much as can pass.
bool run_head(Machine& machine, Thread& thread, uint32_t index) {
  const Pushed& head = thread.entry(thread.passed);
  const Instruction instruction = head_of(thread, index, head.word);
  if (thread.to_record != 0) {
    if (head.fused) {
      machine.hazard(instruction, "tensix-fused-recording",
                     "recorded as part of a fused run; push it with a store, or turn fusion off");
      return false;
    }
    thread.replay[thread.record_slot++ % isa::replay_slots] = head.word;
    --thread.to_record;
    thread.gate_free_cycle = instruction.cycle + 1;
    return true;
  }
  if (!is_replay(head.word)) return pass_gate(machine, thread, instruction);

  const uint32_t count = isa::replay::count.get(head.word);
  if (count == 0 || count > isa::replay_slots || (head.word & ~operation_of(head.word).modelled_bits) != 0) {
    machine.not_modelled(instruction, "only plain recording and playing of 1 to 32 instructions");
    return false;
  }
  if (isa::replay::load.get(head.word) != 0) {
    thread.record_slot = isa::replay::first.get(head.word);
    thread.to_record = count;
    thread.gate_free_cycle = instruction.cycle + 1;
    return true;
  }
  for (; thread.played < count; ++thread.played) {
    if (!pass_gate(machine, thread, head_of(thread, index, next_played(thread, head.word)))) return false;
  }
  thread.played = 0;
  return true;
}

}  // namespace

bool run_thread(Machine& machine, uint32_t index) {
  Thread& thread = machine.threads[index];
  const uint64_t before = thread.gate_free_cycle;
  while (thread.passed != thread.pushed && !machine.fault && run_head(machine, thread, index)) {
    thread.entry(thread.passed++).cycle = thread.gate_free_cycle;
    thread.done_cycle = std::max(thread.done_cycle, thread.gate_free_cycle);
  }
  return thread.gate_free_cycle != before;
}

std::string_view mnemonic(uint32_t word) { return operation_of(word).name; }

Instruction at_gate(const Machine& machine, uint32_t index) {
  const Thread& thread = machine.threads[index];
  const uint32_t word = thread.entry(thread.passed).word;
  return head_of(thread, index, is_replay(word) ? next_played(thread, word) : word);
}

}  // namespace fttt::fake::tensix
