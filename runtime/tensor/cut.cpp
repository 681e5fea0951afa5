#include "runtime/tensor/cut.hpp"

#include <algorithm>
#include <numeric>

namespace fttt {

Edges edges_of(const TensorShape& shape, std::span<const uint32_t> banks) {
  const bool is_cache = shape.kind == TensorShape::Kind::cache;
  const uint32_t count = is_cache ? shape.heads : shape.columns, unit = is_cache ? 1 : tile::side;
  const uint64_t units = ceil_div(count, unit), all_banks = std::accumulate(banks.begin(), banks.end(), 0U);
  Edges edges{0};
  uint64_t banks_so_far = 0;
  for (const uint32_t more : banks) {
    banks_so_far += more;
    const uint64_t nearest = (2 * units * banks_so_far + all_banks) / (2 * all_banks);
    edges.push_back(std::min<uint64_t>(std::max<uint64_t>(nearest, 1) * unit, count));
  }
  return edges;
}

TensorShape part_of(const TensorShape& shape, std::span<const uint32_t> banks, uint32_t card) {
  if (shape.kind == TensorShape::Kind::dense) return shape;
  const Edges edges = edges_of(shape, banks);
  TensorShape part = shape;
  if (shape.kind == TensorShape::Kind::weight) {
    part.columns = edges[card + 1] - edges[card];
  } else {
    part.heads = edges[card + 1] - edges[card];
    part.rows = shape.rows / shape.heads * part.heads;
  }
  return part;
}

Tensor join_parts(const TensorShape& shape, std::vector<Tensor> parts) {
  Tensor whole{.shape = shape, .banks = 0, .address = parts.front().address, .keep = {}};
  whole.non_finite = parts.front().non_finite;
  for (Tensor& part : parts) part.non_finite = whole.non_finite;
  whole.parts = std::make_shared<const std::vector<Tensor>>(std::move(parts));
  return whole;
}

}  // namespace fttt
