// The device under test, as a Card.
#pragma once

#include <fttt/device.h>

#include "runtime/noc/card.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

// As find_slot(), and also "standin[:OPTIONS]" and "standin-pci[:OPTIONS]": the kmd and pci back ends over
// a stand-in for the kernel, with a new fake chip of those options behind it.
std::shared_ptr<Slot> slot_of(const std::string& spec);
std::vector<std::shared_ptr<Slot>> slots_of(const std::string& list);

std::unique_ptr<Card> open_card(const std::string& spec = device_spec(), Access access = Access::owner);

// The same, or a list, as a handle of the public interface, which the caller closes.
ft_tt_device* open_handle(const std::string& spec = device_spec());

}  // namespace fttt::test
