// The device under test, with its firmware.
#pragma once

#include <cstdlib>
#include <cstring>

#include "runtime/backend/fake.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/support/card.hpp"
#include "tests/support/workload.hpp"

namespace fttt::test {

inline std::shared_ptr<Device> open_device(const std::string& spec = device_spec()) {
  return must(Device::open(open_card(spec)));
}

inline bool same_bits(std::span<const float> left, std::span<const float> right) {
  return left.size() == right.size() && std::memcmp(left.data(), right.data(), left.size_bytes()) == 0;
}

// `full` under `make soak`, and otherwise `quick`.
inline uint32_t repeats(uint32_t quick, uint32_t full) {
  return std::getenv("FTTT_TEST_SOAK") != nullptr ? full : quick;
}

// The fake's first hazard; empty if there was none. Other back ends cannot tell, which is reported as a skip.
inline std::string first_hazard(Device& device) {
  const fake::Chip* chip = fake_behind(device.card().slot());
  if (chip == nullptr) skip_check("only the fake reports hazards");
  return chip == nullptr || chip->hazards().empty() ? "" : to_string(chip->hazards().front());
}

}  // namespace fttt::test
