#include "runtime/fake/tensix/frontend.hpp"

#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

using Run = uint64_t (*)(Machine&, const Instruction&);

template <auto unit, auto function>
uint64_t run_on(Machine& machine, const Instruction& instruction) {
  return (machine.*unit.*function)(instruction);
}

template <auto function>
uint64_t run_on_unpacker(Machine& machine, const Instruction& instruction) {
  return (machine.unpackers[isa::unpacr::unpacker.get(instruction.word)].*function)(instruction);
}

uint64_t run_nop(Machine& /*machine*/, const Instruction& instruction) { return instruction.cycle + 1; }

uint64_t run_stallwait(Machine& machine, const Instruction& instruction) {
  return machine.frontends[instruction.thread].stallwait(instruction);
}

// A row of the table of instructions, with the function that runs it.
struct Operation {
  Run run = nullptr;
  uint32_t modelled_bits = 0;
  uint16_t blocked_by = 0;  // The bits of a STALLWAIT's block mask that hold it back.
  bool writes_config = false;
};

constexpr std::array<Operation, 256> operations = [] {
  using enum isa::Opcode;
  std::array<Operation, 256> table{};
  for (uint32_t code = 0; code < table.size(); ++code) {
    const isa::Decoded row = isa::decode(isa::opcode.put(code));
    table[code].modelled_bits = isa::opcode.mask() | row.operand_bits;
    table[code].blocked_by = static_cast<uint16_t>(row.kind);
    if (row.kind == isa::Kind::vector) table[code].run = run_on<&Machine::vector, &VectorUnit::issue>;
    if (row.kind == isa::Kind::counters)
      table[code].run = run_on<&Machine::miscellaneous, &MiscellaneousUnit::set_counters>;
  }
  const auto of = [&](isa::Opcode code) -> Operation& { return table[static_cast<uint32_t>(code)]; };
  of(nop).run = run_nop;
  of(zeroacc).run = run_on<&Machine::matrix, &MatrixUnit::zeroacc>;
  of(mvmul).run = run_on<&Machine::matrix, &MatrixUnit::mvmul>;
  of(setrwc).run = run_on<&Machine::matrix, &MatrixUnit::setrwc>;
  of(pacr).run = run_on<&Machine::packer, &Packer::pacr>;
  of(unpacr).run = run_on_unpacker<&Unpacker::unpacr>;
  of(unpacr_nop).run = run_on_unpacker<&Unpacker::unpacr_nop>;
  of(setdmareg).run = run_on<&Machine::scalar, &ScalarUnit::setdmareg>;
  of(stallwait).run = run_stallwait;
  of(seminit).run = run_on<&Machine::sync, &SyncUnit::seminit>;
  of(semwait).run = run_on<&Machine::sync, &SyncUnit::semwait>;
  of(wrcfg).run = run_on<&Machine::config, &ConfigurationUnit::wrcfg>;
  of(setc16).run = run_on<&Machine::config, &ConfigurationUnit::setc16>;
  of(cfgshiftmask).run = run_on<&Machine::config, &ConfigurationUnit::cfgshiftmask>;
  of(wrcfg).writes_config = of(cfgshiftmask).writes_config = true;
  return table;
}();

const Operation& operation_of(uint32_t word) { return operations[isa::opcode.get(word)]; }

bool is_replay(uint32_t word) { return isa::opcode_of(word) == isa::Opcode::replay; }

constexpr uint32_t wait_condition[unit_count] = {isa::stallwait::unpacker0, isa::stallwait::unpacker1,
                                                 isa::stallwait::packer, isa::stallwait::matrix,
                                                 isa::stallwait::vector};
constexpr uint32_t modelled_conditions = [] {
  uint32_t conditions = isa::stallwait::scalar;
  for (const uint32_t condition : wait_condition) conditions |= condition;
  return conditions;
}();

}  // namespace

void Frontend::fill_with_garbage() {
  for (uint32_t& word : replay_) word = machine_.garbage();
}

bool Frontend::push(const Pushed& instruction) {
  wants_room_ = room_cycle() > std::max(instruction.cycle, machine_.now);
  if (wants_room_) return false;
  Pushed& queued = entry(pushed_++) = instruction;
  // Nothing promises how soon a queued instruction starts. Holding up a busy thread as often would be slow.
  if (machine_.pace == Timing::erratic && (gate_free_cycle_ <= instruction.cycle || pushed_ % 8 == 0))
    queued.cycle += machine_.erratic_delay_cycles();
  return true;
}

uint64_t Frontend::room_cycle() const {
  if (pushed_ < timing::queue_instructions) return 0;
  const uint64_t oldest = pushed_ - timing::queue_instructions;
  return oldest < passed_ ? entry(oldest).cycle : never;
}

uint64_t Frontend::finish_cycle() const {
  const bool unknown = queued() != 0 || machine_.has_waiting_unpack(index_, unpacker0) ||
                       machine_.has_waiting_unpack(index_, unpacker1);
  return unknown ? never : machine_.threads[index_].done_cycle;
}

void Frontend::reset_hart() {
  wants_room_ = false;
  if (machine_.pace == Timing::erratic && queued() != 0) pushed_ -= machine_.random() % queued();
}

uint64_t Frontend::stallwait(const Instruction& instruction) {
  const uint32_t conditions = isa::stallwait::busy.get(instruction.word);
  if (conditions == 0 || isa::stallwait::blocked.get(instruction.word) == 0) {
    return machine_.not_modelled(instruction, "an empty mask stands for a default");
  }
  if ((conditions & ~modelled_conditions) != 0) {
    return machine_.not_modelled(instruction, "the conditions {:#x}", conditions & ~modelled_conditions);
  }
  latched_wait_ = instruction.word;
  latched_cycle_ = instruction.cycle + 1;
  return instruction.cycle + 1;
}

void Frontend::end_semaphore_wait(uint64_t cycle) {
  semaphore_wait_ = 0;
  gate_free_cycle_ = std::max(gate_free_cycle_, cycle + timing::wait_release_cycles);
}

// When the latched STALLWAIT lets go; `never` while that is unknown.
uint64_t Frontend::release_cycle() const {
  const Thread& thread = machine_.threads[index_];
  uint64_t met = latched_cycle_;
  for (uint32_t unit = 0; unit < unit_count; ++unit) {
    if ((latched_wait_ & wait_condition[unit]) == 0) continue;
    if (machine_.has_waiting_unpack(index_, unit)) return never;
    met = std::max(met, thread.busy_until[unit]);
  }
  return met + timing::wait_release_cycles;
}

// Delays the instruction for the latched wait. False if it is not yet known for how long.
bool Frontend::pass_latched_wait(uint32_t blocked_by, Instruction& instruction) {
  Thread& thread = machine_.threads[instruction.thread];
  const uint64_t released = release_cycle();
  const bool blocked = (blocked_by & isa::stallwait::blocked.get(latched_wait_)) != 0;
  if (released == never) return !blocked;
  if (!blocked && released > instruction.cycle) return true;
  if ((latched_wait_ & isa::stallwait::scalar) != 0) thread.unsettled_gprs = 0;
  latched_wait_ = 0;
  instruction.cycle = std::max(instruction.cycle, released);
  gate_free_cycle_ = instruction.cycle;
  return true;
}

[[gnu::always_inline]] inline bool Frontend::pass_gate(Thread& thread, Instruction instruction) {
  const Operation& operation = operation_of(instruction.word);
  if (operation.run == nullptr || (instruction.word & ~operation.modelled_bits) != 0) {
    machine_.not_modelled(instruction, "the opcode, or one of the bits {:#x}",
                          instruction.word & ~operation.modelled_bits & ~isa::opcode.mask());
    return false;
  }
  if (waits_for_ever_) return false;
  if ((operation.blocked_by & isa::stallwait::blocked.get(semaphore_wait_)) != 0) return false;
  if (latched_wait_ != 0 && !pass_latched_wait(operation.blocked_by, instruction)) return false;

  const uint64_t next_cycle = operation.run(machine_, instruction);
  if (next_cycle == never) return false;
  if (!operation.writes_config) thread.landing_units = 0;
  ++thread.instructions;
  gate_free_cycle_ = next_cycle;
  return true;
}

Instruction Frontend::head_as(uint32_t word) const {
  const Pushed& head = entry(passed_);
  return {word, head.pc, index_, std::max(gate_free_cycle_, head.cycle + timing::frontend_cycles)};
}

uint32_t Frontend::next_played(uint32_t replay) const {
  return replay_[(isa::replay::first.get(replay) + played_) % isa::replay_slots];
}

// Deals with the whole entry at the head of the queue, or as much as can pass.
bool Frontend::run_head(Thread& thread) {
  const Pushed& head = entry(passed_);
  const Instruction instruction = head_as(head.word);
  if (to_record_ != 0) {
    if (head.fused) {
      machine_.hazard(instruction, "tensix-fused-recording",
                      "recorded as part of a fused run; push it with a store, or turn fusion off");
      return false;
    }
    replay_[record_slot_++ % isa::replay_slots] = head.word;
    --to_record_;
    gate_free_cycle_ = instruction.cycle + 1;
    return true;
  }
  if (!is_replay(head.word)) return pass_gate(thread, instruction);

  const uint32_t count = isa::replay::count.get(head.word);
  if (count == 0 || count > isa::replay_slots || (head.word & ~operation_of(head.word).modelled_bits) != 0) {
    machine_.not_modelled(instruction, "only plain recording and playing of 1 to 32 instructions");
    return false;
  }
  if (isa::replay::load.get(head.word) != 0) {
    record_slot_ = isa::replay::first.get(head.word);
    to_record_ = count;
    gate_free_cycle_ = instruction.cycle + 1;
    return true;
  }
  for (; played_ < count; ++played_) {
    if (!pass_gate(thread, head_as(next_played(head.word)))) return false;
  }
  played_ = 0;
  return true;
}

bool Frontend::run() {
  Thread& thread = machine_.threads[index_];
  const uint64_t before = gate_free_cycle_;
  while (passed_ != pushed_ && !machine_.fault && run_head(thread)) {
    entry(passed_++).cycle = gate_free_cycle_;
    thread.done_cycle = std::max(thread.done_cycle, gate_free_cycle_);
  }
  return gate_free_cycle_ != before;
}

Instruction Frontend::at_gate() const {
  const uint32_t word = entry(passed_).word;
  return head_as(is_replay(word) ? next_played(word) : word);
}

}  // namespace fttt::fake::tensix
