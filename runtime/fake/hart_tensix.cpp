// How a TRISC feeds its Tensix thread and waits for it.
// Source: tt-isa-documentation, BlackholeA0/TensixTile/BabyRISCV (PushTensixInstruction.md, ManualTTSync.md).
#include "runtime/fake/hart.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {

uint32_t Hart::tensix_thread() {
  if (id_ == hw::Hart::brisc || id_ == hw::Hart::ncrisc) {
    context_.stop(HazardKind::illegal_instruction, culprit(),
                  "only a TRISC can use the coprocessor; the word here is {:#010x}",
                  tile_.l1()[pc_ / sizeof(uint32_t)]);
  }
  return static_cast<uint32_t>(id_) - static_cast<uint32_t>(hw::Hart::trisc0);
}

// A queue that has room now will have it at this hart's later cycle too, so only a full one needs the clock.
Hart::Step Hart::push(uint32_t word, bool in_stream) {
  const uint32_t thread = tensix_thread();
  poll_.forget();
  cycle_ = std::max(cycle_, context_.now());
  // A stall whose end is known needs no sleep.
  if (const uint64_t room = tile_.coprocessor().room_cycle(thread); room != tensix::never)
    cycle_ = std::max(cycle_, room);
  const bool fused = in_stream && pc_ == next_in_stream_pc_ && (csr_ & hw::tile::csr_no_fusion) == 0;
  const tensix::Pushed pushed{word, pc_, cycle_, fused};
  if (!tile_.push(thread, pushed)) {
    if (!wait_for_clock()) return Step::retry;
    if (!tile_.push(thread, pushed)) {
      state_ = State::pushing;
      return Step::retry;
    }
  }
  next_in_stream_pc_ = in_stream ? pc_ + sizeof word : 0;
  pushed_since_drain_store_ = true;
  stores_.store_elsewhere(cycle_);
  ++context_.counters.tensix_instructions;
  words_fused_ = fused ? (words_fused_ + 1) % timing::most_fused : 0;
  if (words_fused_ != 0) --cycle_;  // It shares the cycle of the word before it.
  return Step::done;
}

Hart::Step Hart::drain(const Instruction& instruction) {
  const uint32_t thread = tensix_thread();
  if (!wait_for_clock()) return Step::retry;
  poll_.forget();
  cycle_ = std::max(cycle_, context_.now());
  if (!tile_.coprocessor().finished(thread)) {
    tile_.advance_coprocessor();
    if (!tile_.coprocessor().finished(thread)) {
      state_ = State::draining;
      return Step::retry;
    }
  }
  if (pushed_since_drain_store_) {
    context_.object(HazardKind::store_overtaken, culprit(),
                    "its load of {:#x} can overtake the instructions that it pushed; store there first",
                    hw::tile::tensix_done);
  }
  check_drain_is_used(instruction);
  return Step::done;
}

// On silicon the load itself blocks nothing: the next seven instructions run unless one needs its result.
void Hart::check_drain_is_used(const Instruction& load) {
  constexpr uint32_t unblocked_instructions = 7;
  constexpr uint8_t stack_pointer = 2;
  const uint32_t first = pc_ / sizeof(uint32_t) + 1;
  for (uint32_t index = first; index < first + unblocked_instructions && index < tile_.l1().size(); ++index) {
    const Instruction next = decode(tile_.l1()[index], index * sizeof(uint32_t));
    const bool jumps = next.opcode >= Opcode::jal && next.opcode <= Opcode::bgeu;
    const bool stores = next.opcode >= Opcode::sb && next.opcode <= Opcode::sw && next.rs1 != stack_pointer;
    if (next.rs1 == load.rd || next.rs2 == load.rd || next.opcode == Opcode::fence || jumps) return;
    if (stores) {
      return context_.object(
          HazardKind::store_overtaken, culprit(),
          "the store at pc {:#x} can overtake this wait for the coprocessor; use the loaded value",
          index * sizeof(uint32_t));
    }
  }
}

void Hart::check_coprocessor() {
  const tensix::Coprocessor& coprocessor = tile_.coprocessor();
  const uint32_t thread = tensix_thread();
  if (state_ == State::pushing ? !coprocessor.has_room(thread) : !coprocessor.finished(thread)) return;
  cycle_ = std::max(cycle_, context_.now()) + context_.adversity.hart_delay();
  run_at(cycle_);
}

}  // namespace fttt::fake
