// Property tests, by RapidCheck. Inside a property, draw values with pick() or `*generator`, and check them
// with RC_ASSERT. A failure is shrunk to a small example.
#pragma once

#include <rapidcheck.h>
#include <rapidcheck/detail/TestListenerAdapter.h>

#include <sstream>

#include "tests/support/support.hpp"

namespace fttt::test {

// Tries `property` on that many cases. They are the same in every run, unless $FTTT_TEST_SEED is changed.
template <class Property>
void check_property(int cases, Property property) {
  const rc::detail::TestParams parameters{.seed = property_seed(), .maxSuccess = cases};
  rc::detail::TestListenerAdapter silent;
  const auto result = rc::detail::checkProperty(rc::detail::toProperty(property), {}, parameters, silent, {});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  CHECK_MESSAGE(result.template is<rc::detail::SuccessResult>(), "seed ", parameters.seed, ": ",
                report.str());
}

// From `low` to `high` inclusive, evenly from the first case on; RapidCheck's own ranges start narrow.
template <class Integer>
rc::Gen<Integer> between(Integer low, std::type_identity_t<Integer> high) {
  return rc::gen::resize(rc::kNominalSize, rc::gen::inRange<Integer>(low, high + 1));
}

template <class Integer>
Integer pick(Integer low, std::type_identity_t<Integer> high) {
  return *between(low, high);
}

// Any 32 bits. It is not shrunk, so it suits bulk data, and seeds from which such data is made.
inline rc::Gen<uint32_t> any_bits() {
  return rc::gen::noShrink(rc::gen::resize(rc::kNominalSize, rc::gen::arbitrary<uint32_t>()));
}

}  // namespace fttt::test
