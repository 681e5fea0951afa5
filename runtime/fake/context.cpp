#include "runtime/fake/context.hpp"

#include <algorithm>

namespace fttt::fake {

Hazard Context::record(HazardKind kind, const Culprit& culprit, fmt::string_view format,
                       fmt::format_args args) {
  constexpr int kept_of_each_kind = 32;
  Hazard hazard{kind, culprit, now(), fmt::vformat(format, args)};
  const auto same_kind = [kind](const Hazard& other) { return other.kind == kind; };
  if (std::count_if(hazards_.begin(), hazards_.end(), same_kind) < kept_of_each_kind) {
    hazards_.push_back(hazard);
  }
  return hazard;
}

void Context::halt(const Hazard& hazard) {
  throw Halt{{Errc::io, "the fake chip stopped at the hazard " + to_string(hazard)}};
}

}  // namespace fttt::fake
