#include "runtime/ops/usage.hpp"

#include "firmware/hw/niu.hpp"
#include "runtime/ops/scope.hpp"

namespace fttt::ops {
namespace {

struct StoreSite {
  pto::Block block;
  Scope scope;
};

void collect_sites(const std::vector<pto::Op>& ops, const Scope& scope, std::vector<TensorUse>& uses,
                   std::vector<StoreSite>& sites) {
  for (const pto::Op& op : ops) {
    if (const auto* load = std::get_if<pto::Load>(&op.what)) uses[load->from.tensor].loaded = true;
    if (const auto* store = std::get_if<pto::Store>(&op.what)) sites.push_back({store->to, scope});
    if (const auto* loop = std::get_if<pto::Repeat>(&op.what))
      collect_sites(loop->body, scope.inside(*loop), uses, sites);
  }
}

uint64_t saturated(std::optional<uint64_t> value) { return value.value_or(UINT64_MAX); }

uint64_t executions(const Scope& scope) {
  std::optional<uint64_t> total = scope.member_count;
  for (const uint32_t count : scope.counts) total = checked_mul(total, count);
  return saturated(total);
}

// Given that as many tiles are stored as the tensor has.
bool stores_are_distinct(const std::vector<StoreSite>& sites, uint32_t tensor, const TensorShape& shape) {
  std::vector<bool> stored(shape.tiles());
  bool distinct = true;
  for (const StoreSite& site : sites) {
    if (site.block.tensor != tensor) continue;
    site.scope.for_each_point([&](const pto::Point& point) {
      const uint64_t top = pto::evaluate(site.block.row, point) / tile::side;
      const uint64_t left = pto::evaluate(site.block.column, point) / tile::side;
      for (uint32_t row = 0; row < ceil_div(site.block.rows, tile::side); row++) {
        for (uint32_t column = 0; column < ceil_div(site.block.columns, tile::side); column++) {
          auto tile = stored[(top + row) * shape.tile_columns() + left + column];
          distinct = distinct && !tile;
          tile = true;
        }
      }
    });
  }
  return distinct;
}

}  // namespace

TensorShape shape_of(const pto::TensorDeclaration& declaration) {
  TensorShape shape{TensorShape::Kind::weight, tile::Format::bf16, declaration.rows, declaration.columns};
  if (declaration.storage == pto::Storage::dense) shape.kind = TensorShape::Kind::dense;
  if (declaration.dtype == pto::DType::fp32) shape.format = tile::Format::fp32;
  if (declaration.storage == pto::Storage::weight_bfp8) shape.format = tile::Format::bfp8;
  if (declaration.storage == pto::Storage::weight_bfp4) shape.format = tile::Format::bfp4;
  return shape;
}

std::vector<TensorUse> find_uses(const pto::Checked& checked) {
  std::vector<TensorUse> uses;
  for (const pto::TensorDeclaration& declaration : checked.tensors()) uses.push_back({shape_of(declaration)});
  std::vector<StoreSite> sites;
  for (const pto::Path& path : checked.paths())
    collect_sites(path.ops, {path.first_member, path.member_count}, uses, sites);

  std::vector<uint64_t> stored_tiles(uses.size());
  for (const auto& [block, scope] : sites) {
    TensorUse& use = uses[block.tensor];
    const uint32_t tile_rows = ceil_div(block.rows, tile::side);
    const uint64_t tiles = uint64_t{tile_rows} * ceil_div(block.columns, tile::side);
    use.stores = saturated(checked_add(use.stores, executions(scope)));
    use.packet_stores =
        use.packet_stores && tile_rows == 1 && tiles * use.shape.tile_bytes() <= hw::niu::max_request_bytes;
    stored_tiles[block.tensor] =
        saturated(checked_add(stored_tiles[block.tensor], checked_mul(tiles, executions(scope))));
  }
  for (uint32_t tensor = 0; tensor < uses.size(); tensor++) {
    TensorUse& use = uses[tensor];
    use.overwritten =
        stored_tiles[tensor] == use.shape.tiles() && stores_are_distinct(sites, tensor, use.shape);
  }
  return uses;
}

}  // namespace fttt::ops
