// The coprocessor's clock, and its state at power-up.
#include "runtime/fake/tensix/coprocessor.hpp"

#include <algorithm>

#include "runtime/fake/tensix/machine.hpp"

namespace fttt::fake::tensix {
namespace {

void run_threads(Machine& machine) {
  // Only a thread that ran can have freed another.
  for (uint32_t index = 0, stuck = 0; stuck < isa::thread_count; index = (index + 1) % isa::thread_count) {
    Frontend& frontend = machine.frontends[index];
    stuck = frontend.queued() != 0 && frontend.run() ? 1 : stuck + 1;
  }
}

// In the order of their cycles, which is one that respects every dependency of a sound program.
void complete_due_work(Machine& machine) {
  for (;;) {
    const uint64_t due[] = {machine.unpackers[unpacker0].next_due_cycle(),
                            machine.unpackers[unpacker1].next_due_cycle(), machine.packer.next_due_cycle(),
                            machine.vector.next_due_cycle()};
    const auto first = std::min_element(std::begin(due), std::end(due)) - due;
    machine.matrix.complete_until(std::min(due[first] - 1, machine.now));
    if (due[first] > machine.now || due[first] == never || machine.fault) return;
    if (first < packer) {
      machine.unpackers[first].complete_next();
    } else if (first == packer) {
      machine.packer.complete_next();
    } else {
      machine.vector.complete_next();
    }
  }
}

}  // namespace

Machine::Machine(std::span<uint8_t> tile_l1, uint64_t seed, Timing chosen_timing)
    : l1{tile_l1},
      random{static_cast<uint32_t>(seed ^ seed >> 32)},
      pace{chosen_timing},
      vector{*this, seed} {
  const auto draw = [this] { return garbage(); };
  for (uint32_t index = 0; index < isa::thread_count; ++index) {
    frontends[index].fill_with_garbage();
    Thread& thread = threads[index];
    std::generate(thread.gprs.begin(), thread.gprs.end(), draw);
    for (auto& unit : thread.counters)
      std::generate(unit.begin(), unit.end(), [&] { return garbage() % 256; });
    for (RowCounter* counter : {&thread.src_a, &thread.src_b, &thread.dst}) {
      *counter = {garbage() % isa::src_rows, garbage() % isa::src_rows};
    }
    thread.phase = garbage() % 4;
  }
  for (Src& operand : src) {
    for (SrcBank& bank : operand.banks) {
      for (SrcRow& row : bank.rows) std::generate(std::begin(row.bf16), std::end(row.bf16), draw);
    }
  }
  dst.fill_with_garbage();
}

uint64_t Machine::stop(Fault::Kind kind, const Instruction& by, std::string_view name, fmt::string_view text,
                       fmt::format_args args) {
  if (!fault) {
    const std::string_view lead = kind == Fault::Kind::not_modelled ? "not modelled: " : "";
    fault = Fault{kind, std::string{name},
                  fmt::format("{} ({:#010x}): {}{}", isa::decode(by.word).mnemonic, by.word, lead,
                              fmt::vformat(text, args)),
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

Coprocessor::Coprocessor(std::span<uint8_t> l1, uint64_t seed, Timing timing, const L1Traffic* traffic)
    : machine_{std::make_unique<Machine>(l1, seed, timing)} {
  machine_->traffic = traffic;
}

Coprocessor::~Coprocessor() = default;

bool Coprocessor::push(uint32_t thread, const Pushed& instruction) {
  Frontend& frontend = machine_->frontends[thread];
  if (!frontend.push(instruction)) return false;
  if (frontend.queued() == 1) run_threads(*machine_);
  return true;
}

void Coprocessor::reset_hart(uint32_t thread) { machine_->frontends[thread].reset_hart(); }

SrcState Coprocessor::src_state(uint32_t src, uint64_t cycle) const {
  const Src& state = machine_->src[src];
  const std::optional<Unpack>& waiting = machine_->unpackers[src].waiting();
  return {{state.banks[0].full_cycle <= cycle, state.banks[1].full_cycle <= cycle},
          state.multiplying,
          waiting ? waiting->bank : state.filling};
}

uint32_t Coprocessor::semaphore(uint32_t index) const { return machine_->sync.value(index); }

void Coprocessor::move_semaphore(uint32_t index, bool up, uint64_t cycle) {
  machine_->sync.move(index, up, cycle);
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
  for (const Frontend& frontend : machine.frontends) {
    const uint64_t cycle = frontend.next_event();
    if (cycle > machine.now) next = std::min(next, cycle);
  }
  return next;
}

uint64_t Coprocessor::room_cycle(uint32_t thread) const { return machine_->frontends[thread].room_cycle(); }

bool Coprocessor::has_room(uint32_t thread) const { return room_cycle(thread) <= machine_->now; }

bool Coprocessor::finished(uint32_t thread) const {
  return machine_->frontends[thread].finish_cycle() <= machine_->now;
}

const Fault* Coprocessor::fault() const { return machine_->fault ? &*machine_->fault : nullptr; }

std::string Coprocessor::describe_wait(uint32_t thread) const {
  const Machine& machine = *machine_;
  const auto waits = [](const Instruction& instruction, std::string_view what) {
    return fmt::format("{} (pushed at {:#x}) waits for {}", isa::decode(instruction.word).mnemonic,
                       instruction.pc, what);
  };
  for (const Unit unit : {unpacker0, unpacker1}) {
    const std::optional<Unpack>& work = machine.unpackers[unit].waiting();
    if (work && work->instruction.thread == thread) {
      return waits(work->instruction, unit == unpacker0 ? "a free SrcA bank" : "a free SrcB bank");
    }
  }
  const Frontend& frontend = machine.frontends[thread];
  if (frontend.queued() == 0) return {};
  const Instruction instruction = frontend.at_gate();
  if (frontend.waits_for_ever()) return waits(instruction, "ever");
  if (frontend.semaphore_wait() != 0) return waits(instruction, "a semaphore");
  if (isa::opcode_of(instruction.word) != isa::Opcode::mvmul) {
    return waits(instruction, "an unpacker");
  }
  const Src& weights = machine.src[unpacker0];
  const bool has_weights = weights.banks[weights.multiplying].full_cycle != never;
  return waits(instruction, has_weights ? "a full SrcB bank" : "a full SrcA bank");
}

}  // namespace fttt::fake::tensix
