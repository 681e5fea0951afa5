// The firmware that every core runs, on a card, on ttsim and on the fake alike.
#pragma once

#include <cstddef>
#include <span>

namespace fttt {

std::span<const std::byte> firmware_image();

}  // namespace fttt
