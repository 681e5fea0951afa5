#include "runtime/device/image.hpp"

#include <cstdint>

namespace fttt {

std::span<const std::byte> firmware_image() {
  static constexpr uint32_t words[] = {
#include "image.inc"
  };
  return std::as_bytes(std::span{words});
}

}  // namespace fttt
