#include "runtime/fake/endpoints.hpp"

#include "firmware/hw/arc.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {
namespace {

// The erratum is about requests that meet. After this long, a port has surely finished with one NoC.
constexpr uint64_t port_rest_cycles = 10'000;

void halt_on_error(const Result<void>& result) {
  if (!result) throw Halt{result.error()};
}

}  // namespace

Endpoints::Endpoints(Context& context, const Floorplan& floorplan, Noc& noc, Dram dram, std::vector<Pages> l1,
                     bool powered)
    : context_{context},
      noc_{noc},
      bank_bytes_{context.options.bank_bytes()},
      dram_{std::move(dram)},
      arc_{context, floorplan, *this, powered},
      host_memory_{context},
      l1_{std::move(l1)} {}

Endpoints::~Endpoints() = default;

Tile& Endpoints::tile(const Place& place) {
  std::unique_ptr<Tile>& tile = tiles_[place.node.index()];
  if (tile) return *tile;
  tile = std::make_unique<Tile>(context_, noc_, place, l1_[l1_used_++].get());
  const std::pair<uint32_t, uint32_t> core{place.x, place.y};
  if (context_.options.dirty_core.value_or(core) == core) tile->soil(context_.options.dirt);
  return *tile;
}

std::vector<Tile*> Endpoints::existing_tiles() const {
  std::vector<Tile*> made;
  for (const std::unique_ptr<Tile>& tile : tiles_) {
    if (tile) made.push_back(tile.get());
  }
  return made;
}

void Endpoints::check(const Location& location, uint64_t bytes, const Culprit& culprit) const {
  const Place& place = *location.place;
  const uint64_t address = location.address;
  const auto refuse = [&](HazardKind kind, std::string_view why) {
    context_.stop(kind, culprit, "accessed {} bytes at {:#x} of {}: {}", bytes, address, to_string(place),
                  why);
  };
  switch (place.kind) {
    case Place::Kind::nothing:
      return refuse(HazardKind::bad_address, "no core, DRAM port, ARC or PCIe tile has this coordinate");
    case Place::Kind::dead:
      return refuse(HazardKind::dead_tile, "it is fused off or untrained");
    case Place::Kind::tensix: {
      if (!arc_.powers(hw::arc::power::tensix_clocks)) refuse(HazardKind::powered_down, "its clock is off");
      const bool one_register = address >= hw::tile::local_ram && address <= UINT32_MAX &&
                                bytes == sizeof(uint32_t) && address % bytes == 0;
      if (one_register || fits_within(address, bytes, hw::tile::l1_bytes)) return;
      return refuse(HazardKind::bad_address, "that is neither inside L1 nor one whole register");
    }
    case Place::Kind::dram:
      if (!arc_.powers(hw::arc::power::dram_awake)) refuse(HazardKind::powered_down, "DRAM is asleep");
      if (fits_within(address, bytes, bank_bytes_)) return;
      return refuse(HazardKind::bad_address, "that is past the end of the bank");
    case Place::Kind::pcie:
      return host_memory_.check(address, bytes, culprit);
    case Place::Kind::arc:
      return;
  }
}

void Endpoints::note_use(const Place& place, uint32_t noc, const Culprit& culprit) {
  if (place.kind != Place::Kind::dram) return;
  PortUse& last = port_uses_[place.node.index()];
  if (last.noc != noc && context_.now() < last.until) {
    context_.object(HazardKind::dram_port_shared, culprit,
                    "uses DRAM port {} on NoC {}, and {} uses it on NoC {}; give each NoC its own port",
                    to_string(place), noc, to_string(last.culprit), last.noc);
  }
  last = {context_.now() + port_rest_cycles, noc, culprit};
}

void Endpoints::read(const Location& from, std::span<std::byte> out, const Culprit& culprit) {
  switch (from.place->kind) {
    case Place::Kind::dram:
      return halt_on_error(dram_.read(from.place->bank, from.address, out));
    case Place::Kind::pcie:
      return host_memory_.read(from.address, out, culprit);
    case Place::Kind::arc:
      return arc_.read(from.address, out, culprit);
    default:
      return tile(*from.place).read(from.address, out, culprit);
  }
}

void Endpoints::write(const Location& to, std::span<const std::byte> data, const Culprit& culprit) {
  switch (to.place->kind) {
    case Place::Kind::dram:
      return halt_on_error(dram_.write(to.place->bank, to.address, data));
    case Place::Kind::pcie:
      return host_memory_.write(to.address, data, culprit);
    case Place::Kind::arc:
      return arc_.write(to.address, data, culprit);
    default:
      return tile(*to.place).write(to.address, data, culprit);
  }
}

}  // namespace fttt::fake
