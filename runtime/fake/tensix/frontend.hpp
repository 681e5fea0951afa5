// A thread's queue, replay expander and wait gate.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "runtime/fake/tensix/thread.hpp"

namespace fttt::fake::tensix {

class Frontend {
 public:
  Frontend(Machine& machine, uint32_t index) : machine_{machine}, index_{index} {}

  void fill_with_garbage();

  // False if the queue is full.
  bool push(const Pushed& instruction);
  uint64_t queued() const { return pushed_ - passed_; }
  uint64_t room_cycle() const;
  // When the hart next has something to learn: that there is room after a refusal, or that all is done.
  uint64_t next_event() const { return wants_room_ ? room_cycle() : finish_cycle(); }
  uint64_t finish_cycle() const;
  void reset_hart();

  // Runs the queue as far as it can go. False if nothing passed.
  bool run();
  // The instruction at the gate, while the queue is not empty.
  Instruction at_gate() const;

  uint64_t stallwait(const Instruction& instruction);

  // A SEMWAIT whose condition has not been met yet, or 0.
  uint32_t semaphore_wait() const { return semaphore_wait_; }
  void begin_semaphore_wait(uint32_t word) { semaphore_wait_ = word; }
  void end_semaphore_wait(uint64_t cycle);

  // As for a mutex that nobody will release.
  void wait_for_ever() { waits_for_ever_ = true; }
  bool waits_for_ever() const { return waits_for_ever_; }

 private:
  Pushed& entry(uint64_t number) { return queue_[number % queue_.size()]; }
  const Pushed& entry(uint64_t number) const { return queue_[number % queue_.size()]; }
  Instruction head_as(uint32_t word) const;
  uint32_t next_played(uint32_t replay) const;
  uint64_t release_cycle() const;
  bool pass_latched_wait(uint32_t blocked_by, Instruction& instruction);
  bool pass_gate(Thread& thread, Instruction instruction);
  bool run_head(Thread& thread);

  Machine& machine_;
  uint32_t index_;

  // A ring. Once an entry has passed the wait gate, its cycle says when.
  std::array<Pushed, 32> queue_{};
  uint64_t pushed_ = 0, passed_ = 0;
  bool wants_room_ = false;

  std::array<uint32_t, isa::replay_slots> replay_{};
  uint32_t played_ = 0;  // Of the REPLAY at the head of the queue.
  uint32_t record_slot_ = 0, to_record_ = 0;

  uint64_t gate_free_cycle_ = 0;
  uint32_t latched_wait_ = 0;  // A STALLWAIT, or 0.
  uint64_t latched_cycle_ = 0;
  uint32_t semaphore_wait_ = 0;
  bool waits_for_ever_ = false;
};

}  // namespace fttt::fake::tensix
