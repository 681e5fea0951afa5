// A member takes consecutive tile columns of y. It sums a block of up to four of them in Dst, over all of K
// in order, so the bits depend on nothing but the shapes. Everything here is counted in tiles unless it says
// rows.
#include "runtime/library/matmul.hpp"

#include <bit>

#include "runtime/library/writer.hpp"

namespace fttt::library {
namespace {

using graph::Addend;

// Without multicast, every member's copy of x leaves the gateway by one link, which carries about a sixth
// of what DRAM does. Plain reads have the lower latency, and win while that takes a small part of the launch.
constexpr uint64_t weight_bytes_per_read_byte = 24;
// That link carries this much in the time that a multicast spends on its handshakes.
constexpr uint64_t least_multicast_bytes = 64 * 1024;

// x is loaded in panels of K. If it has no more than this many, they stay in L1 for all blocks of columns.
constexpr uint32_t max_held_panels = 2;
// One load of the weight. Reads are large, and steps are few.
constexpr uint32_t weight_step_tiles = 32;

// Among other nodes, the mover's round trips are what a member waits for. So an x of this size is held whole,
// and so much of y has its addend loaded, and is stored, at once.
constexpr uint32_t whole_x_bytes = 64 * 1024;
// Of a long x, the part that is loaded first. It is multiplied while the rest arrives.
constexpr uint32_t leading_tiles = 64;
constexpr uint32_t batch_bytes = 16 * 1024, max_batch_tiles = 16;

constexpr BufferName addend_buffer = loaded_buffer(max_held_panels);
constexpr BufferName sum_buffer = packed_buffer(0);

// One tile row of x and y.
struct RowBlock {
  Index tile_row;
  uint32_t rows;

  bool is_short() const { return rows <= tile::face_side; }
  uint32_t stored_rows() const { return is_short() ? rows : tile::side; }
  uint32_t panel_tiles() const { return is_short() ? 64 : 32; }
  bool holds_all(uint32_t k_tiles) const { return k_tiles <= max_held_panels * panel_tiles(); }

  // A wider block reuses more of x. When decoding, a narrower one leaves fewer results to send at the end.
  uint32_t block_tiles(bool x_is_held) const {
    if (!is_short()) return abi::dst_tiles;
    return x_is_held || rows <= 8 ? 1 : 2;
  }
};

// Some of a member's tile columns of y.
struct Columns {
  Index first;
  uint32_t tiles;
};

// Those that are summed together. They are part of a batch, which is stored together.
struct Block {
  Columns batch;
  Index offset;  // In the batch.
  uint32_t tiles;
};

// Part of K, whose x is in one buffer.
struct Panel {
  BufferName buffer;
  Index first;
  uint32_t tiles;
  bool opens, closes;  // The sum.
};

// The rows that a member takes, and the sizes of the members' shares.
struct MatmulDeal {
  Index first_tile_row;
  uint32_t rows;
  uint32_t shortest, longest;
};

bool is_held_whole(const graph::MatmulNode& node, const NodeContext& context) {
  const uint64_t bytes =
      uint64_t{ceil_div(node.x.region.columns, tile::side)} * context.graph.matrix_of(node.x).tile_bytes();
  return context.is_subroutine && bytes <= whole_x_bytes;
}

class MatmulWriter : StepWriter {
 public:
  MatmulWriter(const graph::MatmulNode& node, const NodeContext& context, const MatmulDeal& deal,
               Columns share)
      : StepWriter{context, graph::accesses_of(node)},
        node_{node},
        deal_{deal},
        share_{std::move(share)},
        x_{matrix_of(node.x)},
        weight_{matrix_of(node.weight)},
        k_tiles_{ceil_div(node.weight.region.rows, tile::side)} {}

  StepList write() {
    const uint32_t whole_blocks = deal_.rows / tile::side;
    rereads_weights_ = whole_blocks > 1;
    repeat(whole_blocks, [&](const Index& block) { write_rows({deal_.first_tile_row + block, tile::side}); });
    rereads_weights_ = false;
    if (deal_.rows % tile::side != 0)
      write_rows({deal_.first_tile_row + whole_blocks, deal_.rows % tile::side});
    return finish();
  }

 private:
  void write_rows(const RowBlock& rows) {
    if (is_held_whole(node_, context())) {
      write_with_whole_x(rows);
    } else if (rows.holds_all(k_tiles_)) {
      std::vector<Panel> panels;
      for (uint32_t first = 0; first < k_tiles_; first += rows.panel_tiles())
        panels.push_back(
            load_panel(rows, panels.size(), first, std::min(rows.panel_tiles(), k_tiles_ - first)));
      write_blocks(rows, panels);
    } else {
      write_with_streamed_panels(rows);
    }
  }

  void write_with_whole_x(const RowBlock& rows) {
    const auto panel = [&](uint32_t number, uint32_t first, uint32_t tiles) {
      return has_x() ? panel_at(number, first, tiles) : load_panel(rows, number, first, tiles);
    };
    const uint32_t lead = k_tiles_ > 2 * leading_tiles ? leading_tiles : k_tiles_;
    std::vector<Panel> panels{panel(0, 0, lead)};
    // The first sum cannot start without its addend.
    const bool has_addend = share_.tiles != 0 && share_.tiles <= batch_tiles(rows);
    if (has_addend) load_addend(rows, share_);
    if (lead != k_tiles_) panels.push_back(panel(1, lead, k_tiles_ - lead));
    write_blocks(rows, panels, has_addend);
  }

  uint32_t batch_tiles(const RowBlock& rows) const {
    const uint32_t width = rows.block_tiles(true);
    const uint32_t fitting =
        batch_bytes / (tile::bytes(tile::Format::fp32) / tile::side * rows.stored_rows());
    return context().is_subroutine ? std::clamp(fitting, width, max_batch_tiles) : width;
  }

  // Whether the node before has left this x in the panel's buffer.
  bool has_x() const {
    const graph::MatmulNode* before = context().matmul_before;
    return before != nullptr && before->x == node_.x && node_.x.region.rows <= tile::side;
  }

  // All of x is in L1. When decoding, a member then finishes one tile column at a time: its weights are one
  // run of DRAM, and its results leave for the host while it goes on.
  void write_blocks(const RowBlock& rows, const std::vector<Panel>& panels, bool has_addend = false) {
    const uint32_t width = rows.block_tiles(true);
    cut(share_.tiles, batch_tiles(rows), [&](const Index& first, uint32_t tiles) {
      const Columns batch{share_.first + first, tiles};
      if (!has_addend) load_addend(rows, batch);
      cut(tiles, width, [&](const Index& offset, uint32_t block_tiles) {
        for (const Panel& panel : panels) write_panel(rows, {batch, offset, block_tiles}, panel);
      });
      store_batch(rows, batch, tiles > width);
    });
  }

  // x is loaded again for each block. Every member takes part in each load, so that it can be shared.
  void write_with_streamed_panels(const RowBlock& rows) {
    const uint32_t width = rows.block_tiles(false);
    const uint32_t looped = deal_.shortest / width;
    repeat(looped, [&](const Index& block) {
      write_pass(rows, {share_.first + block * width, share_.tiles == 0 ? 0 : width});
    });
    for (uint32_t done = looped * width; done < deal_.longest; done += width)
      write_pass(rows, {share_.first + done, std::min(width, share_.tiles - std::min(share_.tiles, done))});
  }

  void write_pass(const RowBlock& rows, const Columns& columns) {
    if (columns.tiles == 0 && !context().sharing_channel) return;
    const auto write = [&](const Index& first, uint32_t tiles) {
      const Panel panel = load_panel(rows, 0, first, tiles);
      if (columns.tiles == 0) return;
      if (panel.opens) load_addend(rows, columns);
      write_panel(rows, {columns, 0, columns.tiles}, panel);
      if (panel.closes) store_batch(rows, columns, false);
    };
    const uint32_t width = rows.panel_tiles();
    const uint32_t last = (k_tiles_ - 1) / width;
    write(0, width);
    repeat(last - 1, [&](const Index& panel) { write((panel + 1) * width, width); });
    write(int64_t{last} * width, k_tiles_ - last * width);
  }

  BufferName panel_buffer(uint32_t number) const {
    return {BufferName::Owner::library, number, context().sharing_channel ? Writer::channel : Writer::mover};
  }

  Panel load_panel(const RowBlock& rows, uint32_t number, const Index& first, uint32_t tiles) {
    const abi::Op op = context().sharing_channel ? abi::Op::load_shared : abi::Op::load;
    load(op, port(node_.x), rows.tile_row, first, tiles, panel_buffer(number)).step.channel =
        context().sharing_channel.value_or(0);
    return panel_at(number, first, tiles);
  }

  Panel panel_at(uint32_t number, const Index& first, uint32_t tiles) const {
    return {panel_buffer(number), first, tiles, first == 0, first + tiles == k_tiles_};
  }

  void write_panel(const RowBlock& rows, const Block& block, const Panel& panel) {
    const uint32_t step = std::min(weight_step_tiles / std::bit_ceil(block.tiles), rows.panel_tiles() / 2);
    if (panel.opens) begin_sum(rows, block);
    // When decoding, the last step is halved, so that less is left to multiply once the last byte has come.
    const bool tapers = panel.closes && rows.is_short() && !context().is_subroutine;
    const uint32_t looped = (tapers ? panel.tiles - 1 : panel.tiles) / step;
    repeat(looped, [&](const Index& index) { multiply(rows, block, panel, index * step, step); });
    uint32_t done = looped * step;
    if (tapers && panel.tiles - done > step / 2) {
      multiply(rows, block, panel, done, step / 2);
      done += step / 2;
    }
    if (done != panel.tiles) multiply(rows, block, panel, done, panel.tiles - done);
    if (panel.closes) end_sum(rows, block);
  }

  // A bias in DRAM would cost the mover a long wait, so it comes with the weights if it can.
  bool streams_addend() const { return node_.addend_kind == Addend::bias && can_read_ahead(*node_.addend); }

  void load_addend(const RowBlock& rows, const Columns& batch) {
    if (!node_.addend || streams_addend()) return;
    load(abi::Op::load, port(*node_.addend), node_.addend_kind == Addend::bias ? 0 : rows.tile_row,
         batch.first, batch.tiles, addend_buffer);
  }

  void begin_sum(const RowBlock& rows, const Block& block) {
    if (!node_.addend) {
      add(abi::Op::begin_zero);
      return;
    }
    const TensorShape& addend = matrix_of(*node_.addend);
    if (streams_addend())
      load(abi::Op::load_ahead, port(*node_.addend), 0, block.batch.first + block.offset, block.tiles,
           stream_buffer);
    NamedStep& begin = add(node_.addend_kind == Addend::bias ? abi::Op::begin_bias : abi::Op::begin_load);
    begin.source = streams_addend() ? stream_buffer : addend_buffer;
    abi::DstStep& dst = begin.step.dst;
    if (!streams_addend()) dst.bytes = offset(block.offset * addend.tile_bytes());
    dst.tiles = block.tiles;
    dst.stored_rows = addend.stored_rows();
    dst.rows = rows.rows;
  }

  // `first` counts from the start of the panel.
  void multiply(const RowBlock& rows, const Block& block, const Panel& panel, const Index& first,
                uint32_t tiles) {
    const uint32_t column_bytes = tiles * weight_.tile_bytes();
    NamedStep& load = transfer(abi::Op::load_weight, port(node_.weight), panel.first + first,
                               block.batch.first + block.offset, tiles);
    load.step.transfer.runs = block.tiles;
    load.step.transfer.tensor_run_stride = weight_.tiles_per_column_step();
    load.repeats = rereads_weights_;
    commit(load, stream_buffer, block.tiles * column_bytes);

    NamedStep& product = add(abi::Op::multiply);
    product.source = panel.buffer;
    product.second_source = stream_buffer;
    abi::MultiplyStep& step = product.step.multiply;
    step.a_bytes = offset(first * x_.tile_bytes());
    step.b_stride_bytes = column_bytes;
    step.k_tiles = tiles;
    step.b_format = hardware_code(weight_.format);
    step.columns = block.tiles;
    step.rows = multiplied_rows(rows.rows);
    step.a_stored_rows = x_.stored_rows();
    step.phases = phases_of(node_.fidelity, weight_.format);
  }

  uint32_t sum_tile_bytes(const RowBlock& rows) const {
    return tile::bytes(matrix_of(node_.y).format) / tile::side * rows.stored_rows();
  }

  void end_sum(const RowBlock& rows, const Block& block) {
    NamedStep& pack = pack_tiles(sum_buffer, block.offset * sum_tile_bytes(rows), block.tiles,
                                 rows.stored_rows(), matrix_of(node_.y).format);
    pack.step.dst.relu = node_.relu ? 1 : 0;
    if (block.tiles == block.batch.tiles) commit(pack, sum_buffer, block.tiles * sum_tile_bytes(rows));
  }

  void store_batch(const RowBlock& rows, const Columns& batch, bool has_several_blocks) {
    if (has_several_blocks) commit(add(abi::Op::commit), sum_buffer, batch.tiles * sum_tile_bytes(rows));
    NamedStep& store = transfer(abi::Op::store, port(node_.y), rows.tile_row, batch.first, batch.tiles);
    store.source = sum_buffer;
    store.step.transfer.tile_bytes = sum_tile_bytes(rows);
    match_faces(store.step.transfer, rows.rows, rows.stored_rows(), matrix_of(node_.y));
  }

  const graph::MatmulNode& node_;
  const MatmulDeal& deal_;
  Columns share_;
  const TensorShape &x_, &weight_;
  uint32_t k_tiles_;
  bool rereads_weights_ = false;
};

// Narrow matmuls in a row, such as those of queries, keys and values, run side by side. So each share goes to
// the nearest of the members that have had least to do.
Deal avoiding(std::span<const uint32_t> busy_tiles, const Deal& deal) {
  if (busy_tiles.empty()) return deal;
  const int members = static_cast<int>(deal.size());
  Deal moved(members);
  for (int member = 0; member < members; member++) {
    if (deal[member].tiles == 0) continue;
    const auto cost = [&](int other) {
      return std::tuple{moved[other].tiles, busy_tiles[other], std::abs(other - member)};
    };
    int best = 0;
    for (int other = 1; other < members; other++) best = cost(other) < cost(best) ? other : best;
    moved[best] = deal[member];
  }
  return moved;
}

}  // namespace

MatmulWish wish_of(const graph::MatmulNode& node, const graph::Graph& graph, uint32_t usable_cores) {
  const TensorShape weight = graph.shape_of(node.weight);
  const RowBlock rows{0, std::min(node.x.region.rows, tile::side)};
  uint32_t most = std::max<uint32_t>(usable_cores, 1);
  if (rows.is_short()) most = std::min(most, bank_readers);
  const uint32_t share_tiles = ceil_div(weight.tile_columns(), most);
  const uint32_t members = ceil_div(weight.tile_columns(), share_tiles);
  if (graph.values()[node.x.value].travel == graph::Travel::in_l1) return {members, false};

  const uint32_t passes =
      rows.holds_all(weight.tile_rows()) ? 1 : ceil_div(share_tiles, rows.block_tiles(false));
  const TensorShape x{TensorShape::Kind::dense, tile::Format::bf16, rows.rows, weight.rows};
  const uint64_t read_bytes = x.bytes() * members * passes;
  return {members,
          read_bytes > least_multicast_bytes && read_bytes * weight_bytes_per_read_byte > weight.bytes()};
}

pto::Verdict<NodeSteps> write_steps(const graph::MatmulNode& node, const NodeContext& context) {
  const std::vector<Group>& groups = context.placement.groups;
  const uint32_t members = context.placement.member_count();
  const bool by_groups = node.split == graph::Split::rows_and_columns;
  const uint32_t row_parts = by_groups ? groups.size() : 1;
  const uint32_t column_parts = members / row_parts;
  const uint32_t m = node.y.region.rows;
  const auto is_full = [&](const Group& group) { return group.box.cores() == column_parts; };
  if (row_parts > 1 && (m % (row_parts * tile::side) != 0 || !std::ranges::all_of(groups, is_full))) {
    return pto::decline("",
                        "to split {} rows over {} groups, those must be of one size and each get whole tiles",
                        m, row_parts);
  }

  const uint32_t tile_columns = ceil_div(node.y.region.columns, tile::side);
  const uint32_t working = std::min(column_parts, tile_columns);
  const Index group = row_parts > 1 ? Index::variable(abi::variable::group) : 0;
  const MatmulDeal sizes{group * (m / row_parts / tile::side), m / row_parts, tile_columns / working,
                         ceil_div(tile_columns, working)};
  Deal group_deal = deal_tiles({.rows = m, .strip_rows = m, .tile_columns = tile_columns}, column_parts);
  if (row_parts == 1 && tile_columns < members) group_deal = avoiding(context.busy_tiles, group_deal);
  Deal deal;
  for (uint32_t part = 0; part < row_parts; part++)
    deal.insert(deal.end(), group_deal.begin(), group_deal.end());

  NodeSteps steps = write_shares(context, deal, [&](const Part& part) {
    return MatmulWriter{node, context, sizes, {part.first_tile, part.tiles}}.write();
  });
  if (row_parts > 1) return steps;
  steps.dealt = {&node.y};
  if (node.addend_kind == Addend::matrix) steps.dealt.push_back(&*node.addend);
  return steps;
}

}  // namespace fttt::library
