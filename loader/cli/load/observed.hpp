// A device's cards, open only for reading. That works while they are in use, and keeps them awake.
#pragma once

#include "loader/stage/stores.hpp"

namespace fttt::cli {

class Observed {
 public:
  static Result<Observed> open(const std::vector<std::shared_ptr<Slot>>& slots);

  std::span<const std::unique_ptr<Card>> cards() const { return cards_; }
  // Reads their directories. What it gives lasts until the next call.
  Result<stage::Stores> read_stores();

 private:
  std::vector<std::unique_ptr<Card>> cards_;
  std::vector<std::unique_ptr<Store>> stores_;
};

}  // namespace fttt::cli
