// The coprocessor's clock, and its state at power-up.
#include "runtime/fake/tensix/coprocessor.hpp"

#include <algorithm>
#include <cstring>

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

struct L1Access {
  uint64_t cycle = never;
  Unit unit = packer;
};

L1Access next_l1_access(const Machine& machine) {
  L1Access next;
  if (!machine.packer.writes.empty()) next.cycle = machine.packer.writes.front().cycle;
  for (const Unit unit : {unpacker0, unpacker1}) {
    const auto& work = machine.unpackers[unit].work;
    if (!work.empty() && work.front().read_cycle < next.cycle) next = {work.front().read_cycle, unit};
  }
  return next;
}

// When the thread's queue can take one more instruction.
uint64_t room_cycle(const Thread& thread) {
  if (thread.pushed < timing::queue_instructions) return 0;
  const uint64_t oldest = thread.pushed - timing::queue_instructions;
  return oldest < thread.passed ? thread.entry(oldest).cycle : never;
}

uint64_t finish_cycle(const Thread& thread) {
  const bool known = thread.passed == thread.pushed && thread.unread_unpacks == std::array<uint32_t, 2>{};
  return known ? thread.done_cycle : never;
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
  target.wants_room = room_cycle(target) > std::max(instruction.cycle, machine_->now);
  if (target.wants_room) return false;
  const bool was_empty = target.passed == target.pushed;
  target.entry(target.pushed++) = instruction;
  if (was_empty) run_threads(*machine_);
  return true;
}

void Coprocessor::advance(uint64_t cycle) {
  Machine& machine = *machine_;
  machine.now = std::max(machine.now, cycle);
  for (L1Access next = next_l1_access(machine);
       next.cycle != never && next.cycle <= machine.now && !machine.fault; next = next_l1_access(machine)) {
    if (next.unit == packer) {
      const PackedRows& packed = machine.packer.writes.front();
      std::memcpy(&machine.l1[packed.address], packed.bytes.data(), packed.size);
      machine.packer.writes.pop_front();
    } else {
      complete_unpack(machine, next.unit);
      run_threads(machine);
    }
  }
  machine.fault_seen = machine.fault.has_value();
}

uint64_t Coprocessor::next_event() const {
  const Machine& machine = *machine_;
  if (machine.fault) return machine.fault_seen ? never : machine.now;
  uint64_t next = next_l1_access(machine).cycle;
  for (const Thread& thread : machine.threads) {
    const uint64_t cycle = thread.wants_room ? room_cycle(thread) : finish_cycle(thread);
    if (cycle > machine.now) next = std::min(next, cycle);
  }
  return next;
}

bool Coprocessor::has_room(uint32_t thread) const {
  return room_cycle(machine_->threads[thread]) <= machine_->now;
}

bool Coprocessor::finished(uint32_t thread) const {
  return finish_cycle(machine_->threads[thread]) <= machine_->now;
}

const Fault* Coprocessor::fault() const { return machine_->fault ? &*machine_->fault : nullptr; }

std::string Coprocessor::describe_wait(uint32_t thread) const {
  const Machine& machine = *machine_;
  const auto waits = [](const Instruction& instruction, std::string_view what) {
    return fmt::format("{} (pushed at {:#x}) waits for {}", mnemonic(instruction.word), instruction.pc, what);
  };
  for (const Unit unit : {unpacker0, unpacker1}) {
    const auto& work = machine.unpackers[unit].work;
    if (!work.empty() && work.back().instruction.thread == thread && work.back().start_cycle == never) {
      return waits(work.back().instruction, unit == unpacker0 ? "a free SrcA bank" : "a free SrcB bank");
    }
  }
  if (machine.threads[thread].passed == machine.threads[thread].pushed) return {};
  const Instruction instruction = at_gate(machine, thread);
  if (isa::opcode.get(instruction.word) != static_cast<uint32_t>(isa::Opcode::mvmul)) {
    return waits(instruction, "an unpacker");
  }
  const Unpacker& weights = machine.unpackers[unpacker0];
  const bool has_weights = weights.banks[weights.multiplying].full_cycle != never;
  return waits(instruction, has_weights ? "a full SrcB bank" : "a full SrcA bank");
}

}  // namespace fttt::fake::tensix
