#include "runtime/fake/hart.hpp"

#include <bit>
#include <utility>

#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {
namespace {

// How far a hart may run ahead of the clock, and so how late a reset can catch it.
constexpr uint64_t quantum_cycles = 512;
constexpr uint32_t instruction_bytes = 4;

int64_t as_signed(uint32_t value) { return static_cast<int32_t>(value); }
uint32_t high_word(int64_t product) { return static_cast<uint64_t>(product) >> 32; }

// In 64 bits the one overflowing case, -2^31 / -1, comes out as RISC-V defines it.
uint32_t divide(Opcode opcode, uint32_t a, uint32_t b) {
  const bool remainder = opcode == Opcode::rem || opcode == Opcode::remu;
  if (b == 0) return remainder ? a : ~0U;
  if (opcode == Opcode::divu || opcode == Opcode::remu) return remainder ? a % b : a / b;
  return static_cast<uint32_t>(remainder ? as_signed(a) % as_signed(b) : as_signed(a) / as_signed(b));
}

uint32_t divide_cycles(Opcode opcode, uint32_t a, uint32_t b) {
  if (b <= 1) return timing::divide_trivial;
  const bool negative = (opcode == Opcode::div || opcode == Opcode::rem) && as_signed(a) < 0;
  const uint32_t bits =
      round_up(static_cast<uint32_t>(std::bit_width(negative ? -a : a)), timing::divide_step);
  return std::clamp(timing::divide_trivial + bits, timing::divide_least, timing::divide_most);
}

// Trains a branch's predictor, and returns the cycles that its guess cost.
uint32_t predict(uint8_t& last_taken, bool taken) {
  return (std::exchange(last_taken, taken ? 1 : 0) != 0) == taken ? 0 : timing::mispredict_bubble;
}

}  // namespace

Hart::Hart(Context& context, Tile& tile, hw::Hart id)
    : context_{context},
      tile_{tile},
      id_{id},
      local_ram_bytes_{hw::tile::local_ram_bytes[static_cast<uint32_t>(id)]} {}

Culprit Hart::culprit() const { return {tile_.place().x, tile_.place().y, id_, pc_}; }

void Hart::leave_reset(uint32_t pc) {
  for (uint32_t& value : registers_) value = static_cast<uint32_t>(context_.garbage.next());
  registers_[0] = 0;
  local_ram_.fill(0);
  unfenced_replies_.clear();
  instruction_cache_.flush();
  cache_.flush();
  poll_.forget();
  just_fenced_ = true;
  csr_ = 0;
  pc_ = pc;
  cycle_ = std::max(cycle_, context_.now()) + context_.adversity.hart_delay();
  run_at(cycle_);
}

void Hart::enter_reset() {
  state_ = State::reset;
  ++resets_;
}

void Hart::resume_after_stall() {
  if (state_ != State::stalled) return;
  poll_.forget();
  cycle_ = std::max(cycle_, context_.now());
  run_at(cycle_);
}

void Hart::run_at(uint64_t cycle) {
  state_ = State::running;
  context_.scheduler.at(cycle, [this, resets = resets_] {
    if (resets != resets_) return;
    if (tile_.stalled()) {
      state_ = State::stalled;
      return;
    }
    run();
    tile_.schedule_coprocessor();
  });
}

void Hart::fetch() {
  if (pc_ >= hw::tile::l1_bytes || pc_ % instruction_bytes != 0) {
    context_.stop(HazardKind::bad_address, culprit(), "jumped where no instruction can be; ra is {:#x}",
                  registers_[1]);
  }
  tile_.code().fetch(pc_);
}

uint32_t Hart::access_csr(Opcode opcode, uint32_t operand) {
  if ((operand & ~hw::tile::csr_no_fusion) != 0) {
    context_.stop(HazardKind::unmodelled, culprit(), "changed bits {:#x} of CSR {:#x}", operand,
                  hw::tile::csr_config);
  }
  const uint32_t old = csr_;
  csr_ = opcode == Opcode::csrrc ? old & ~operand : (opcode == Opcode::csrrs ? old : 0) | operand;
  if (csr_ != old) poll_.forget();
  return old;
}

void Hart::fence() {
  cycle_ = std::max({cycle_, loads_done_, stores_.fence()}) + timing::serializing_instruction - 1;
  cache_.flush();
  just_fenced_ = true;
  if (!unfenced_replies_.empty()) forget_landed_replies();
}

// Returns the cycles that the guess cost. There is no stack of return addresses.
uint32_t Hart::predict_target(const Instruction& jalr, uint32_t pc, uint32_t target) {
  constexpr uint8_t return_address = 1;
  if (std::exchange(last_targets_[pc / instruction_bytes % last_targets_.size()], target) == target) return 0;
  const bool returns = jalr.rs1 == return_address && jalr.rd == Instruction::discard;
  return returns ? timing::wrong_return_bubble : timing::mispredict_bubble;
}

// The program counter and the cycle stay in locals here, and are stored for the instructions that leave the
// loop.
void Hart::run() {
  const uint64_t quantum_end = std::max(cycle_, context_.now()) + quantum_cycles;
  std::span<Instruction> code = tile_.code().instructions();
  uint32_t pc = pc_;
  uint64_t cycle = cycle_;
  uint64_t& retired = context_.counters.instructions;

  const auto outside = [&](const auto& action) {
    pc_ = pc;
    cycle_ = cycle;
    const Step step = action();
    cycle = cycle_;
    if (step == Step::stop) ++retired;
    return step == Step::done;
  };
  const auto fetch_here = [&] {
    pc_ = pc;
    fetch();
    code = tile_.code().instructions();
  };
  if (pc / instruction_bytes >= code.size() || pc % instruction_bytes != 0) fetch_here();

  for (;;) {
    Instruction& instruction = code[pc / instruction_bytes];
    cycle = std::max({cycle, ready_at_[instruction.rs1], ready_at_[instruction.rs2]});
    const uint32_t a = registers_[instruction.rs1];
    const uint32_t b = registers_[instruction.rs2];
    const uint32_t operand = b + instruction.immediate;
    const uint32_t address = a + instruction.immediate;
    uint32_t& result = registers_[instruction.rd];
    uint32_t next_pc = pc + instruction_bytes;

    const auto branch = [&](bool taken) {
      cycle += predict(instruction.rd, taken);
      if (taken) next_pc = instruction.immediate;
    };
    const auto multiply = [&](uint32_t product) {
      result = product;
      ready_at_[instruction.rd] = cycle + timing::multiply_latency;
    };
    const auto load_as = [&]<class Type>(Type) {
      uint32_t value = 0;
      if (!outside([&] { return load(instruction, address, sizeof(Type), value); })) return false;
      result = static_cast<uint32_t>(int64_t{static_cast<Type>(value)});
      return true;
    };
    const auto store_bytes = [&](uint32_t bytes) {
      return outside([&] { return store(address, bytes, b); });
    };
    // An aligned word of local RAM, which is what most accesses are, has an index below the RAM's size in
    // words.
    const auto local_index = [&] { return std::rotr(address - hw::tile::local_ram, 2); };

    // clang-format off
    switch (instruction.opcode) {
      using enum Opcode;
      case constant: result = instruction.immediate; break;
      case add:      result = a + operand; break;
      case sub:      result = a - operand; break;
      case sll:      result = a << operand % 32; break;
      case srl:      result = a >> operand % 32; break;
      case sra:      result = static_cast<uint32_t>(as_signed(a) >> operand % 32); break;
      case slt:      result = as_signed(a) < as_signed(operand) ? 1 : 0; break;
      case sltu:     result = a < operand ? 1 : 0; break;
      case bit_xor:  result = a ^ operand; break;
      case bit_or:   result = a | operand; break;
      case bit_and:  result = a & operand; break;
      case mul:      multiply(a * b); break;
      case mulh:     multiply(high_word(as_signed(a) * as_signed(b))); break;
      case mulhsu:   multiply(high_word(as_signed(a) * b)); break;
      case mulhu:    multiply(uint64_t{a} * b >> 32); break;
      case beq:      branch(a == b); break;
      case bne:      branch(a != b); break;
      case blt:      branch(as_signed(a) < as_signed(b)); break;
      case bge:      branch(as_signed(a) >= as_signed(b)); break;
      case bltu:     branch(a < b); break;
      case bgeu:     branch(a >= b); break;
      case lb:       if (!load_as(int8_t{})) return; break;
      case lbu:      if (!load_as(uint8_t{})) return; break;
      case lh:       if (!load_as(int16_t{})) return; break;
      case lhu:      if (!load_as(uint16_t{})) return; break;
      case sb:       if (!store_bytes(sizeof(uint8_t))) return; break;
      case sh:       if (!store_bytes(sizeof(uint16_t))) return; break;
      // clang-format on
      case lw:
        if (local_index() < local_ram_bytes_ / sizeof(uint32_t)) {
          result = local_ram_[local_index()];
          ready_at_[instruction.rd] = cycle + timing::near_load_latency;
        } else if (!load_as(uint32_t{})) {
          return;
        }
        break;
      case sw:
        if (local_index() < local_ram_bytes_ / sizeof(uint32_t)) {
          store_local(local_index(), b, cycle);
        } else if (!store_bytes(sizeof(uint32_t))) {
          return;
        }
        break;
      case div:
      case divu:
      case rem:
      case remu:
        result = divide(instruction.opcode, a, b);
        cycle += divide_cycles(instruction.opcode, a, b) - 1;
        break;
      case jal:
        result = std::exchange(next_pc, instruction.immediate);
        break;
      case jalr:
        result = std::exchange(next_pc, address & ~1U);
        cycle += predict_target(instruction, pc, next_pc);
        break;
      case tensix:
        if (!outside([&] { return push(instruction.immediate, true); })) return;
        break;
      case fence:
        cycle_ = cycle;
        this->fence();
        cycle = cycle_;
        break;
      case csrrw:
      case csrrs:
      case csrrc:
        pc_ = pc;
        result = access_csr(instruction.opcode, operand);
        cycle += timing::serializing_instruction - 1;
        break;
      case undecoded:
        fetch_here();
        continue;
      case illegal:
        pc_ = pc;
        context_.stop(HazardKind::illegal_instruction, culprit(),
                      "{:#010x} is not RV32IM, a plain fence or an access to CSR {:#x}",
                      tile_.l1()[pc / instruction_bytes], hw::tile::csr_config);
    }
    ++retired;
    ++cycle;
    const bool jumped = next_pc != pc + instruction_bytes;
    pc = next_pc;
    cycle += instruction_cache_.fetch(pc, jumped);
    if (!jumped) continue;
    if (pc / instruction_bytes >= code.size() || pc % instruction_bytes != 0) fetch_here();
    if (cycle >= quantum_end) break;
  }
  // A loop that reads nothing shared is only ever looked at here.
  pc_ = pc;
  cycle_ = cycle;
  if (!fall_asleep()) run_at(cycle_);
}

}  // namespace fttt::fake
