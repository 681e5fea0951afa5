#include "runtime/library/program_coverage.hpp"

#include <algorithm>
#include <functional>

#include "runtime/library/tile_range.hpp"

namespace fttt::library {
namespace {

struct StoreSite {
  pto::Block block;
  Scope scope;
};

// By tensor.
void collect_sites(const std::vector<pto::Op>& ops, const Scope& scope,
                   std::span<std::vector<StoreSite>> sites) {
  for (const pto::Op& op : ops) {
    if (const auto* store = std::get_if<pto::Store>(&op.what))
      sites[store->to.tensor].push_back({store->to, scope});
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

bool is_fixed(const StoreSite& site) {
  return !site.scope.in_scalar_loop && !uses_scalars(site.block.row) && !uses_scalars(site.block.column);
}

bool has_whole_tiles(const StoreSite& site, const TensorShape& shape) {
  return whole_tiles(site.scope, {site.block.row, site.block.rows, shape.rows}, "", "").has_value();
}

// A piece is `piece_rows` rows of a tile. They are numbered along the tensor's rows.
std::vector<int64_t> pieces_of(const StoreSite& site, const TensorShape& shape, uint32_t piece_rows) {
  const auto& [block, scope] = site;
  const pto::Affine row = scope.simplify(block.row), column = scope.simplify(block.column);
  const auto piece_at = [&](int64_t top, int64_t left) {
    return top / piece_rows * shape.tile_columns() + left / tile::side;
  };
  const pto::Point origin{scope.first_member, {}};
  std::vector<int64_t> pieces{piece_at(pto::evaluate(row, origin), pto::evaluate(column, origin))};
  sweep(pieces, 1, ceil_div(block.columns, tile::side));
  sweep(pieces, shape.tile_columns(), ceil_div(block.rows, piece_rows));
  sweep(pieces, piece_at(row.per_member, column.per_member), scope.member_count);
  for (uint32_t loop = 0; loop < pto::max_loop_depth; loop++)
    sweep(pieces, piece_at(row.per_loop[loop], column.per_loop[loop]), scope.counts[loop]);
  return pieces;
}

Coverage coverage_of(std::vector<StoreSite> sites, const TensorShape& shape) {
  const bool varies = std::erase_if(sites, std::not_fn(is_fixed)) != 0;
  const bool by_tiles =
      std::ranges::all_of(sites, [&](const StoreSite& site) { return has_whole_tiles(site, shape); });
  const uint32_t piece_rows = by_tiles ? tile::side : 1, across = shape.tile_columns();
  std::vector<bool> stored(uint64_t{ceil_div(shape.rows, piece_rows)} * across);
  uint64_t writes = 0;
  for (const StoreSite& site : sites) {
    for (const int64_t piece : pieces_of(site, shape, piece_rows)) stored.at(piece) = true;
    const uint64_t pieces =
        uint64_t{ceil_div(site.block.rows, piece_rows)} * ceil_div(site.block.columns, tile::side);
    writes = saturated(checked_add(writes, checked_mul(pieces, executions(site.scope))));
  }

  std::vector<bool> whole(shape.tiles(), true), touched(shape.tiles());
  for (size_t piece = 0; piece < stored.size(); piece++) {
    const size_t tile = piece / across * piece_rows / tile::side * across + piece % across;
    (stored[piece] ? touched : whole)[tile] = stored[piece];
  }
  const auto distinct = static_cast<uint64_t>(std::ranges::count(stored, true));
  Coverage coverage{.once = !varies && writes == distinct};
  if (distinct == stored.size()) return coverage;
  coverage.exact = !varies && whole == touched;
  coverage.mask = std::make_shared<const std::vector<bool>>(std::move(whole));
  return coverage;
}

}  // namespace

std::vector<Coverage> find_coverage(const pto::Checked& checked) {
  std::vector<std::vector<StoreSite>> sites(checked.tensors().size());
  for (const pto::Path& path : checked.paths())
    collect_sites(path.ops, {path.first_member, path.member_count}, sites);
  std::vector<Coverage> coverage(sites.size());
  for (size_t tensor = 0; tensor < sites.size(); tensor++) {
    if (!sites[tensor].empty())
      coverage[tensor] = coverage_of(std::move(sites[tensor]), graph::shape_of(checked.tensors()[tensor]));
  }
  return coverage;
}

}  // namespace fttt::library
