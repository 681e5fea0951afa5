#include "tests/support/card.hpp"

namespace fttt::test {

std::shared_ptr<Slot> slot_of(const std::string& spec) { return must(find_slot(spec)); }

std::unique_ptr<Card> open_card(const std::string& spec, Access access) {
  return must(Card::open(slot_of(spec), access));
}

}  // namespace fttt::test
