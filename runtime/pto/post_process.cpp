#include "runtime/pto/post_process.hpp"

#include <array>

namespace fttt::pto {
namespace {

struct ScaledMode {
  DType accumulator, output;
  uint32_t with_scalar, with_vector;
};

constexpr std::array<ScaledMode, 12> scaled_modes{{
    {DType::s32, DType::s8, 3, 2},
    {DType::s32, DType::fp16, 5, 4},
    {DType::s32, DType::s16, 13, 12},
    {DType::s32, DType::s4x2, 17, 18},
    {DType::s32, DType::s16, 19, 20},
    {DType::s32, DType::bf16, 35, 39},
    {DType::fp32, DType::s8, 24, 23},
    {DType::fp32, DType::hif8, 25, 28},
    {DType::fp32, DType::e4m3, 26, 37},
    {DType::fp32, DType::fp32, 27, 38},
    {DType::fp32, DType::fp16, 32, 33},
    {DType::fp32, DType::bf16, 34, 36},
}};

constexpr PreQuant unconverted{};
constexpr uint32_t pre_quant_fp16 = 1;
constexpr uint32_t max_group_n = 9;

Parameter parameter_of(const PostProcess& post) {
  return pre_quant_mode(post.pre_quant).value_or(PreQuant{}).parameter;
}

}  // namespace

std::optional<PreQuant> pre_quant_mode(uint32_t mode) {
  if (mode == 0) return unconverted;
  if (mode == pre_quant_fp16) return PreQuant{DType::fp32, DType::fp16};
  if (mode == pre_quant_bf16) return PreQuant{DType::fp32, DType::bf16};
  for (const ScaledMode& scaled : scaled_modes) {
    if (mode == scaled.with_scalar) return PreQuant{scaled.accumulator, scaled.output, Parameter::scalar};
    if (mode == scaled.with_vector) return PreQuant{scaled.accumulator, scaled.output, Parameter::vector};
  }
  return std::nullopt;
}

Verdict<void> check_post_process(const PostProcess& post) {
  constexpr Fault illegal = Fault::tile_legality;
  if (!pre_quant_mode(post.pre_quant))
    return forbid(illegal, "", "pre-quant mode {} is reserved", post.pre_quant);
  if (post.relu > relu_vector_slope)
    return forbid(illegal, "", "the ReLU mode must be 0 to 3, not {}", post.relu);
  if (post.group_n > max_group_n) return forbid(illegal, "", "group_n must be 0 to 9, not {}", post.group_n);
  if (post.group_max != (post.group_n != 0)) {
    return forbid(illegal, "", "group_max and group_n must be set together");
  }
  if (post.row_max_init && !post.row_max) return forbid(illegal, "", "row_max_init needs row_max");
  if (post.max_abs && !post.row_max && !post.group_max) {
    return forbid(illegal, "", "max_abs needs row_max or group_max");
  }
  return {};
}

std::string_view name_of(Role role) {
  constexpr std::array names{"C",        "A",     "AScale", "B", "BScale", "Bias",    "CScale",
                             "RowMaxIn", "Quant", "PReLU",  "D", "RowMax", "GroupMax"};
  return names.at(static_cast<size_t>(role));
}

std::vector<Role> extra_sources(const PostProcess& post) {
  std::vector<Role> roles;
  if (post.c_scale) roles.push_back(Role::c_scale);
  if (post.row_max && post.row_max_init) roles.push_back(Role::row_max_in);
  if (parameter_of(post) == Parameter::vector) roles.push_back(Role::quant);
  if (post.relu == relu_vector_slope) roles.push_back(Role::slope);
  return roles;
}

std::vector<Role> extra_destinations(const PostProcess& post) {
  std::vector<Role> roles;
  if (post.row_max) roles.push_back(Role::row_max);
  if (post.group_max) roles.push_back(Role::group_max);
  return roles;
}

uint32_t extra_scalars(const PostProcess& post) {
  return (parameter_of(post) == Parameter::scalar ? 1 : 0) + (post.relu == relu_scalar_slope ? 1 : 0);
}

}  // namespace fttt::pto
