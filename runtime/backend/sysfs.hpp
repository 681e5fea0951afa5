// What the host's kernel says about its cards.
#pragma once

#include "runtime/backend/system.hpp"

namespace fttt {

inline constexpr char kmd_directory[] = "/dev/tenstorrent";

// `address` is whole, as in "0000:01:00.0".
std::string pci_directory(const std::string& address);

// All but the driver's name.
HostLink read_host_link(System& system, const std::string& address);

struct FoundCard {
  std::optional<uint32_t> number;  // Of its node, if tt-kmd serves it.
  std::string pci_address;         // Empty if sysfs does not tell.

  std::string spec() const { return number ? "card:" + std::to_string(*number) : "pci:" + pci_address; }
};

// Every Tenstorrent card of any family. None is opened.
std::vector<FoundCard> find_cards(System& system);

// Decimal digits and nothing else.
std::optional<uint64_t> parse_number(std::string_view text);

}  // namespace fttt
