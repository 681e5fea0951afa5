#include "runtime/pto/matrix.hpp"

#include <bit>

#include "runtime/base/arithmetic.hpp"

namespace fttt::pto {
namespace {

constexpr uint32_t max_local_rows = 32;
constexpr uint32_t max_cooperative_rows = 128;

Verdict<DType> accumulator_for(const Operation& operation, const MatrixHeader& header) {
  if (operation.is_matrix_with(code::mx)) {
    if (is_mx_input(header.left) && is_mx_input(header.right)) return DType::fp32;
  } else {
    const auto accumulator = accumulator_of(header.left);
    if (accumulator && accumulator == accumulator_of(header.right)) return *accumulator;
  }
  return forbid(Fault::tile_legality, "", "{} cannot multiply {} by {}", operation.name, name_of(header.left),
                name_of(header.right));
}

Verdict<void> check_dimensions(const Operation& operation, const MatrixHeader& header) {
  constexpr Fault illegal = Fault::tile_legality;
  const bool gemv = operation.is_matrix_with(code::gemv);
  const bool cooperative = header.shared_sources != 0;
  const uint32_t most_rows = gemv ? 1 : cooperative ? max_cooperative_rows : max_local_rows;
  if (header.m < 1 || header.m > most_rows) {
    return forbid(illegal, "", "{} takes an M of 1 to {}, not {}", operation.name, most_rows, header.m);
  }
  if (header.n < 1 || header.n > max_extent || header.k < 1 || header.k > max_extent) {
    return forbid(illegal, "", "N and K must be 1 to {}, not {} and {}", max_extent, header.n, header.k);
  }
  if (cooperative && gemv) return forbid(illegal, "", "{} takes no Shared operands", operation.name);
  if (cooperative && !(std::has_single_bit(header.n) && std::has_single_bit(header.k))) {
    return forbid(illegal, "", "with Shared operands N and K must be powers of two, not {} and {}", header.n,
                  header.k);
  }
  return {};
}

// A and B with their scales, but for those that are Shared: none, B's, or all.
Verdict<void> add_factors(const Operation& operation, const MatrixHeader& header, std::vector<Role>& roles) {
  const bool left_scaled = operation.is_matrix_with(code::mx) && has_mx_scale(header.left);
  const bool right_scaled = operation.is_matrix_with(code::mx) && has_mx_scale(header.right);
  const uint32_t right_tiles = right_scaled ? 2 : 1;
  const uint32_t all_tiles = right_tiles + (left_scaled ? 2 : 1);
  const bool left_local = header.shared_sources != all_tiles;
  const bool right_local = header.shared_sources == 0;
  if (left_local && !right_local && header.shared_sources != right_tiles) {
    return forbid(Fault::tile_legality, "", "{} takes 0, {} or {} Shared sources here, not {}",
                  operation.name, right_tiles, all_tiles, header.shared_sources);
  }
  if ((left_local && header.post.transpose_a) || (right_local && header.post.transpose_b)) {
    return forbid(Fault::tile_legality, left_local && header.post.transpose_a ? "A" : "B",
                  "only a Shared operand can be transposed");
  }
  if (left_local) roles.push_back(Role::a);
  if (left_local && left_scaled) roles.push_back(Role::a_scale);
  if (right_local) roles.push_back(Role::b);
  if (right_local && right_scaled) roles.push_back(Role::b_scale);
  return {};
}

}  // namespace

Verdict<MatrixSignature> matrix_signature(const Operation& operation, const MatrixHeader& header) {
  const DType accumulator = FT_TRY(accumulator_for(operation, header));
  FT_TRY(check_post_process(header.post));
  const PreQuant mode = pre_quant_mode(header.post.pre_quant).value_or(PreQuant{});
  if (mode.accumulator.value_or(accumulator) != accumulator) {
    return forbid(Fault::tile_legality, "", "pre-quant mode {} does not convert from {}",
                  header.post.pre_quant, name_of(accumulator));
  }
  const bool accumulates = operation.is_matrix_with(code::acc);
  const bool may_scale_c = accumulates && !operation.is_matrix_with(code::gemv) && accumulator == DType::fp32;
  if (header.post.c_scale && !may_scale_c) {
    return forbid(Fault::tile_legality, "", "c-scale is only for TMATMUL_ACC and TMATMUL_MX_ACC in FP32");
  }
  FT_TRY(check_dimensions(operation, header));

  MatrixSignature signature{.accumulator = accumulator, .output = mode.output.value_or(accumulator)};
  signature.sources.reserve(operation.sources);
  if (accumulates) signature.sources.push_back(Role::c);
  FT_TRY(add_factors(operation, header, signature.sources));
  if (operation.is_matrix_with(code::bias)) signature.sources.push_back(Role::bias);
  signature.mathematical_sources = signature.sources.size();
  for (const Role role : extra_sources(header.post)) signature.sources.push_back(role);
  signature.destinations.push_back(Role::d);
  for (const Role role : extra_destinations(header.post)) signature.destinations.push_back(role);
  return signature;
}

std::optional<Shape> shape_for(Role role, const MatrixHeader& header, const MatrixSignature& signature,
                               Layout left_layout) {
  switch (role) {
    case Role::a:
      return Shape{left_layout, header.left, header.m, header.k};
    case Role::b:
      return Shape{Layout::n8, header.right, header.k, header.n};
    case Role::c:
      return Shape{left_layout, signature.accumulator, header.m, header.n};
    case Role::d:
      return Shape{left_layout, signature.output, header.m, header.n};
    case Role::bias:
      return Shape{Layout::row_major, signature.accumulator, 1, header.n};
    case Role::c_scale:
      return Shape{Layout::m32, DType::u8, header.m, 1};
    case Role::quant:
    case Role::slope:
      return Shape{Layout::row_major, DType::u64, 1, header.n};
    case Role::row_max_in:
    case Role::row_max:
      return Shape{Layout::row_major, signature.accumulator, header.m, 1};
    case Role::group_max:
      return Shape{Layout::row_major, signature.accumulator, header.m,
                   ceil_div(header.n, group_columns(header.post.group_n))};
    case Role::a_scale:
    case Role::b_scale:
      break;
  }
  return std::nullopt;
}

}  // namespace fttt::pto
