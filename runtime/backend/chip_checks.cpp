#include "runtime/backend/chip_checks.hpp"

#include "firmware/hw/arc.hpp"
#include "firmware/hw/niu.hpp"
#include "firmware/hw/pcie.hpp"
#include "firmware/hw/tile.hpp"
#include "runtime/base/log.hpp"

namespace fttt {
namespace {

Failure link_lost() {
  return fail(
      Errc::no_device,
      "the card reads as all ones, so its PCIe link is lost; reset it with `tt-smi -r`, or power-cycle "
      "the host");
}

}  // namespace

Result<void> require_blackhole(uint32_t vendor, uint32_t device) {
  if (vendor == (hw::pcie::dead_read & 0xFFFF)) return link_lost();
  if (vendor != hw::pcie::vendor_id) {
    return fail(Errc::no_device,
                "PCI device {:04x}:{:04x} is not a Tenstorrent card; run ft-info to list them", vendor,
                device);
  }
  if (device == hw::pcie::blackhole_id) return {};
  const char* family = device == hw::pcie::wormhole_id    ? "a Wormhole"
                       : device == hw::pcie::grayskull_id ? "a Grayskull"
                                                          : "an unknown";
  return fail(Errc::unsupported,
              "this is {} card ({:04x}:{:04x}) and libfttt drives only Blackhole; choose another device",
              family, vendor, device);
}

Result<uint32_t> read_pcie_node_id(Backend& backend) {
  const uint32_t id = FT_TRY(backend.read_pcie_niu(hw::niu::physical_node_id));
  if (id == hw::pcie::dead_read) return link_lost();
  return id;
}

Result<void> require_usable_noc(Backend& backend) {
  FT_TRY(read_pcie_node_id(backend));
  if ((FT_TRY(backend.read_pcie_niu(hw::niu::config)) & hw::niu::config_translation_on) == 0) {
    return fail(Errc::unsupported,
                "the card's firmware left coordinate translation off; update it with tt-flash");
  }
  return {};
}

uint32_t power_flags_for(Access access) {
  return access == Access::owner ? hw::arc::power::all : hw::arc::power::all & ~hw::arc::power::full_clock;
}

void warn_power_refused() {
  warn(
      "the card's firmware refused the power request, so the card may run at its idle clock; update it with "
      "tt-flash");
}

uint64_t read_back_address(uint64_t address) {
  return address >= hw::tile::local_ram ? hw::tile::soft_reset : address - address % sizeof(uint32_t);
}

Failure owned_by(const std::vector<uint32_t>& pids) {
  std::string holders;
  for (const uint32_t pid : pids) holders += fmt::format("{}{}", holders.empty() ? "process " : " or ", pid);
  return fail(Errc::busy, "busy: held by {}; wait for it to finish, or choose another device",
              holders.empty() ? "a process that is not visible from here" : holders);
}

}  // namespace fttt
