#include "tests/support/card.hpp"

#include "runtime/capi/handles.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {

std::shared_ptr<Slot> slot_of(const std::string& spec) {
  const std::string kind = spec.substr(0, spec.find(':'));
  if (kind != "standin" && kind != "standin-pci") return must(find_slot(spec));
  return StandIn::make({.chip = "fake" + spec.substr(kind.size()), .driver_bound = kind == "standin"})
      ->slot();
}

std::unique_ptr<Card> open_card(const std::string& spec, Access access) {
  return must(Card::open(slot_of(spec), access));
}

ft_tt_device* open_handle(const std::string& spec) {
  return new ft_tt_device{must(Device::open(open_card(spec)))};
}

}  // namespace fttt::test
