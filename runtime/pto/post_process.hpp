// The fields of B.FPATR and the operands that they add. Source: B.FPATR.asl, postprocess.asl.
#pragma once

#include "runtime/pto/bundle.hpp"
#include "runtime/pto/rejection.hpp"

namespace fttt::pto {

enum class Parameter : uint8_t { none, scalar, vector };

// A conversion of the result. Mode 0 converts nothing, and so has no types.
struct PreQuant {
  std::optional<DType> accumulator{}, output{};
  Parameter parameter = Parameter::none;
};

// Empty for a reserved mode.
std::optional<PreQuant> pre_quant_mode(uint32_t mode);

inline constexpr uint32_t relu_plain = 1, relu_scalar_slope = 2, relu_vector_slope = 3;

// The fault is TileLegality.
Verdict<void> check_post_process(const PostProcess& post);

// The columns that one group maximum covers, for a legal, non-zero code.
constexpr uint32_t group_columns(uint32_t group_n) { return group_n == 1 ? 8 : 16 * (group_n - 1); }

// What a matrix operation's tile is for.
enum class Role : uint8_t {
  c,
  a,
  a_scale,
  b,
  b_scale,
  bias,
  c_scale,
  row_max_in,
  quant,
  slope,
  d,
  row_max,
  group_max
};

std::string_view name_of(Role role);

// What follows the mathematical operands, in stream order.
std::vector<Role> extra_sources(const PostProcess& post);
std::vector<Role> extra_destinations(const PostProcess& post);
uint32_t extra_scalars(const PostProcess& post);

}  // namespace fttt::pto
