// Random raw traces, for property tests.
#pragma once

#include <utility>

#include "tests/host/trace/recordings.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {

inline constexpr uint32_t max_random_records = 300;

// Few ids, lanes and times, so that ranges nest, cross, tie and go unmatched. Each payload is unique.
inline rc::Gen<std::vector<Written>> any_records() {
  const auto any_choices = rc::gen::container<std::vector<uint32_t>>(between(0U, 4 * 8 * 3 * 24 - 1));
  return rc::gen::map(
      rc::gen::resize(max_random_records, any_choices), [](const std::vector<uint32_t>& choices) {
        std::vector<Written> records;
        int64_t now = -50;
        for (uint32_t choice : choices) {
          const auto below = [&](uint32_t limit) { return std::exchange(choice, choice / limit) % limit; };
          now += below(4);
          Written written{below(2), below(2), below(2), 1 + below(3), below(24), 0, now};
          written.kind = written.kind < 21 ? written.kind % 2 : written.kind - 19;  // 3 and 4 are no kinds.
          written.payload = records.size();
          records.push_back(written);
        }
        return records;
      });
}

}  // namespace fttt::test
