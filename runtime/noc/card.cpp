#include "runtime/noc/card.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/tile.hpp"
#include "runtime/backend/chip_checks.hpp"
#include "runtime/backend/poll.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/log.hpp"
#include "runtime/noc/lane.hpp"

namespace fttt {
namespace {

constexpr std::chrono::seconds dram_training_timeout{10};
constexpr std::chrono::milliseconds clock_timeout{3 * hw::arc::telemetry_period_ms};
// The part of a core's registers that the NoC reaches: debug and reset, then the two NIUs.
constexpr uint64_t core_registers_begin = 0xFFB1'2000;
constexpr uint64_t core_registers_end = 0xFFB4'0000;

bool is_training(const Topology& topology) {
  return std::any_of(topology.absent_banks.begin(), topology.absent_banks.end(),
                     [](const AbsentBank& bank) { return bank.cause == AbsentBank::Cause::untrained; });
}

// Just after a reset the banks are still training, and leaving one out would move every tensor.
Result<Topology> discover(noc::Connection& connection, Access access) {
  Telemetry telemetry;
  FT_TRY(poll(connection.backend(), dram_training_timeout, [&]() -> Result<bool> {
    telemetry = FT_TRY(connection.read_telemetry());
    const auto seen = topology_from(telemetry);
    return seen ? !is_training(*seen) : seen.error().code != Errc::unavailable;
  }));
  Topology topology = FT_TRY(topology_from(telemetry));
  // An owner has just asked for the full clock, which telemetry shows only from its next refresh.
  if (access == Access::owner && topology.clock_mhz != 0 && topology.clock_mhz <= hw::arc::idle_clock_mhz) {
    FT_TRY(poll(connection.backend(), clock_timeout, [&]() -> Result<bool> {
      topology.clock_mhz = FT_TRY(connection.read_telemetry())[hw::arc::tag::clock_mhz];
      return topology.clock_mhz > hw::arc::idle_clock_mhz;
    }));
  }
  topology.pcie_mesh.x = FT_TRY(read_pcie_node_id(connection.backend())) % hw::grid::coordinate_limit;
  return topology;
}

}  // namespace

struct Card::State {
  State(std::shared_ptr<Slot> from, std::unique_ptr<Backend> backend, Access granted)
      : slot{std::move(from)}, access{granted}, link{backend->link()}, connection{std::move(backend)} {}

  // The lane for bulk data, if the range may be accessed at all.
  Result<noc::Lane*> lane_for(NocCoord tile, uint64_t address, uint64_t bytes) {
    const std::optional<uint32_t> bank = topology.bank_at(tile);
    if (!bank && !topology.has_core(tile)) {
      return fail(Errc::invalid,
                  "{} is neither a working core nor the host's port of a working bank on this {}",
                  to_string(tile), topology.board);
    }
    if (bytes == 0) return fail(Errc::invalid, "an empty transfer at {:#x} on {}", address, to_string(tile));
    const uint64_t limit = bank ? topology.bank_bytes : hw::tile::l1_bytes;
    if (!fits_within(address, bytes, limit)) {
      return fail(Errc::invalid, "{} bytes at {:#x} lie outside the {} of {}, which ends at {:#x}", bytes,
                  address, bank ? "DRAM" : "L1", to_string(tile), limit);
    }
    return bank ? &banks[*bank] : &l1;
  }

  Result<void> check_word(NocCoord tile, uint64_t address) {
    if (address % sizeof(uint32_t) != 0) {
      return fail(Errc::invalid, "the word at {:#x} on {} is not aligned", address, to_string(tile));
    }
    if (topology.has_core(tile) && address >= core_registers_begin && address < core_registers_end) return {};
    FT_TRY(lane_for(tile, address, sizeof(uint32_t)));
    return {};
  }

  Result<void> require_owner() const {
    if (access == Access::owner) return {};
    return fail(Errc::permission, "{} is open only for reading", slot->name());
  }

  std::shared_ptr<Slot> slot;
  Access access;
  HostLink link;
  Topology topology;
  bool warned_of_host_memory = false;
  noc::Connection connection;  // Outlives the lanes.
  noc::Lane control{connection, WindowKind::control};
  noc::Lane doorbell{connection, WindowKind::control};
  noc::Lane l1{connection, WindowKind::bulk};
  std::deque<noc::Lane> banks;
};

Card::Card(std::unique_ptr<State> state) : state_{std::move(state)} {}

Card::~Card() {
  // A window's next user will aim it elsewhere. If the card does not answer, nothing is on its way either.
  static_cast<void>(settle());
  static_cast<void>(state_->doorbell.settle());
}

Result<std::unique_ptr<Card>> Card::open(std::string_view spec, Access access) {
  return open(FT_TRY(find_slot(spec)), access);
}

Result<std::unique_ptr<Card>> Card::open(std::shared_ptr<Slot> slot, Access access) {
  const std::string name = slot->name();
  auto backend = slot->connect(access);
  if (!backend) return in_context(name, backend.error());
  auto state = std::make_unique<State>(std::move(slot), std::move(*backend), access);
  auto topology = discover(state->connection, access);
  if (!topology) return in_context(name, topology.error());
  state->topology = std::move(*topology);

  for (const AbsentBank& bank : state->topology.absent_banks) {
    if (bank.cause == AbsentBank::Cause::fused_off || access != Access::owner) continue;
    warn(fmt::format("{}: {}", name, describe_untrained(bank)));
  }
  // The few large windows are left to the owner, who uploads.
  const bool large = access == Access::owner && state->link.large_windows > 0;
  while (state->banks.size() < state->topology.banks.size()) {
    state->banks.emplace_back(state->connection, large ? WindowKind::large_bulk : WindowKind::bulk);
  }
  return std::unique_ptr<Card>{new Card{std::move(state)}};
}

const Topology& Card::topology() const { return state_->topology; }
const HostLink& Card::link() const { return state_->link; }
const std::shared_ptr<Slot>& Card::slot() const { return state_->slot; }

CardCounters Card::counters() const {
  const noc::Connection& totals = state_->connection;
  return {totals.bytes_read, totals.bytes_written, totals.aims, totals.read_backs};
}

Result<void> Card::read(NocCoord tile, uint64_t address, std::span<std::byte> out) {
  return FT_TRY(state_->lane_for(tile, address, out.size()))->read(tile, address, out);
}

Result<void> Card::write(NocCoord tile, uint64_t address, std::span<const std::byte> data) {
  FT_TRY(write_unsettled(tile, address, data));
  return FT_TRY(state_->lane_for(tile, address, data.size()))->settle();
}

Result<void> Card::write_unsettled(NocCoord tile, uint64_t address, std::span<const std::byte> data) {
  FT_TRY(state_->require_owner());
  return FT_TRY(state_->lane_for(tile, address, data.size()))->write(tile, address, data);
}

Result<void> Card::settle() {
  for (noc::Lane& bank : state_->banks) FT_TRY(bank.settle());
  return state_->l1.settle();
}

Result<uint32_t> Card::read32(NocCoord tile, uint64_t address) {
  FT_TRY(state_->check_word(tile, address));
  uint32_t value = 0;
  FT_TRY(state_->control.read(tile, address, std::as_writable_bytes(std::span{&value, 1})));
  return value;
}

Result<void> Card::write32(NocCoord tile, uint64_t address, uint32_t value) {
  FT_TRY(state_->require_owner());
  FT_TRY(state_->check_word(tile, address));
  FT_TRY(state_->control.write(tile, address, std::as_bytes(std::span{&value, 1})));
  return state_->control.settle();
}

Result<void> Card::aim_doorbell(NocCoord core, uint32_t address) {
  FT_TRY(state_->require_owner());
  FT_TRY(state_->lane_for(core, address, sizeof(uint32_t)));
  FT_TRY(state_->check_word(core, address));
  return state_->doorbell.hold(core, address);
}

Result<void> Card::ring_doorbell(uint32_t value) { return state_->doorbell.post(value); }

Result<std::optional<HostMemory>> Card::host_memory(size_t bytes) {
  FT_TRY(state_->require_owner());
  if (bytes == 0) return fail(Errc::invalid, "no host memory was asked for");
  return state_->connection.exclusively([&](Backend& backend) -> Result<std::optional<HostMemory>> {
    const auto memory = backend.map_host_memory(bytes);
    if (memory) return *memory;
    if (memory.error().code != Errc::unavailable) return Failure{memory.error()};
    if (!std::exchange(state_->warned_of_host_memory, true)) {
      warn(fmt::format("{}: no host memory, so results are read through the BAR, which is slow: {}",
                       state_->slot->name(), memory.error().message));
    }
    return std::optional<HostMemory>{};
  });
}

Result<HostMemory> Card::share_host_memory(const SharedPages& pages) {
  FT_TRY(state_->require_owner());
  return state_->connection.exclusively([&](Backend& backend) { return backend.share_host_memory(pages); });
}

Result<void> Card::arm_cleanup(NocCoord core, uint64_t address, uint32_t value) {
  FT_TRY(state_->require_owner());
  FT_TRY(state_->check_word(core, address));
  return state_->connection.exclusively([&](Backend& backend) {
    return backend.set_cleanup(NocWrite{core, address, value});
  });
}

Result<void> Card::disarm_cleanup() {
  return state_->connection.exclusively([](Backend& backend) { return backend.set_cleanup(std::nullopt); });
}

void Card::abandon() {
  state_->connection.refuse_access();
  for (noc::Lane* lane : {&state_->control, &state_->doorbell, &state_->l1}) lane->close();
  for (noc::Lane& bank : state_->banks) bank.close();
  state_->connection.abandon();
}

Instant Card::now() { return state_->connection.backend().now(); }

Result<void> Card::idle(Instant since) {
  FT_TRY(state_->connection.usable());
  return state_->connection.backend().idle(now() - since);
}

Result<void> Card::check_alive() { return state_->connection.check_alive(); }

Result<bool> Card::has_other_owner() {
  return state_->connection.exclusively([](Backend& backend) { return backend.has_other_owner(); });
}

std::vector<uint32_t> Card::possible_owners() {
  const auto ask = [](Backend& backend) -> Result<std::vector<uint32_t>> {
    return backend.possible_owners();
  };
  return state_->connection.exclusively(ask).value_or(std::vector<uint32_t>{});
}

Result<Telemetry> Card::read_telemetry() { return state_->connection.read_telemetry(); }

}  // namespace fttt
