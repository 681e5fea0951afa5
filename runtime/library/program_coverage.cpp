#include "runtime/library/program_coverage.hpp"

#include <algorithm>

#include "runtime/library/scope.hpp"

namespace fttt::library {
namespace {

struct StoreSite {
  pto::Block block;
  Scope scope;
};

void collect_sites(const std::vector<pto::Op>& ops, const Scope& scope, std::vector<StoreSite>& sites) {
  for (const pto::Op& op : ops) {
    if (const auto* store = std::get_if<pto::Store>(&op.what)) sites.push_back({store->to, scope});
    if (const auto* loop = std::get_if<pto::Repeat>(&op.what))
      collect_sites(loop->body, scope.inside(*loop), sites);
  }
}

uint64_t saturated(std::optional<uint64_t> value) { return value.value_or(UINT64_MAX); }

uint64_t executions(const Scope& scope) {
  std::optional<uint64_t> total = scope.member_count;
  for (const uint32_t count : scope.counts) total = checked_mul(total, count);
  return saturated(total);
}

uint64_t tile_count(const pto::Block& block) {
  return uint64_t{ceil_div(block.rows, tile::side)} * ceil_div(block.columns, tile::side);
}

// Adds to the ascending `tiles` their copies at 1 to `count` - 1 times `step`. Doubling keeps the time in
// proportion to the result, however much the copies overlap.
void sweep(std::vector<int64_t>& tiles, int64_t step, uint64_t count) {
  for (uint64_t done = 1; step != 0 && done < count;) {
    const uint64_t more = std::min(done, count - done);
    std::vector<int64_t> moved = tiles, both;
    for (int64_t& tile : moved) tile += step * static_cast<int64_t>(more);
    std::ranges::set_union(tiles, moved, std::back_inserter(both));
    tiles = std::move(both);
    done += more;
  }
}

std::vector<int64_t> tiles_of(const StoreSite& site, const TensorShape& shape) {
  const auto& [block, scope] = site;
  const pto::Affine row = scope.simplify(block.row), column = scope.simplify(block.column);
  const auto tile_at = [&](int64_t top, int64_t left) {
    return top / tile::side * shape.tile_columns() + left / tile::side;
  };
  const pto::Point origin{scope.first_member, {}};
  std::vector<int64_t> tiles{tile_at(pto::evaluate(row, origin), pto::evaluate(column, origin))};
  sweep(tiles, 1, ceil_div(block.columns, tile::side));
  sweep(tiles, shape.tile_columns(), ceil_div(block.rows, tile::side));
  sweep(tiles, tile_at(row.per_member, column.per_member), scope.member_count);
  for (uint32_t loop = 0; loop < pto::max_loop_depth; loop++)
    sweep(tiles, tile_at(row.per_loop[loop], column.per_loop[loop]), scope.counts[loop]);
  return tiles;
}

}  // namespace

std::vector<Coverage> find_coverage(const pto::Checked& checked) {
  std::vector<StoreSite> sites;
  for (const pto::Path& path : checked.paths())
    collect_sites(path.ops, {path.first_member, path.member_count}, sites);
  std::vector<Coverage> coverage(checked.tensors().size());
  for (uint32_t tensor = 0; tensor < coverage.size(); tensor++) {
    const TensorShape shape = graph::shape_of(checked.tensors()[tensor]);
    std::vector<bool> stored;
    uint64_t writes = 0;
    for (const StoreSite& site : sites) {
      if (site.block.tensor != tensor) continue;
      stored.resize(shape.tiles());
      for (const int64_t tile : tiles_of(site, shape)) stored.at(tile) = true;
      writes = saturated(checked_add(writes, checked_mul(tile_count(site.block), executions(site.scope))));
    }
    const auto distinct = static_cast<uint64_t>(std::ranges::count(stored, true));
    coverage[tensor].once = writes == distinct;
    if (distinct != stored.size())
      coverage[tensor].mask = std::make_shared<const std::vector<bool>>(std::move(stored));
  }
  return coverage;
}

}  // namespace fttt::library
