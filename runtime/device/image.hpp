// The firmware that every core runs, on a card, on ttsim and on the fake alike.
#pragma once

#include <cstddef>
#include <span>

namespace fttt {

// L1 from address 0 to the end of the second segment.
std::span<const std::byte> firmware_image();

// The code of every core, for address 0.
std::span<const std::byte> common_segment(std::span<const std::byte> image);
// The code that only workers have, for abi::l1::worker_code. It is empty in an image of one segment.
std::span<const std::byte> worker_segment(std::span<const std::byte> image);

}  // namespace fttt
