// Source: tt-isa-documentation, BlackholeA0/PCIExpressTile and WormholeB0/NoC/Ordering.md.
#include "runtime/fake/bars.hpp"

#include <cmath>
#include <cstring>

#include "firmware/hw/niu.hpp"
#include "firmware/hw/pcie.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

constexpr Culprit the_host;
constexpr uint32_t register_bytes = sizeof(uint32_t);
constexpr uint32_t bar_64_bit_prefetchable = 0xC;
constexpr uint32_t command_bus_master = 1U << 2;
constexpr uint32_t coordinate_bits = 6;

}  // namespace

// Each BAR sits at its own multiple of 2^36.
uint32_t Bars::read_config(uint32_t offset) {
  if (offset == hw::pcie::config_id) return hw::pcie::blackhole_id << 16 | hw::pcie::vendor_id;
  if (offset == hw::pcie::config_command) return hw::pcie::command_memory_on | command_bus_master;
  for (const uint32_t bar : {0, 2, 4}) {
    if (offset == hw::pcie::config_bar(bar)) return bar_64_bit_prefetchable;
    if (offset == hw::pcie::config_bar(bar + 1)) return (bar + 1) << 4;
  }
  return 0;
}

bool Bars::is_window(uint32_t bar, uint64_t offset) {
  if (bar == 4) return offset < hw::pcie::bar4_bytes;
  return bar == 0 && offset < hw::tlb::small_count * hw::tlb::small_bytes;
}

Bars::Target Bars::resolve(uint32_t bar, uint64_t offset, uint64_t bytes) {
  const hw::tlb::Layout& layout = bar == 0 ? hw::tlb::small : hw::tlb::large;
  const uint64_t window_bytes = uint64_t{1} << layout.window_bits;
  const uint32_t window = offset / window_bytes + (bar == 0 ? 0 : hw::tlb::small_count);
  const auto refuse = [&](HazardKind kind, std::string_view why) {
    context_.stop(kind, the_host, "accessed {} bytes at {:#x} of window {}: {}", bytes, offset % window_bytes,
                  window, why);
  };
  if (bytes == 0) refuse(HazardKind::empty_transfer, "an empty transfer can take the card off the bus");
  if (!fits_within(offset % window_bytes, bytes, window_bytes))
    refuse(HazardKind::bad_window, "it ends sooner");

  unsigned __int128 setting = 0;
  for (uint32_t word = hw::tlb::register_words; word-- > 0;) {
    const uint32_t index = window * hw::tlb::register_words + word;
    if (!window_words_written_[index]) refuse(HazardKind::bad_window, "it was never aimed");
    setting = setting << 32 | window_words_[index];
  }
  const auto field = [setting](uint32_t first, uint32_t bits) {
    return static_cast<uint64_t>(setting >> first) & ((uint64_t{1} << bits) - 1);
  };
  if (field(layout.static_vc, 1) != 0) refuse(HazardKind::bad_window, "a static channel can hang the card");
  if (field(layout.multicast, 1) != 0 || field(layout.linked, 1) != 0) {
    refuse(HazardKind::unmodelled, "it multicasts or is linked");
  }
  const Place& place =
      noc_.floorplan().at(field(layout.x_end, coordinate_bits), field(layout.y_end, coordinate_bits));
  if (place.kind == Place::Kind::pcie) refuse(HazardKind::unmodelled, "it is aimed at the PCIe tile itself");

  const Target target{{&place, field(0, layout.x_end) << layout.window_bits | offset % window_bytes},
                      static_cast<uint32_t>(field(layout.noc, 1)),
                      static_cast<hw::tlb::Ordering>(field(layout.ordering, 2))};
  noc_.endpoints().check(target.location, bytes, the_host);
  noc_.endpoints().note_use(place, target.noc, the_host);
  return target;
}

void Bars::check_register_access(uint32_t bar, uint64_t offset, size_t bytes) {
  if (bytes != 0 && (offset | bytes) % register_bytes == 0) return;
  context_.stop(HazardKind::bad_address, the_host,
                "accessed {} bytes at {:#x} of BAR{}, which has only whole words", bytes, offset, bar);
}

uint32_t Bars::read_register(uint32_t bar, uint64_t offset) {
  const Place& tile = noc_.floorplan().pcie();
  if (bar == 0 && offset == hw::pcie::niu_in_bar0 + hw::niu::physical_node_id) {
    return hw::niu::pack_xy(tile.node.x, tile.node.y);
  }
  if (bar == 0 && offset == hw::pcie::niu_in_bar0 + hw::niu::config) return hw::niu::config_translation_on;
  if (const auto word = noc_.endpoints().host_memory().read_iatu(offset); bar == 2 && word) return *word;
  context_.stop(HazardKind::unmodelled, the_host, "read {:#x} of BAR{}", offset, bar);
}

void Bars::write_register(uint32_t bar, uint64_t offset, uint32_t value) {
  if (bar == 2 && noc_.endpoints().host_memory().write_iatu(offset, value)) return;
  const uint64_t index = (offset - hw::tlb::registers) / register_bytes;
  if (bar == 0 && index < window_words) {
    window_words_[index] = value;
    window_words_written_.set(index);
    return;
  }
  const bool clears_a_stride = bar == 0 && index < window_words + hw::tlb::strided_count && value == 0;
  if (clears_a_stride) return;
  context_.stop(HazardKind::unmodelled, the_host, "wrote {:#x} to {:#x} of BAR{}", value, offset, bar);
}

void Bars::pass_time(double cycles) {
  context_.scheduler.run_until(context_.now() + static_cast<uint64_t>(std::ceil(cycles)));
}

void Bars::read(uint32_t bar, uint64_t offset, std::span<std::byte> out) {
  if (!is_window(bar, offset)) {
    check_register_access(bar, offset, out.size());
    for (size_t done = 0; done < out.size(); done += register_bytes) {
      const uint32_t value = read_register(bar, offset + done);
      std::memcpy(&out[done], &value, sizeof value);
    }
    return pass_time(2 * timing::pcie_one_way);
  }
  const Target target = resolve(bar, offset, out.size());
  const Node pcie = noc_.floorplan().pcie().node;
  const Node tile = target.location.place->node;
  const uint64_t arrives = context_.now() + timing::pcie_one_way + flight_cycles(target.noc, pcie, tile);
  context_.scheduler.run_until(std::max(arrives, acknowledged_writes_land_));
  noc_.endpoints().read(target.location, out, the_host);
  const size_t after_first_word = out.size() - std::min<size_t>(out.size(), register_bytes);
  pass_time(flight_cycles(target.noc, tile, pcie) + timing::pcie_one_way +
            static_cast<double>(after_first_word) / timing::bar_read_rate);
}

void Bars::write(uint32_t bar, uint64_t offset, std::span<const std::byte> data) {
  if (!is_window(bar, offset)) {
    check_register_access(bar, offset, data.size());
    for (size_t done = 0; done < data.size(); done += register_bytes) {
      uint32_t value = 0;
      std::memcpy(&value, &data[done], sizeof value);
      write_register(bar, offset + done, value);
    }
    return;
  }
  const Target target = resolve(bar, offset, data.size());
  const bool to_dram = target.location.place->kind == Place::Kind::dram;
  context_.counters.last_bar_write_cycle = context_.now();
  pass_time(static_cast<double>(data.size()) /
            (to_dram ? timing::bar_write_dram_rate : timing::bar_write_l1_rate));
  if (!to_dram) return post(target, data);
  // Uploads are too large to hold a copy of, so they land at once.
  context_.counters.bar_dram_write_bytes += data.size();
  noc_.endpoints().write(target.location, data, the_host);
}

// Strict writes keep their order. A read waits for all but posted ones.
void Bars::post(const Target& target, std::span<const std::byte> data) {
  uint64_t lands = context_.now() + timing::pcie_one_way + context_.adversity.packet_delay() +
                   flight_cycles(target.noc, noc_.floorplan().pcie().node, target.location.place->node);
  if (target.ordering == hw::tlb::Ordering::strict) {
    lands = strict_writes_land_ = std::max(lands, strict_writes_land_ + 1);
  }
  if (target.ordering != hw::tlb::Ordering::posted) {
    acknowledged_writes_land_ = std::max(acknowledged_writes_land_, lands);
  }
  PostedWrite& write = posted_.take();
  write.location = target.location;
  write.data.assign(data.begin(), data.end());
  context_.scheduler.at(lands, [this, &write] {
    noc_.endpoints().write(write.location, write.data, the_host);
    posted_.give_back(write);
  });
}

}  // namespace fttt::fake
