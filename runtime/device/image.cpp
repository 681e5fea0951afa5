#include "runtime/device/image.hpp"

#include <algorithm>
#include <cstdint>

#include "firmware/abi/l1.hpp"

namespace fttt {

std::span<const std::byte> firmware_image() {
  static constexpr uint32_t words[] = {
#include "image.inc"
  };
  return std::as_bytes(std::span{words});
}

std::span<const std::byte> common_segment(std::span<const std::byte> image) {
  return image.first(std::min<size_t>(image.size(), abi::l1::image_bytes));
}

std::span<const std::byte> worker_segment(std::span<const std::byte> image) {
  return image.subspan(std::min<size_t>(image.size(), abi::l1::worker_code));
}

}  // namespace fttt
