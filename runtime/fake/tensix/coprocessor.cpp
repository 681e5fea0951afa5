// The coprocessor's clock, and its state at power-up.
#include "runtime/fake/tensix/coprocessor.hpp"

#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

void run_threads(Machine& machine) {
  // Only a thread that ran can have freed another.
  for (uint32_t index = 0, stuck = 0; stuck < isa::thread_count; index = (index + 1) % isa::thread_count) {
    const Thread& thread = machine.threads[index];
    stuck = thread.passed != thread.pushed && run_thread(machine, index) ? 1 : stuck + 1;
  }
}

uint64_t finish_cycle(const Machine& machine, uint32_t index) {
  const Thread& thread = machine.threads[index];
  const bool unknown = thread.passed != thread.pushed || machine.has_waiting_unpack(index, unpacker0) ||
                       machine.has_waiting_unpack(index, unpacker1);
  return unknown ? never : thread.done_cycle;
}

// In the order of their cycles, which is one that respects every dependency of a sound program.
void complete_due_work(Machine& machine) {
  for (;;) {
    const uint64_t due[] = {machine.unpackers[unpacker0].backlog.next_cycle(),
                            machine.unpackers[unpacker1].backlog.next_cycle(),
                            machine.packer.backlog.next_cycle()};
    const auto unit = static_cast<Unit>(std::min_element(std::begin(due), std::end(due)) - due);
    const uint64_t matrix_limit = std::min(due[unit] - 1, machine.now);
    while (machine.matrix_backlog.next_cycle() <= matrix_limit)
      complete(machine, machine.matrix_backlog.take());
    if (due[unit] > machine.now || due[unit] == never) return;
    if (unit == packer) {
      complete(machine, machine.packer.backlog.take());
    } else {
      complete(machine, unit, machine.unpackers[unit].backlog.take());
    }
  }
}

}  // namespace

Machine::Machine(std::span<uint8_t> tile_l1, uint64_t seed, Timing chosen_timing)
    : l1{tile_l1}, random{static_cast<uint32_t>(seed ^ seed >> 32)}, pace{chosen_timing} {
  const auto garbage = [this] { return static_cast<uint32_t>(random() * 0x9E37'79B9); };
  for (Thread& thread : threads) {
    std::generate(thread.replay.begin(), thread.replay.end(), garbage);
    std::generate(thread.gprs.begin(), thread.gprs.end(), garbage);
    for (auto& unit : thread.counters)
      std::generate(unit.begin(), unit.end(), [&] { return garbage() % 256; });
    for (RowCounter* counter : {&thread.src_a, &thread.src_b, &thread.dst}) {
      *counter = {garbage() % isa::src_rows, garbage() % isa::src_rows};
    }
    thread.phase = garbage() % 4;
  }
  for (Unpacker& unpacker : unpackers) {
    for (SrcBank& bank : unpacker.banks) {
      for (SrcRow& row : bank.rows) std::generate(std::begin(row.bf16), std::end(row.bf16), garbage);
    }
  }
  for (DstBlock& block : dst) {
    for (DstRow& row : block.rows) std::generate(std::begin(row.fp32), std::end(row.fp32), garbage);
  }
}

uint64_t Machine::stop(Fault::Kind kind, const Instruction& by, std::string_view name, fmt::string_view text,
                       fmt::format_args args) {
  if (!fault) {
    const std::string_view lead = kind == Fault::Kind::not_modelled ? "not modelled: " : "";
    fault =
        Fault{kind, std::string{name},
              fmt::format("{} ({:#010x}): {}{}", mnemonic(by.word), by.word, lead, fmt::vformat(text, args)),
              by.thread, by.pc};
  }
  return never;
}

uint32_t Machine::erratic_delay_cycles() {
  if (pace == Timing::calibrated || random() % timing::erratic_one_in != 0) return 0;
  // Mostly short, and now and then longer than a round trip to DRAM.
  const uint32_t longest = timing::erratic_longest_cycles >> random() % 8;
  return random() % longest;
}

Coprocessor::Coprocessor(std::span<uint8_t> l1, uint64_t seed, Timing timing)
    : machine_{std::make_unique<Machine>(l1, seed, timing)} {}

Coprocessor::~Coprocessor() = default;

bool Coprocessor::push(uint32_t thread, const Pushed& instruction) {
  Thread& target = machine_->threads[thread];
  target.wants_room = room_cycle(thread) > std::max(instruction.cycle, machine_->now);
  if (target.wants_room) return false;
  const bool was_empty = target.passed == target.pushed;
  target.entry(target.pushed++) = instruction;
  if (was_empty) run_threads(*machine_);
  return true;
}

void Coprocessor::reset_hart(uint32_t thread) {
  Thread& target = machine_->threads[thread];
  target.wants_room = false;
  const uint64_t queued = target.pushed - target.passed;
  if (machine_->pace == Timing::erratic && queued != 0) target.pushed -= machine_->random() % queued;
}

SrcState Coprocessor::src_state(uint32_t src, uint64_t cycle) const {
  const Unpacker& unpacker = machine_->unpackers[src];
  return {{unpacker.banks[0].full_cycle <= cycle, unpacker.banks[1].full_cycle <= cycle},
          unpacker.multiplying,
          unpacker.waiting ? unpacker.waiting->bank : unpacker.filling};
}

uint32_t Coprocessor::semaphore(uint32_t index) const { return machine_->semaphores[index].value; }

void Coprocessor::move_semaphore(uint32_t index, bool up, uint64_t cycle) {
  uint32_t& value = machine_->semaphores[index].value;
  if (up && value < hw::tile::semaphore_limit) ++value;
  if (!up && value > 0) --value;
  end_semaphore_waits(*machine_, cycle);
  run_threads(*machine_);
}

void Coprocessor::advance(uint64_t cycle) {
  Machine& machine = *machine_;
  machine.now = std::max(machine.now, cycle);
  if (!machine.fault) complete_due_work(machine);
  machine.fault_seen = machine.fault.has_value();
}

uint64_t Coprocessor::next_event() const {
  const Machine& machine = *machine_;
  if (machine.fault) return machine.fault_seen ? never : machine.now;
  uint64_t next = never;
  for (uint32_t thread = 0; thread < isa::thread_count; ++thread) {
    const uint64_t cycle =
        machine.threads[thread].wants_room ? room_cycle(thread) : finish_cycle(machine, thread);
    if (cycle > machine.now) next = std::min(next, cycle);
  }
  return next;
}

uint64_t Coprocessor::room_cycle(uint32_t thread) const {
  const Thread& queued = machine_->threads[thread];
  if (queued.pushed < timing::queue_instructions) return 0;
  const uint64_t oldest = queued.pushed - timing::queue_instructions;
  return oldest < queued.passed ? queued.entry(oldest).cycle : never;
}

bool Coprocessor::has_room(uint32_t thread) const { return room_cycle(thread) <= machine_->now; }

bool Coprocessor::finished(uint32_t thread) const { return finish_cycle(*machine_, thread) <= machine_->now; }

const Fault* Coprocessor::fault() const { return machine_->fault ? &*machine_->fault : nullptr; }

std::string Coprocessor::describe_wait(uint32_t thread) const {
  const Machine& machine = *machine_;
  const auto waits = [](const Instruction& instruction, std::string_view what) {
    return fmt::format("{} (pushed at {:#x}) waits for {}", mnemonic(instruction.word), instruction.pc, what);
  };
  for (const Unit unit : {unpacker0, unpacker1}) {
    const std::optional<Unpack>& work = machine.unpackers[unit].waiting;
    if (work && work->instruction.thread == thread) {
      return waits(work->instruction, unit == unpacker0 ? "a free SrcA bank" : "a free SrcB bank");
    }
  }
  if (machine.threads[thread].passed == machine.threads[thread].pushed) return {};
  const Instruction instruction = at_gate(machine, thread);
  if (machine.threads[thread].waits_for_ever) return waits(instruction, "ever");
  if (machine.threads[thread].semaphore_wait != 0) return waits(instruction, "a semaphore");
  if (isa::opcode.get(instruction.word) != static_cast<uint32_t>(isa::Opcode::mvmul)) {
    return waits(instruction, "an unpacker");
  }
  const Unpacker& weights = machine.unpackers[unpacker0];
  const bool has_weights = weights.banks[weights.multiplying].full_cycle != never;
  return waits(instruction, has_weights ? "a full SrcB bank" : "a full SrcA bank");
}

}  // namespace fttt::fake::tensix
