// What cannot be checked on the device under test is reported as skipped, on a line that starts with "skip:".
#pragma once

#include <doctest/doctest.h>

#include <string_view>

namespace fttt::test {

struct SkipIf {
  bool condition;
  const char* reason;

  void fill(doctest::detail::TestCase& test) const {
    if (!condition) return;
    test.m_skip = true;
    test.m_description = reason;
  }
};

// Skips a whole case: TEST_CASE("..." * skip_if(condition, "reason")).
inline SkipIf skip_if(bool condition, const char* reason) { return {condition, reason}; }

// For a case in tests/device that makes a fake chip of its own, and so would say nothing of another back end.
// A run on another back end fails if an unmarked case does not ask for device_spec().
SkipIf only_on_fake();

// Reports that the running case leaves out one of its checks. Repeats within a case count once.
void skip_check(std::string_view reason);

}  // namespace fttt::test
