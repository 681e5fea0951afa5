// Runs a sample on a device, through the public interface.
#pragma once

#include <fttt/launch.hpp>

#include "tests/support/programs/generator.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {

ft_tt::Tensor put_on_card(const ft_tt::Device& device, const SampleTensor& tensor);

// Every tensor's values after the launches.
std::vector<std::vector<float>> launched(const ft_tt::Device& device, const ft_tt::Plan& plan,
                                         const Sample& sample, std::span<const uint32_t> scalars = {},
                                         bool twice = false);

bool have_same_bits(const std::vector<float>& left, const std::vector<float>& right);

}  // namespace fttt::test
