#include "runtime/fake/chip.hpp"

#include <utility>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/fair_mutex.hpp"
#include "runtime/fake/bars.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {

namespace {

constexpr uint64_t longest_run_cycles = uint64_t{1} << 44;  // Hours. Links count time in doubles.

// A single long step may only be a pause, and many short ones may wait for another thread.
class VainWait {
 public:
  // True once, when the host has waited too long since the chip last did anything.
  bool add(uint64_t cycles) {
    constexpr uint32_t least_steps = 16;
    constexpr uint64_t least_cycles = 1'000'000;
    const auto too_long = [&] { return steps_ >= least_steps && cycles_ >= least_cycles; };
    if (too_long()) return false;
    ++steps_;
    cycles_ += std::min(cycles, least_cycles);
    return too_long();
  }

 private:
  uint64_t steps_ = 0, cycles_ = 0;
};

}  // namespace

struct Chip::Parts {
  Parts(const Options& options, Dram dram, std::vector<Pages> l1)
      : context{options},
        floorplan{options},
        noc{context, floorplan, std::move(dram), std::move(l1), !options.powered_down},
        bars{context, noc},
        failing_access{options.faults.failing_access} {}

  Result<void> schedule_faults() {
    const Faults& faults = context.options.faults;
    if (faults.lose_card_cycle)
      context.scheduler.at(*faults.lose_card_cycle, [this] { host_memory().cut_link(); });
    if (const auto& bad = faults.bad_dram) {
      if (floorplan.missing_bank().value_or(hw::grid::banks) == bad->bank ||
          bad->address >= context.options.bank_bytes())
        return fail(Errc::invalid, "the fake's bad-dram lies outside its working DRAM");
    }
    if (!faults.stall) return {};
    const Place* place = find(Place::Kind::tensix, faults.stall->x, faults.stall->y);
    if (place == nullptr) {
      return fail(Errc::invalid, "the fake cannot stall ({}, {}): it is not a working core", faults.stall->x,
                  faults.stall->y);
    }
    context.scheduler.at(faults.stall->cycle,
                         [this, place] { noc.endpoints().tile(*place).set_stalled(true); });
    return {};
  }

  // Runs the chip's units, unless something has stopped them.
  template <class Action>
  Result<void> operate(const Action& action) {
    try {
      if (!fault) action();
    } catch (const Halt& halt) {
      fault = halt.error;
    }
    if (fault) return Failure{*fault};
    return {};
  }

  Result<void> count_access() {
    const uint64_t number = ++context.counters.bar_accesses;
    if (number != failing_access) return {};
    return fail(Errc::io, "access {} to the fake chip failed, as the test asked", number);
  }

  const Place* find(Place::Kind kind, uint32_t x, uint32_t y) const {
    const Place& place = floorplan.at(x, y);
    return place.x == x && place.y == y && place.kind == kind ? &place : nullptr;
  }

  std::string describe_core(uint32_t x, uint32_t y) {
    const Place* place = find(Place::Kind::tensix, x, y);
    const Tile* tile = place != nullptr ? noc.endpoints().existing_tile(*place) : nullptr;
    return tile != nullptr ? tile->describe() : std::string{};
  }

  void report_deadlock() {
    std::string waits;
    for (uint32_t row = 0; row < hw::grid::tensix_rows; ++row) {
      for (const uint32_t x : hw::grid::tensix_x) {
        const uint32_t y = hw::grid::tensix_first_y + row;
        const std::string wait = describe_core(x, y);
        if (!wait.empty()) waits += fmt::format(". Core ({}, {}): {}", x, y, wait);
      }
    }
    context.note(HazardKind::deadlock, {}, "keeps waiting for a chip on which nothing more can happen{}",
                 waits);
  }

  HostMemory& host_memory() { return noc.endpoints().host_memory(); }

  FairMutex mutex;
  Context context;
  Floorplan floorplan;
  Noc noc;
  Bars bars;
  std::optional<Error> fault;
  uint64_t failing_access;
  VainWait vain_wait;
};

Result<std::unique_ptr<Chip>> Chip::create(const Options& options) {
  if (options.dirty_core) {
    const auto [x, y] = *options.dirty_core;
    if (std::make_unique<Floorplan>(options)->at(x, y).kind != Place::Kind::tensix) {
      return fail(Errc::invalid, "the fake's dirty-core ({}, {}) is not a working core", x, y);
    }
  }
  Dram dram = FT_TRY(Dram::open(options));
  Random random{~options.seed};
  auto l1 = FT_TRY(
      garbage_pages(size_t{hw::grid::tensix_columns} * hw::grid::tensix_rows, hw::tile::l1_bytes, random));
  auto parts = std::make_unique<Parts>(options, std::move(dram), std::move(l1));
  FT_TRY(parts->schedule_faults());
  return std::unique_ptr<Chip>{new Chip{std::move(parts)}};
}

Chip::Chip(std::unique_ptr<Parts> parts) : parts_{std::move(parts)} {}
Chip::~Chip() = default;

uint32_t Chip::read_config(uint32_t offset) const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->host_memory().link_up() ? Bars::read_config(offset) : hw::pcie::dead_read;
}

Result<void> Chip::read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out) {
  const std::lock_guard lock{parts_->mutex};
  FT_TRY(parts_->count_access());
  parts_->context.counters.bar_read_bytes += out.size();
  if (parts_->host_memory().link_up()) return parts_->operate([&] { parts_->bars.read(bar, offset, out); });
  std::fill(out.begin(), out.end(), std::byte{0xFF});
  return {};
}

Result<void> Chip::write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data) {
  const std::lock_guard lock{parts_->mutex};
  FT_TRY(parts_->count_access());
  parts_->context.counters.bar_write_bytes += data.size();
  if (Bars::is_window(bar, offset)) parts_->vain_wait = {};
  if (!parts_->host_memory().link_up()) return {};
  return parts_->operate([&] { parts_->bars.write(bar, offset, data); });
}

void Chip::attach_host_memory(uint64_t bus_address, std::span<std::byte> memory) {
  const std::lock_guard lock{parts_->mutex};
  parts_->host_memory().attach(bus_address, memory);
}

void Chip::detach_host_memory(uint64_t bus_address) {
  const std::lock_guard lock{parts_->mutex};
  parts_->host_memory().detach(bus_address);
}

Result<RunEnd> Chip::run(uint64_t cycles) {
  const std::lock_guard lock{parts_->mutex};
  Scheduler& scheduler = parts_->context.scheduler;
  const uint64_t limit = scheduler.now() + std::min(cycles, longest_run_cycles);
  bool& written = parts_->host_memory().written;
  const bool was_quiet = scheduler.empty() && !written;
  FT_TRY(parts_->operate([&] { scheduler.run_until(limit, written); }));
  if (!was_quiet) {
    parts_->vain_wait = {};
  } else if (parts_->host_memory().link_up() && parts_->vain_wait.add(cycles)) {
    parts_->report_deadlock();
  }
  if (std::exchange(written, false)) return RunEnd::wrote_host_memory;
  return scheduler.empty() ? RunEnd::quiet : RunEnd::elapsed;
}

Result<void> Chip::pass_time(uint64_t cycles) {
  const std::lock_guard lock{parts_->mutex};
  Scheduler& scheduler = parts_->context.scheduler;
  return parts_->operate(
      [&] { scheduler.run_until(scheduler.now() + std::min(cycles, longest_run_cycles)); });
}

uint64_t Chip::cycle() const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->context.now();
}

bool Chip::is_quiet() const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->fault || parts_->context.scheduler.empty();
}

Counters Chip::counters() const {
  const std::lock_guard lock{parts_->mutex};
  Counters counters = parts_->context.counters;
  counters.cycle = parts_->context.now();
  return counters;
}

std::vector<Hazard> Chip::hazards() const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->context.hazards();
}

std::optional<Error> Chip::fault() const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->fault;
}

std::string Chip::describe_core(uint32_t x, uint32_t y) const {
  const std::lock_guard lock{parts_->mutex};
  return parts_->describe_core(x, y);
}

Result<void> Chip::stall_core(uint32_t x, uint32_t y, bool stalled) {
  const std::lock_guard lock{parts_->mutex};
  const Place* place = parts_->find(Place::Kind::tensix, x, y);
  if (place == nullptr) return fail(Errc::invalid, "cannot stall ({}, {}): it is not a working core", x, y);
  parts_->noc.endpoints().tile(*place).set_stalled(stalled);
  return {};
}

void Chip::set_throttled(bool throttled) {
  const std::lock_guard lock{parts_->mutex};
  parts_->noc.endpoints().arc().set_throttled(throttled);
}

void Chip::reset_harts() {
  const std::lock_guard lock{parts_->mutex};
  for (Tile* tile : parts_->noc.endpoints().existing_tiles()) tile->reset_harts();
}

void Chip::lose_card() {
  const std::lock_guard lock{parts_->mutex};
  parts_->host_memory().cut_link();
}

void Chip::fail_access(uint64_t nth) {
  const std::lock_guard lock{parts_->mutex};
  parts_->failing_access = checked_add(parts_->context.counters.bar_accesses, nth).value_or(0);
}

Result<void> Chip::corrupt_dram(uint32_t x, uint32_t y, uint64_t address, uint64_t bytes) {
  constexpr uint64_t piece_bytes = 1 << 16;
  const std::lock_guard lock{parts_->mutex};
  const Place* port = parts_->find(Place::Kind::dram, x, y);
  if (port == nullptr || !fits_within(address, bytes, parts_->context.options.bank_bytes())) {
    return fail(Errc::invalid, "cannot corrupt {} bytes at {:#x} of ({}, {}): no working bank has them",
                bytes, address, x, y);
  }
  Dram& dram = parts_->noc.endpoints().dram();
  std::vector<std::byte> piece;
  for (uint64_t done = 0; done < bytes; done += piece.size()) {
    piece.resize(std::min(piece_bytes, bytes - done));
    FT_TRY(dram.read(port->bank, address + done, piece));
    for (std::byte& byte : piece) byte = ~byte;
    FT_TRY(dram.write(port->bank, address + done, piece));
  }
  return {};
}

Result<void> Chip::power_down_dram() {
  const std::lock_guard lock{parts_->mutex};
  return parts_->noc.endpoints().dram().lose_contents();
}

}  // namespace fttt::fake
