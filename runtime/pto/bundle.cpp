#include "runtime/pto/bundle.hpp"

namespace fttt::pto {

Affine Bundle::register_value(size_t slot) const {
  return scalar && scalar->sources.at(slot) != 0 && slot < values.size() ? values[slot] : Affine{};
}

std::vector<const Source*> Bundle::sources() const {
  std::vector<const Source*> found;
  found.reserve(2 * bindings.size());
  for (const Binding& binding : bindings) {
    for (const auto& source : binding.sources) {
      if (source) found.push_back(&*source);
    }
  }
  return found;
}

std::vector<Destination> Bundle::destinations() const {
  std::vector<Destination> found;
  for (const Binding& binding : bindings) {
    if (binding.destination) found.push_back(*binding.destination);
  }
  return found;
}

}  // namespace fttt::pto
