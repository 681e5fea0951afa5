// card:N, through the vendor's kernel driver.
#pragma once

#include "runtime/backend/system.hpp"

namespace fttt {

std::shared_ptr<Slot> kmd_slot(std::shared_ptr<System> system, uint32_t number);

}  // namespace fttt
