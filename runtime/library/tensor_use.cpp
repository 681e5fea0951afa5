#include "runtime/library/tensor_use.hpp"

#include "firmware/hw/niu.hpp"

namespace fttt::library {
namespace {

// Known only for whole rows that make one run: a region that stays, or that one loop moves down by its
// height.
std::optional<StoredTiles> tiles_stored_through(const Region& region, const TensorShape& shape,
                                                const Coverage& coverage,
                                                std::span<const TensorUse::Loop> loops) {
  if (region.column != 0 || region.columns != shape.columns) return std::nullopt;
  if (!coverage.exact) return std::nullopt;
  if (coverage.mask && region != Region::whole(shape)) return std::nullopt;
  Index first_row = region.row;
  std::optional<Index> steps;
  for (const TensorUse::Loop& loop : loops) {
    const int64_t stride = region.row.factor_of(loop.variable);
    if (stride == 0 && loop.least_count != 0) continue;
    if (stride != region.rows || steps) return std::nullopt;
    first_row = first_row - Index::variable(loop.variable) * stride;
    steps = loop.count;
  }
  const Index first = first_row / tile::side * shape.tile_columns();
  const auto tiles = static_cast<int64_t>(region.shape_in(shape).tiles());
  return StoredTiles{coverage.mask, first, first + steps.value_or(1) * tiles};
}

}  // namespace

void TensorUse::add_writer(const Region& region, const Coverage& coverage, std::span<const Loop> loops) {
  const auto is_all = [this](const std::optional<StoredTiles>& tiles) {
    return tiles && !tiles->mask && tiles->first == 0 && tiles->limit == static_cast<int64_t>(shape.tiles());
  };
  const std::optional<StoredTiles> added = tiles_stored_through(region, shape, coverage, loops);
  const bool is_first = stored && stored->first == stored->limit;
  overwritten = is_first && is_all(added) && coverage.once && loops.empty();
  if (is_first || is_all(added)) {
    stored = added;
  } else if (!is_all(stored)) {
    stored.reset();
  }
}

void TensorUse::add_transfer(const NamedStep& step, uint64_t times) {
  if (step.target) {
    loaded = true;
    return;
  }
  const abi::TransferStep& store = step.step.transfer;
  stores = checked_add(stores, times).value_or(UINT64_MAX);
  packet_stores = packet_stores && step.step.op == abi::Op::store && store.runs == 1 &&
                  (store.run_tiles == 1 || store.tensor_tile_stride == 1) &&
                  store.run_tiles * shape.tile_bytes() <= hw::niu::max_request_bytes;
}

}  // namespace fttt::library
