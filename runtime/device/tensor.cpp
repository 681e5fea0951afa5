#include "runtime/device/tensor.hpp"

#include <fmt/core.h>

namespace fttt {

std::string describe(const TensorShape& shape) {
  static constexpr const char* formats[] = {"FP32", "BF16", "Bfp8_b", "Bfp4_b", "Bfp6_b"};
  return fmt::format("a {} x {} {} {}", shape.rows, shape.columns,
                     formats[static_cast<uint32_t>(shape.format)],
                     shape.kind == TensorShape::Kind::weight ? "weight" : "tensor");
}

}  // namespace fttt
