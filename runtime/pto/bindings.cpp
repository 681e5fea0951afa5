#include "runtime/pto/bindings.hpp"

#include "runtime/pto/post_process.hpp"

namespace fttt::pto {
namespace {

constexpr size_t max_matrix_sources = 9;
constexpr size_t max_matrix_destinations = 3;

// Until it is allocated a destination is only a hand, so distinct destinations need different hands.
Verdict<void> check_distinct(const std::vector<Destination>& destinations, Fault fault) {
  for (size_t later = 1; later < destinations.size(); ++later) {
    for (size_t earlier = 0; earlier < later; ++earlier) {
      if (destinations[earlier].hand != destinations[later].hand) continue;
      return forbid(fault, "", "a matrix operation's destinations must be distinct, but two are in hand {}",
                    destinations[later].hand);
    }
  }
  return {};
}

Verdict<void> check_scalars(const ScalarBinding& scalar, size_t used, Fault fault) {
  if (scalar.destination != 0) return forbid(fault, "", "the scalar binding must write no register");
  for (size_t slot = used; slot < scalar.sources.size(); ++slot) {
    if (scalar.sources[slot] == 0) continue;
    return forbid(fault, "", "the scalar binding fills slot {}, but the operation takes {} scalars", slot,
                  used);
  }
  return {};
}

}  // namespace

Verdict<void> check_bindings(const Operation& operation, const Bundle& bundle, size_t source_count,
                             Fault fault) {
  if (operation.is_matrix() && !bundle.post) return forbid(fault, "", "{} needs B.FPATR", operation.name);
  if (!operation.is_matrix() && bundle.post) return forbid(fault, "", "{} takes no B.FPATR", operation.name);
  const PostProcess post = bundle.post.value_or(PostProcess{});

  const std::vector<Destination> destinations = bundle.destinations();
  const size_t sources = bundle.sources().size();
  if (operation.is_matrix()) {
    FT_TRY(check_distinct(destinations, fault));
    if (sources > max_matrix_sources || destinations.size() > max_matrix_destinations) {
      return forbid(fault, "", "a matrix operation has at most 9 sources and 3 destinations, not {} and {}",
                    sources, destinations.size());
    }
  }
  const size_t wanted_destinations = operation.destinations + extra_destinations(post).size();
  if (destinations.size() != wanted_destinations) {
    return forbid(fault, "", "destination count: {} takes {} here, not {}", operation.name,
                  wanted_destinations, destinations.size());
  }
  const size_t wanted_sources = source_count + extra_sources(post).size();
  if (sources != wanted_sources) {
    return forbid(fault, "", "source count: {} takes {} here, not {}", operation.name, wanted_sources,
                  sources);
  }
  for (const Binding& binding : bundle.bindings) {
    if (binding.last == (&binding == &bundle.bindings.back())) continue;
    return forbid(fault, "", "the final binding, and no other, must be marked last");
  }
  if (bundle.scalar) return check_scalars(*bundle.scalar, operation.scalars + extra_scalars(post), fault);
  return {};
}

}  // namespace fttt::pto
