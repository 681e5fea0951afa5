// A weight from float values on the host.
#pragma once

#include <functional>
#include <optional>
#include <span>

#include "loader/stage/stores.hpp"

namespace fttt::stage {

// The one tensor of a model that make_weight() stages.
inline constexpr std::string_view weight_tensor_name = "weight";

struct WeightSpec {
  tile::Format format = tile::Format::bfp8;  // bf16, bfp8 or bfp4.
  uint32_t inputs = 0, outputs = 0;          // K and N.
  uint32_t experts = 1;
  std::optional<std::string> name = std::nullopt;  // Stages it as this model; otherwise it is transient.
};

// Fills `out` with rows of K values, from row `first` of [experts * N, K]. It is called in order.
using RowSource = std::function<Result<void>(uint64_t first, uint32_t rows, float* out)>;

// DRAM is taken before the first row is asked for. A value that is not finite is refused.
Result<Tensor> make_weight(const Stores& stores, const WeightSpec& spec, const RowSource& source);

// `values` is row-major [experts, N, K].
Result<Tensor> make_weight(const Stores& stores, const WeightSpec& spec, std::span<const float> values);

}  // namespace fttt::stage
