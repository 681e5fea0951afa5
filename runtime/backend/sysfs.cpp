#include "runtime/backend/sysfs.hpp"

#include <algorithm>
#include <charconv>
#include <cinttypes>
#include <cstdio>

#include "firmware/hw/pcie.hpp"

namespace fttt {
namespace {

const char* const pci_devices = "/sys/bus/pci/devices";

// Empty if there is no such file.
std::string first_line(System& system, const std::string& path) {
  const std::string text = system.read_file(path).value_or("");
  return text.substr(0, text.find('\n'));
}

// `resources` has a line for each BAR, which starts with its first and last address.
uint64_t bar_size(std::string_view resources, uint32_t bar) {
  for (uint32_t line = 0; line < bar; ++line) resources.remove_prefix(resources.find('\n') + 1);
  uint64_t first = 0;
  uint64_t last = 0;
  const int fields = std::sscanf(std::string{resources}.c_str(), "%" SCNx64 " %" SCNx64, &first, &last);
  return fields == 2 && first != 0 && last > first ? last - first + 1 : 0;
}

}  // namespace

std::optional<uint64_t> parse_number(std::string_view text) {
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

std::string pci_directory(const std::string& address) { return fmt::format("{}/{}", pci_devices, address); }

HostLink read_host_link(System& system, const std::string& address) {
  const auto line = [&](const char* name) { return first_line(system, pci_directory(address) + "/" + name); };
  const auto speed = [&](const char* name) {
    const std::string text = line(name);
    return text.starts_with("Unknown") ? "" : text.substr(0, text.find(" PCIe"));
  };
  HostLink link;
  link.pci_address = address;
  link.speed = speed("current_link_speed");
  link.max_speed = speed("max_link_speed");
  link.lanes = parse_number(line("current_link_width")).value_or(0);
  link.max_lanes = parse_number(line("max_link_width")).value_or(0);
  link.numa_node = parse_number(line("numa_node"));
  const std::string domain = line("iommu_group/type");
  link.iommu = domain.starts_with("DMA") ? "on" : domain == "identity" ? "passthrough" : "off";
  const uint64_t bar4 = bar_size(system.read_file(pci_directory(address) + "/resource").value_or(""), 4);
  link.large_windows = std::min<uint64_t>(bar4 / hw::tlb::large_bytes, hw::tlb::large_count);
  return link;
}

std::vector<FoundCard> find_cards(System& system) {
  std::vector<uint64_t> numbers;
  for (const std::string& name : system.list(kmd_directory)) {
    if (const auto number = parse_number(name)) numbers.push_back(*number);
  }
  std::sort(numbers.begin(), numbers.end());
  std::vector<FoundCard> cards;
  cards.reserve(numbers.size());
  for (const uint64_t number : numbers) {
    const auto address =
        system.link_name(fmt::format("/sys/class/tenstorrent/tenstorrent!{}/device", number));
    cards.push_back({number, address.value_or("")});
  }

  std::vector<std::string> addresses = system.list(pci_devices);
  std::sort(addresses.begin(), addresses.end());
  for (const std::string& address : addresses) {
    const bool ours =
        first_line(system, pci_directory(address) + "/vendor") == fmt::format("{:#06x}", hw::pcie::vendor_id);
    const bool listed = std::any_of(cards.begin(), cards.end(),
                                    [&](const FoundCard& card) { return card.pci_address == address; });
    if (ours && !listed) cards.push_back({std::nullopt, address});
  }
  return cards;
}

}  // namespace fttt
