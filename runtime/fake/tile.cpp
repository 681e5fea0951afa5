#include "runtime/fake/tile.hpp"

#include <cstring>

namespace fttt::fake {
namespace {

constexpr uint32_t niu_span_bytes = hw::niu::base(1) - hw::niu::base(0);

// How far a core's cycle counter is ahead of the latest, by mesh column.
// Source: boopdotpng/blackhole-py, sims/clocks.md: the commonest value in each column of one p150.
constexpr uint32_t clock_lead_cycles[hw::grid::mesh_width] = {0, 552, 552, 404, 264, 264, 132, 132, 0,
                                                              0, 0,   132, 264, 264, 404, 404, 552};

hw::Hart trisc_of(uint32_t thread) {
  return static_cast<hw::Hart>(static_cast<uint32_t>(hw::Hart::trisc0) + thread);
}

}  // namespace

Tile::Tile(Context& context, Noc& noc, const Place& place, std::byte* l1)
    : context_{context},
      place_{place},
      l1_{reinterpret_cast<uint32_t*>(l1), hw::tile::l1_bytes / sizeof(uint32_t)},
      code_{l1_},
      traffic_{context.scheduler},
      nius_{Niu{context, noc, *this, 0}, Niu{context, noc, *this, 1}},
      harts_{Hart{context, *this, hw::Hart::brisc}, Hart{context, *this, hw::Hart::trisc0},
             Hart{context, *this, hw::Hart::trisc1}, Hart{context, *this, hw::Hart::trisc2},
             Hart{context, *this, hw::Hart::ncrisc}} {}

void Tile::read(uint32_t address, std::span<std::byte> out, const Culprit& culprit) {
  const void* from = address < hw::tile::l1_bytes ? static_cast<const void*>(&l1_bytes()[address])
                                                  : &read_register(address, culprit);
  std::memcpy(out.data(), from, out.size());
  if (out.size() > sizeof(uint32_t)) traffic_.note_read(out.size());
}

void Tile::write(uint32_t address, std::span<const std::byte> data, const Culprit& culprit) {
  if (address < hw::tile::l1_bytes) {
    std::memcpy(&l1_bytes()[address], data.data(), data.size());
    return l1_changed(address, data.size(), culprit);
  }
  uint32_t value = 0;
  std::memcpy(&value, data.data(), sizeof value);
  write_register(address, value, culprit, nullptr);
}

void Tile::check_code(uint32_t address, uint32_t bytes, const Culprit& culprit) {
  const std::optional<uint32_t> stale = code_.find_stale(address, bytes);
  if (!stale) return;
  context_.stop(HazardKind::stale_code, culprit,
                "changed the instruction at {:#x} of core {} while its harts run; put them in reset first",
                *stale, to_string(place_));
}

Niu* Tile::niu_at(uint32_t address) {
  const uint32_t noc = (address - hw::niu::base(0)) / niu_span_bytes;
  return noc < noc_count ? &nius_[noc] : nullptr;
}

bool Tile::is_idle_initiator_field(uint32_t address) {
  const Niu* niu = niu_at(address);
  return niu != nullptr && niu->is_idle_field(address % niu_span_bytes);
}

uint32_t* Tile::control_register(uint32_t address) {
  switch (address) {
    case hw::tile::soft_reset:
      return &soft_reset_;
    case hw::tile::trisc_reset_pc:
    case hw::tile::trisc_reset_pc + 4:
    case hw::tile::trisc_reset_pc + 8:
      return &trisc_reset_pc_[(address - hw::tile::trisc_reset_pc) / sizeof(uint32_t)];
    case hw::tile::trisc_reset_pc_enable:
      return &trisc_reset_pc_enable_;
    case hw::tile::ncrisc_reset_pc:
      return &ncrisc_reset_pc_;
    case hw::tile::ncrisc_reset_pc_enable:
      return &ncrisc_reset_pc_enable_;
    case hw::tile::dst_clock_gating:
      return &dst_clock_gating_;
    case hw::tile::debug_select:
      return &debug_select_;
    default:
      return nullptr;
  }
}

uint32_t Tile::debug_signals(const Culprit& culprit) {
  for (uint32_t src = 0; src < std::size(hw::tile::src_signals); ++src) {
    const hw::tile::SrcSignals& bits = hw::tile::src_signals[src];
    if (debug_select_ != bits.select) continue;
    const tensix::SrcState state = coprocessor().src_state(src, context_.now());
    return uint32_t{state.full[0]} << bits.full[0] | uint32_t{state.full[1]} << bits.full[1] |
           state.matrix_bank << bits.matrix_bank | state.filling_bank << bits.filling_bank;
  }
  context_.stop(HazardKind::unmodelled, culprit, "read the signals {:#x} of the debug bus", debug_select_);
}

void Tile::set_throttle_word(uint32_t value) {
  l1_[hw::tile::throttle_word / sizeof value] = value;
  // An instruction that was there does no harm unless it is run again.
  if (code_.find_stale(hw::tile::throttle_word, sizeof value)) code_.forget();
  wake_pollers();
}

const uint32_t& Tile::read_register(uint32_t address, const Culprit& culprit) {
  if (Niu* niu = niu_at(address)) return niu->read(address % niu_span_bytes, culprit);
  if (address == hw::tile::cycles_high_latched) return cycles_high_;
  if (address == hw::tile::cycles_low) {
    const uint64_t cycles = context_.now() + clock_lead_cycles[place_.node.x];
    cycles_high_ = static_cast<uint32_t>(cycles >> 32);
    return cycles_low_ = static_cast<uint32_t>(cycles);
  }
  if (address == hw::tile::debug_data) return sampled_ = debug_signals(culprit);
  if (is_semaphore(address)) return sampled_ = coprocessor().semaphore((address - hw::tile::semaphores) / 4);
  if (const uint32_t* word = control_register(address)) return *word;
  context_.stop(HazardKind::unmodelled, culprit, "read {:#x} of core {}, which is no RAM or known register",
                address, to_string(place_));
}

void Tile::write_register(uint32_t address, uint32_t value, const Culprit& culprit, Hart* writer) {
  if (Niu* niu = niu_at(address); niu != nullptr && writer != nullptr) {
    return niu->write(address % niu_span_bytes, value, *writer);
  }
  if (is_semaphore(address) && writer != nullptr) {
    coprocessor().move_semaphore((address - hw::tile::semaphores) / 4,
                                 (value & hw::tile::semaphore_down) == 0, context_.now());
    pushed_ = true;
    return;
  }
  uint32_t* word = control_register(address);
  if (word == nullptr) {
    context_.stop(HazardKind::unmodelled, culprit,
                  "wrote {:#x} to {:#x} of core {}, which is no RAM or known register", value, address,
                  to_string(place_));
  }
  if (address == hw::tile::soft_reset) set_soft_reset(value, culprit);
  *word = value;
  wake_pollers();
}

std::string Tile::describe_address(uint32_t address) {
  if (address < hw::tile::l1_bytes) return fmt::format("L1 {:#x}", address);
  const uint32_t noc = (address - hw::niu::base(0)) / niu_span_bytes;
  if (noc >= noc_count) return fmt::format("register {:#x}", address);
  return fmt::format("NoC {} {}", noc, Niu::describe_register(address % niu_span_bytes));
}

uint32_t Tile::reset_pc(hw::Hart hart) const {
  const uint32_t thread = static_cast<uint32_t>(hart) - static_cast<uint32_t>(hw::Hart::trisc0);
  if (thread < trisc_reset_pc_.size() && (trisc_reset_pc_enable_ >> thread & 1) != 0) {
    return trisc_reset_pc_[thread];
  }
  if (hart == hw::Hart::ncrisc && (ncrisc_reset_pc_enable_ & 1) != 0) return ncrisc_reset_pc_;
  return hw::tile::default_reset_pc[static_cast<uint32_t>(hart)];
}

void Tile::set_soft_reset(uint32_t value, const Culprit& culprit) {
  if ((value & ~hw::tile::reset_all_harts) != 0) {
    context_.stop(HazardKind::forbidden_reset, culprit,
                  "set reset bits {:#x} of core {}, which can spoil its arithmetic until the chip is reset",
                  value & ~hw::tile::reset_all_harts, to_string(place_));
  }
  for (uint32_t index = 0; index < hw::hart_count; ++index) {
    const uint32_t bit = hw::tile::reset_bit[index];
    const auto hart = static_cast<hw::Hart>(index);
    if (((value ^ soft_reset_) & bit) == 0) continue;
    if ((value & bit) != 0) {
      harts_[index].enter_reset();
      code_.forget();
      const uint32_t thread = index - static_cast<uint32_t>(hw::Hart::trisc0);
      if (coprocessor_ && thread < trisc_reset_pc_.size()) coprocessor_->reset_hart(thread);
      continue;
    }
    started_ = true;
    if (hart == hw::Hart::brisc) ++context_.counters.core_boots;
    if (spoiled_by_) {
      context_.note(
          HazardKind::failed_boot, *spoiled_by_,
          "core {} does not start, because it received this hart's multicast to more than four cores",
          to_string(place_));
    } else {
      harts_[index].leave_reset(reset_pc(hart));
    }
  }
}

tensix::Coprocessor& Tile::make_coprocessor() {
  const std::span bytes{reinterpret_cast<uint8_t*>(l1_.data()), l1_.size_bytes()};
  coprocessor_.emplace(bytes, context_.garbage.next(),
                       context_.adversity.active() ? tensix::Timing::erratic : tensix::Timing::calibrated,
                       &traffic_);
  coprocessor_->soil(dirt_);
  return *coprocessor_;
}

void Tile::await_coprocessor() {
  pushed_ = false;
  const uint64_t due = coprocessor().next_event();
  if (due >= coprocessor_due_) return;
  coprocessor_due_ = due;
  context_.scheduler.at(due, [this, due] {
    if (due != coprocessor_due_) return;
    coprocessor_due_ = tensix::never;
    advance_coprocessor();
  });
}

void Tile::advance_coprocessor() {
  coprocessor().advance(context_.now());
  if (const tensix::Fault* fault = coprocessor().fault()) {
    const bool hazard = fault->kind == tensix::Fault::Kind::hazard;
    context_.stop(hazard ? HazardKind::tensix : HazardKind::unmodelled,
                  {place_.x, place_.y, trisc_of(fault->thread), fault->pc}, "{}: {}", fault->name,
                  fault->message);
  }
  await_coprocessor();
  for (Hart& hart : harts_) {
    hart.notice_coprocessor();
    hart.notice_changes();
  }
}

void Tile::set_stalled(bool stalled) {
  stalled_ = stalled;
  if (stalled) return;
  for (Hart& hart : harts_) hart.resume_after_stall();
}

std::string Tile::describe() const {
  if (!started_) return {};
  std::string text;
  for (const Hart& hart : harts_) text += (text.empty() ? "" : "; ") + hart.describe();
  for (uint32_t thread = 0; coprocessor_ && thread < trisc_reset_pc_.size(); ++thread) {
    const std::string wait = coprocessor_->describe_wait(thread);
    if (!wait.empty()) text += fmt::format("; in Tensix thread {}, {}", thread, wait);
  }
  return text;
}

}  // namespace fttt::fake
