#include "runtime/pto/domain.hpp"

#include <algorithm>
#include <limits>

namespace fttt::pto {
namespace {

// The variables are the loops' indices, then the member's index, then the scalars.
constexpr uint32_t first_scalar_variable = max_loop_depth + 1;
constexpr uint32_t variable_count = first_scalar_variable + max_scalars;

template <class AffineType>
auto& step_of(AffineType& affine, uint32_t variable) {
  if (variable >= first_scalar_variable) return affine.per_scalar[variable - first_scalar_variable];
  return variable < max_loop_depth ? affine.per_loop[variable] : affine.per_member;
}

uint32_t index_of(const Point& point, uint32_t variable) {
  if (variable >= first_scalar_variable) return point.scalars[variable - first_scalar_variable];
  return variable < max_loop_depth ? point.indices[variable] : point.member;
}

uint32_t steps_within(const Domain& domain, uint32_t variable) {
  return index_of(domain.high, variable) - index_of(domain.low, variable);
}

int64_t saturate(__int128 value) {
  using Limits = std::numeric_limits<int64_t>;
  return static_cast<int64_t>(std::clamp<__int128>(value, Limits::min(), Limits::max()));
}

}  // namespace

Interval range_of(const Affine& affine, const Domain& domain) {
  __int128 low = affine.base;
  __int128 high = affine.base;
  for (uint32_t variable = 0; variable < variable_count; ++variable) {
    const __int128 step = step_of(affine, variable);
    if (step == 0) continue;
    const __int128 first = step * index_of(domain.low, variable);
    const __int128 last = step * index_of(domain.high, variable);
    low += std::min(first, last);
    high += std::max(first, last);
  }
  return {saturate(low), saturate(high)};
}

Affine rebase(const Affine& affine, const Domain& domain) {
  Affine result = affine;
  for (uint32_t depth = 0; depth < max_loop_depth; ++depth) {
    result.base = advance(result.base, affine.per_loop[depth], domain.low.indices[depth]);
    if (steps_within(domain, depth) == 0) result.per_loop[depth] = 0;
  }
  return result;
}

std::vector<uint32_t> values_of(const Affine& offset, const Domain& domain, uint32_t limit) {
  std::vector<uint32_t> values{static_cast<uint32_t>(evaluate(offset, domain.low))};
  std::vector<bool> seen(limit);
  seen[values.front()] = true;
  for (uint32_t variable = 0; variable < variable_count; ++variable) {
    const int64_t step = step_of(offset, variable);
    if (step == 0) continue;
    // Each round takes one more step from the values that the round before it found.
    size_t begin = 0;
    for (uint32_t round = 0; round < steps_within(domain, variable); ++round) {
      const size_t end = values.size();
      for (; begin < end; ++begin) {
        const auto next = static_cast<uint32_t>(values[begin] + step);
        if (!seen[next]) values.push_back(next);
        seen[next] = true;
      }
    }
  }
  std::ranges::sort(values);
  return values;
}

std::optional<Origin> origin_of(const Affine& offset, const Domain& domain, const Geometry& grid) {
  // An M16 or M32 view takes every row, as if each strip were one cell long.
  const int64_t strip_cells = grid.layout == Layout::n8 ? grid.cells_down : 1;
  const int64_t first = evaluate(offset, domain.low);
  Affine down = constant(first % strip_cells);
  Affine across = constant(first / strip_cells);
  for (uint32_t variable = 0; variable < variable_count; ++variable) {
    if (steps_within(domain, variable) == 0) continue;
    const int64_t next = first + step_of(offset, variable);
    step_of(down, variable) = next % strip_cells - first % strip_cells;
    step_of(across, variable) = next / strip_cells - first / strip_cells;
    down.base -= step_of(down, variable) * index_of(domain.low, variable);
    across.base -= step_of(across, variable) * index_of(domain.low, variable);
  }
  const Interval reach = range_of(down, domain);
  if (reach.low < 0 || reach.high >= strip_cells) return std::nullopt;
  return Origin{rebase(down * grid.cell_rows, domain), rebase(across * grid.cell_columns, domain)};
}

}  // namespace fttt::pto
