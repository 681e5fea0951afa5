// The part of the workload that leans on the guards of an exchange between cards.
#pragma once

#include <cstdint>
#include <span>

namespace fttt::test {

// On a list of two fakes that run `image`.
void exchange_between_cards(uint32_t seed, std::span<const std::byte> image);

}  // namespace fttt::test
