// One RV32IM hart. It runs ahead of the chip's clock while it touches only its private state, and waits for
// the clock before it touches anything shared.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "runtime/fake/code.hpp"
#include "runtime/fake/context.hpp"
#include "runtime/fake/data_cache.hpp"
#include "runtime/fake/instruction_cache.hpp"
#include "runtime/fake/poll.hpp"
#include "runtime/fake/store_queue.hpp"

namespace fttt::fake {

class Tile;

class Hart {
 public:
  Hart(Context& context, Tile& tile, hw::Hart id);
  Hart(const Hart&) = delete;
  Hart& operator=(const Hart&) = delete;

  void leave_reset(uint32_t pc);
  void enter_reset();
  void resume_after_stall();

  void notice_changes() {
    if (state_ == State::polling && poll_.changed() != nullptr) stop_polling();
  }
  void notice_coprocessor() {
    if (state_ == State::pushing || state_ == State::draining) check_coprocessor();
  }

  bool in_reset() const { return state_ == State::reset; }
  std::string describe() const;
  Culprit culprit() const;

  // Reports a store to this range of L1 that the register store now being made could overtake.
  void check_stores_landed(uint32_t address, uint32_t bytes);
  // Notes that the hart has asked the NoC to fill this range of L1. It may load from there only after a fence
  // that follows the reply.
  void expect_reply(uint32_t address, uint32_t bytes);

 private:
  enum class State : uint8_t { reset, running, stalled, polling, pushing, draining };
  // After `retry` the instruction has had no effect, and the hart has arranged to run it again.
  enum class Step : uint8_t { done, retry, stop };

  struct Reply {
    uint32_t address = 0, bytes = 0, pc = 0;
  };

  // hart.cpp: the instruction loop.
  void run();
  void run_at(uint64_t cycle);
  void fetch();
  uint32_t access_csr(Opcode opcode, uint32_t operand);
  void fence();
  uint32_t predict_target(const Instruction& jalr, uint32_t pc, uint32_t target);

  // hart_memory.cpp: loads, stores and sleep.
  bool wait_for_clock();
  bool fall_asleep();
  void stop_polling();
  void forget_landed_replies();
  void check_reply_fenced(uint32_t address);
  Step load(const Instruction& instruction, uint32_t address, uint32_t bytes, uint32_t& value);
  Step load_l1(uint32_t address, uint32_t& value, uint32_t& latency);
  Step load_register(const Instruction& instruction, uint32_t address, uint32_t& value, uint32_t& latency);
  Step store(uint32_t address, uint32_t bytes, uint32_t value);
  Step store_l1(uint32_t address, uint32_t mask, uint32_t value);
  Step store_register(uint32_t address, uint32_t value);
  void store_local(uint32_t index, uint32_t value, uint64_t cycle) {
    const uint64_t place = uint64_t{index} << 32;
    local_ram_hash_ ^= scramble(place | local_ram_[index]) ^ scramble(place | value);
    local_ram_[index] = value;
    stores_.store_elsewhere(cycle);
  }

  // hart_tensix.cpp: its side of the coprocessor.
  uint32_t tensix_thread();
  Step push(uint32_t word, bool in_stream);
  Step drain(const Instruction& instruction);
  void check_coprocessor();
  void check_drain_is_used(const Instruction& load);

  static constexpr uint32_t register_slots = Instruction::discard + 1;
  static constexpr uint32_t most_local_words = 2048;

  Context& context_;
  Tile& tile_;
  hw::Hart id_;
  State state_ = State::reset;
  uint32_t resets_ = 0;  // Tells events from before the last reset apart.
  uint32_t pc_ = 0;
  uint64_t cycle_ = 0;       // When the instruction at pc_ can issue.
  uint64_t loads_done_ = 0;  // When every load so far has returned.
  uint64_t local_ram_hash_ = 0;
  uint32_t local_ram_bytes_;
  uint32_t csr_ = 0;
  uint32_t l1_loads_ = 0;
  std::array<uint64_t, timing::l1_loads_in_flight> load_slot_free_at_{};
  uint32_t next_in_stream_pc_ = 0, words_fused_ = 0;
  bool pushed_since_drain_store_ = false;
  bool just_fenced_ = false;  // It has not loaded from L1 since.
  std::array<uint32_t, register_slots> registers_{};
  std::array<uint64_t, register_slots> ready_at_{};
  std::array<uint32_t, 256> last_targets_{};  // Of each jalr, by its address. The size is a guess.
  std::vector<Reply> unfenced_replies_;       // The latest few.
  InstructionCache instruction_cache_;
  DataCache cache_;
  StoreQueue stores_;
  Poll poll_;
  std::array<uint32_t, most_local_words> local_ram_{};
};

}  // namespace fttt::fake
