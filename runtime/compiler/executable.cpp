#include "runtime/compiler/executable.hpp"

#include <algorithm>

namespace fttt::compiler {

bool Executable::strays() const {
  return multicasts() && std::ranges::any_of(placement().groups, &library::Group::strays);
}

uint32_t Executable::max_destinations() const {
  uint32_t most = 0;
  for (const library::Group& group : placement().groups) {
    for (const Rect& piece : group.pieces) most = std::max(most, piece.cores());
  }
  return multicasts() ? most : 0;
}

}  // namespace fttt::compiler
