// The part of the workload that leans on the guards of the vector unit, of attention, and of reading ahead.
#pragma once

#include <random>

#include "runtime/device/device.hpp"

namespace fttt::test {

void attend_over_three_spans(const std::shared_ptr<Device>& device, std::mt19937& random);
void gate_on_a_grid(const std::shared_ptr<Device>& device, std::mt19937& random);
void read_ahead_behind_a_writer(const std::shared_ptr<Device>& device, std::mt19937& random);

}  // namespace fttt::test
