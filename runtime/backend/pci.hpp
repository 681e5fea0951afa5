// pci:ADDRESS, with no kernel driver: the BARs come from sysfs, and there is no host memory.
#pragma once

#include "runtime/backend/system.hpp"

namespace fttt {

// `address` is as lspci prints it, with or without the domain.
Result<std::shared_ptr<Slot>> pci_slot(std::shared_ptr<System> system, const std::string& address);

}  // namespace fttt
