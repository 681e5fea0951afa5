// A Tensix tile: L1, five harts, two NIUs, the coprocessor, and the registers that start them.
//
// L1, the harts' registers, the NIUs' initiators and counts by transaction id, and the coprocessor's Dst,
// Src, registers, counters, replay buffers and configuration start as garbage that depends on the seed. The
// NIUs' counters start just below 2^32. Resetting a hart clears its local RAM and leaves the coprocessor
// alone.
#pragma once

#include <array>
#include <optional>
#include <span>

#include "runtime/fake/hart.hpp"
#include "runtime/fake/l1_traffic.hpp"
#include "runtime/fake/niu.hpp"
#include "runtime/fake/tensix/coprocessor.hpp"

namespace fttt::fake {

class Tile {
 public:
  Tile(Context& context, Noc& noc, const Place& place, std::byte* l1);
  Tile(const Tile&) = delete;
  Tile& operator=(const Tile&) = delete;

  const Place& place() const { return place_; }
  std::span<uint32_t> l1() { return l1_; }
  std::span<std::byte> l1_bytes() { return std::as_writable_bytes(l1_); }
  Code& code() { return code_; }
  Niu& niu(uint32_t noc) { return nius_[noc]; }

  // For the NoC: a range of L1, which the caller has checked, or one register.
  void read(uint32_t address, std::span<std::byte> out, const Culprit& culprit);
  void write(uint32_t address, std::span<const std::byte> data, const Culprit& culprit);

  // The result is the register itself, so that a hart can sleep until it changes, unless it is_restless().
  const uint32_t& read_register(uint32_t address, const Culprit& culprit);
  // `writer` is null for a write that came over the NoC.
  void write_register(uint32_t address, uint32_t value, const Culprit& culprit, Hart* writer);
  static bool tells_time(uint32_t address) {
    return address == hw::tile::cycles_low || address == hw::tile::cycles_high_latched;
  }
  // Such a register changes with no notice, so a hart that polls it must stay awake.
  static bool is_restless(uint32_t address) {
    return tells_time(address) || address == hw::tile::debug_data || is_semaphore(address);
  }
  static bool is_semaphore(uint32_t address) {
    return address - hw::tile::semaphores < hw::tile::semaphore_count * sizeof(uint32_t);
  }
  // Nothing else looks at such a register, so a hart may write it ahead of the clock.
  bool is_idle_initiator_field(uint32_t address);
  static std::string describe_address(uint32_t address);

  // Whoever changes a word that a hart can read calls one of these.
  void l1_changed(uint32_t address, uint32_t bytes, const Culprit& culprit) {
    if (bytes > sizeof(uint32_t)) traffic_.note_write(bytes);  // Only the NoC writes more than a word.
    if (code_.may_hold(address)) check_code(address, bytes, culprit);
    wake_pollers();
  }
  void wake_pollers() {
    for (Hart& hart : harts_) hart.notice_changes();
  }

  tensix::Coprocessor& coprocessor() { return coprocessor_ ? *coprocessor_ : make_coprocessor(); }
  bool push(uint32_t thread, const tensix::Pushed& instruction) {
    pushed_ = true;
    return coprocessor().push(thread, instruction);
  }
  // A hart calls this after its pushes, before time moves on.
  void schedule_coprocessor() {
    if (pushed_) await_coprocessor();
  }
  void advance_coprocessor();

  // What the management processor does to every core.
  void reset_harts() { write_register(hw::tile::soft_reset, hw::tile::reset_all_harts, {}, nullptr); }
  void set_throttle_word(uint32_t value);

  void soil(uint32_t dirt) { dirt_ = dirt; }  // Before the coprocessor's first use.

  bool stalled() const { return stalled_; }
  void set_stalled(bool stalled);
  void spoil_next_boot(const Culprit& sender) { spoiled_by_ = sender; }
  // Empty if no hart has ever left reset.
  std::string describe() const;

 private:
  uint32_t* control_register(uint32_t address);
  Niu* niu_at(uint32_t address);
  void set_soft_reset(uint32_t value, const Culprit& culprit);
  uint32_t reset_pc(hw::Hart hart) const;
  void check_code(uint32_t address, uint32_t bytes, const Culprit& culprit);
  tensix::Coprocessor& make_coprocessor();
  void await_coprocessor();
  uint32_t debug_signals(const Culprit& culprit);

  Context& context_;
  const Place& place_;
  std::span<uint32_t> l1_;
  Code code_;
  L1Traffic traffic_;
  bool started_ = false, stalled_ = false, pushed_ = false;
  std::optional<Culprit> spoiled_by_;
  uint64_t coprocessor_due_ = tensix::never;
  std::optional<tensix::Coprocessor> coprocessor_;

  uint32_t soft_reset_ = hw::tile::reset_all_harts;
  std::array<uint32_t, 3> trisc_reset_pc_{};
  uint32_t trisc_reset_pc_enable_ = 0, ncrisc_reset_pc_ = 0, ncrisc_reset_pc_enable_ = 0;
  uint32_t dst_clock_gating_ = 0;
  uint32_t dirt_ = 0;
  uint32_t debug_select_ = 0, sampled_ = 0;
  uint32_t cycles_low_ = 0, cycles_high_ = 0;

  std::array<Niu, noc_count> nius_;
  std::array<Hart, hw::hart_count> harts_;
};

}  // namespace fttt::fake
