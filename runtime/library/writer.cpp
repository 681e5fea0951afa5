#include "runtime/library/writer.hpp"

#include <algorithm>

namespace fttt::library {
namespace {

template <class Field>
std::vector<uint32_t> by_member(const Deal& deal, Field field) {
  std::vector<uint32_t> values;
  values.reserve(deal.size());
  for (const Share& share : deal) values.push_back(std::invoke(field, share));
  return values;
}

}  // namespace

Port StepWriter::port(const graph::View& view) const {
  const auto access = std::ranges::find(accesses_, &view, &graph::Access::view);
  return {static_cast<uint16_t>(access - accesses_.begin()), matrix_of(view), view.region};
}

Port StepWriter::temporary(const TensorShape& shape) const {
  return {static_cast<uint16_t>(accesses_.size()), shape, Region::whole(shape)};
}

NamedStep& StepWriter::transfer(abi::Op op, const Port& port, const Index& tile_row, const Index& tile_column,
                                uint32_t tiles) {
  NamedStep& named = add(op);
  abi::TransferStep& transfer = named.step.transfer;
  transfer.tensor = port.tensor;
  transfer.tensor_tile = offset(port.region.tile_in(port.matrix, tile_row, tile_column));
  transfer.runs = 1;
  transfer.run_tiles = tiles;
  transfer.tensor_tile_stride = 1;
  transfer.tile_bytes = port.matrix.tile_bytes();
  return named;
}

NamedStep& StepWriter::load(abi::Op op, const Port& port, const Index& tile_row, const Index& tile_column,
                            uint32_t tiles, BufferName target) {
  NamedStep& named = transfer(op, port, tile_row, tile_column, tiles);
  commit(named, target, tiles * port.matrix.tile_bytes());
  return named;
}

NamedStep& StepWriter::pack_tiles(BufferName target, const Index& bytes, uint32_t tiles, uint32_t stored_rows,
                                  tile::Format format) {
  NamedStep& named = add(abi::Op::pack);
  named.target = target;
  abi::DstStep& dst = named.step.dst;
  dst.bytes = offset(bytes);
  dst.tiles = tiles;
  dst.stored_rows = stored_rows;
  dst.format = hardware_code(format);
  return named;
}

Index Part::first_row() const { return context.own.index(by_member(deal, &Share::first_row)); }

Index Part::column_part() const { return context.own.index(by_member(deal, &Share::column_part)); }

Count Part::strips(uint32_t strip_rows) const {
  const std::vector<uint32_t> counts =
      by_member(deal, [&](const Share& share) { return ceil_div(share.rows, strip_rows); });
  uint32_t least = UINT32_MAX, most = 0;
  for (size_t member = 0; member < deal.size(); member++) {
    if (deal[member].tiles != tiles) continue;
    least = std::min(least, counts[member]);
    most = std::max(most, counts[member]);
  }
  return least == most ? Count{most} : Count{context.own.variable(counts), most};
}

NodeSteps write_shares(const NodeContext& context, const Deal& deal,
                       const std::function<StepList(const Part&)>& write) {
  NodeSteps steps{.lists = {}, .list_of_member = {}, .deal = deal};
  const Index first_tile = context.own.index(by_member(deal, &Share::first_tile));
  std::vector<uint32_t> sizes;
  for (const Share& share : deal) {
    const size_t list = std::ranges::find(sizes, share.tiles) - sizes.begin();
    steps.list_of_member.push_back(list);
    if (list != sizes.size()) continue;
    sizes.push_back(share.tiles);
    steps.lists.push_back(write({context, deal, first_tile, share.tiles}));
  }
  return steps;
}

}  // namespace fttt::library
