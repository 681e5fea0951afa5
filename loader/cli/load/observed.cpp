#include "loader/cli/load/observed.hpp"

#include "runtime/cards/list.hpp"

namespace fttt::cli {

Result<Observed> Observed::open(const std::vector<std::shared_ptr<Slot>>& slots) {
  Observed observed;
  for (const auto& slot : slots) observed.cards_.push_back(FT_TRY(Card::open(slot, Access::observer)));
  return observed;
}

// The owner may be committing, which can look like damage once but not repeatedly.
Result<stage::Stores> Observed::read_stores() {
  constexpr int attempts = 3;
  stores_.clear();
  std::vector<stage::Stores::Member> members;
  for (const std::unique_ptr<Card>& card : cards_) {
    auto store = FT_TRY(Store::open(*card));
    for (int attempt = 1; attempt < attempts && !store->health(); ++attempt)
      store = FT_TRY(Store::open(*card));
    members.push_back({store.get(), cards::card_name(stores_.size(), *card->slot())});
    stores_.push_back(std::move(store));
  }
  return stage::Stores{std::move(members)};
}

}  // namespace fttt::cli
