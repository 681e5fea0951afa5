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

std::vector<std::shared_ptr<Slot>> slots_of(const std::string& list) {
  if (!list.starts_with("standin")) return must(find_slots(list));
  std::vector<std::shared_ptr<Slot>> slots;
  for (const std::string& spec : split_specs(list)) slots.push_back(slot_of(spec));
  return slots;
}

std::unique_ptr<Card> open_card(const std::string& spec, Access access) {
  return must(Card::open(slot_of(spec), access));
}

ft_tt_device* open_handle(const std::string& spec) {
  return new ft_tt_device{must(cards::open(slots_of(spec)))};
}

}  // namespace fttt::test
