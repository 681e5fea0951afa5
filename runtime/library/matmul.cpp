// A member takes consecutive tile columns of y. It sums a block of up to four of them in Dst, over all of K
// in order, so the bits depend on nothing but the shapes. Everything here is counted in tiles unless it says
// rows.
#include "runtime/library/matmul.hpp"

#include <bit>

namespace fttt::library {
namespace {

using graph::Addend;
using graph::Travel;

// Four readers a bank fit its port's row, keep it busy and outrun it in arithmetic. More only share links.
constexpr uint32_t max_decode_members = 32;

// Without multicast, every member's copy of x leaves the gateway by one link, which carries about a sixth
// of what DRAM does. Plain reads have the lower latency, and win while that takes a small part of the launch.
constexpr uint64_t weight_bytes_per_read_byte = 24;
// That link carries this much in the time that a multicast spends on its handshakes.
constexpr uint64_t least_multicast_bytes = 64 * 1024;

// x is loaded in panels of K. If it has no more than this many, they stay in L1 for all blocks of columns.
constexpr uint32_t max_held_panels = 2;
// One load of the weight. Reads are large, and steps are few.
constexpr uint32_t weight_step_tiles = 32;

constexpr BufferName weight_buffer{BufferName::Owner::matmul, max_held_panels, Writer::stream};
constexpr BufferName addend_buffer{BufferName::Owner::matmul, max_held_panels + 1, Writer::mover};
constexpr BufferName sum_buffer{BufferName::Owner::matmul, max_held_panels + 2, Writer::packer};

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

// The tile columns of y that a member takes.
struct Share {
  Index first;
  uint32_t tiles;
};

// Some of a share's tile columns, which are summed together.
struct Block {
  Index offset;  // In the share.
  uint32_t tiles;
  bool is_last;
};

// Part of K, whose x is in one buffer.
struct Panel {
  BufferName buffer;
  Index first;
  uint32_t tiles;
  bool opens, closes;  // The sum.
};

// One of the node's views, and where it lives.
struct Port {
  Port(const graph::View& view, const NodeContext& context)
      : region{view.region},
        matrix{context.graph.matrix_of(view)},
        home{context.homes[view.value]},
        travel{context.graph.values()[view.value].travel.value_or(Travel::through_dram)} {}

  bool is_in_l1() const { return travel != Travel::through_dram; }

  const Region& region;
  const TensorShape& matrix;
  const Home& home;
  Travel travel;
};

// How the work is dealt: the rows that a member takes, and the sizes of the members' shares.
struct Deal {
  Index first_tile_row;
  uint32_t rows;
  uint32_t shortest, longest;
};

class MatmulWriter {
 public:
  MatmulWriter(const graph::MatmulNode& node, const NodeContext& context, const Deal& deal, Share share)
      : node_{node},
        context_{context},
        deal_{deal},
        share_{std::move(share)},
        x_{node.x, context},
        weight_{node.weight, context},
        y_{node.y, context},
        k_tiles_{ceil_div(node.weight.region.rows, tile::side)} {}

  StepList write() {
    const uint32_t whole_blocks = deal_.rows / tile::side;
    rereads_weights_ = whole_blocks > 1;
    repeat(whole_blocks, [&](const Index& block) { write_rows({deal_.first_tile_row + block, tile::side}); });
    rereads_weights_ = false;
    if (deal_.rows % tile::side != 0)
      write_rows({deal_.first_tile_row + whole_blocks, deal_.rows % tile::side});
    if (y_.travel == Travel::to_all) hand_over();
    return std::move(out_);
  }

 private:
  template <class Body>
  void repeat(uint32_t count, Body body) {
    if (count == 1) body(Index{0});
    if (count <= 1) return;
    const uint32_t variable = abi::variable::node_loop(depth_++);
    out_.loop({variable, 0, count, 0, 0}, [&] { body(Index::variable(variable)); });
    depth_--;
  }

  // How many blocks of a share of this size can be a loop. A y in L1 is committed by its last, which stands
  // apart.
  uint32_t looped_blocks(uint32_t share_tiles, uint32_t width) const {
    return (y_.is_in_l1() ? share_tiles - 1 : share_tiles) / width;
  }

  Block block_at(uint32_t offset, uint32_t width) const {
    const uint32_t left = share_.tiles - std::min(share_.tiles, offset);
    return {offset, std::min(width, left), left <= width};
  }

  void write_rows(const RowBlock& rows) {
    if (x_.is_in_l1()) {
      write_blocks(rows, {{x_.home.all, 0, k_tiles_, true, true}});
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

  // All of x is in L1. When decoding, a member then finishes one tile column at a time: its weights are one
  // run of DRAM, and its results leave for the host while it goes on.
  void write_blocks(const RowBlock& rows, const std::vector<Panel>& panels) {
    if (share_.tiles == 0) return;
    const auto write_block = [&](const Block& block) {
      for (const Panel& panel : panels) write_panel(rows, block, panel);
    };
    const uint32_t width = rows.block_tiles(true);
    const uint32_t looped = looped_blocks(share_.tiles, width);
    repeat(looped, [&](const Index& block) { write_block({block * width, width, false}); });
    if (looped * width != share_.tiles) write_block(block_at(looped * width, width));
  }

  // x is loaded again for each block. Every member takes part in each load, so that it can be shared.
  void write_with_streamed_panels(const RowBlock& rows) {
    const uint32_t width = rows.block_tiles(false);
    const uint32_t looped = looped_blocks(deal_.shortest, width);
    repeat(looped, [&](const Index& block) {
      write_pass(rows, {block * width, share_.tiles == 0 ? 0 : width, false});
    });
    for (uint32_t done = looped * width; done < deal_.longest; done += width)
      write_pass(rows, block_at(done, width));
  }

  void write_pass(const RowBlock& rows, const Block& block) {
    if (block.tiles == 0 && !context_.sharing_channel) return;
    const auto write = [&](const Index& first, uint32_t tiles) {
      const Panel panel = load_panel(rows, 0, first, tiles);
      if (block.tiles != 0) write_panel(rows, block, panel);
    };
    const uint32_t width = rows.panel_tiles();
    const uint32_t last = (k_tiles_ - 1) / width;
    write(0, width);
    repeat(last - 1, [&](const Index& panel) { write((panel + 1) * width, width); });
    write(int64_t{last} * width, k_tiles_ - last * width);
  }

  Panel load_panel(const RowBlock& rows, uint32_t number, const Index& first, uint32_t tiles) {
    const bool shared = context_.sharing_channel.has_value();
    const BufferName buffer{BufferName::Owner::matmul, number, shared ? Writer::channel : Writer::mover};
    NamedStep& load =
        add_transfer(shared ? abi::Op::load_shared : abi::Op::load, x_, rows.tile_row, first, tiles);
    load.step.channel = context_.sharing_channel.value_or(0);
    out_.commit(load, buffer, tiles * x_.matrix.tile_bytes());
    return {buffer, first, tiles, first == 0, first + tiles == k_tiles_};
  }

  void write_panel(const RowBlock& rows, const Block& block, const Panel& panel) {
    const uint32_t step = std::min(weight_step_tiles / std::bit_ceil(block.tiles), rows.panel_tiles() / 2);
    if (panel.opens) begin_sum(rows, block);
    // When decoding, the last step is halved, so that less is left to multiply once the last byte has come.
    const bool tapers = panel.closes && rows.is_short();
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

  void begin_sum(const RowBlock& rows, const Block& block) {
    if (!node_.addend) {
      out_.add(abi::Op::begin_zero);
      return;
    }
    const Port addend{*node_.addend, context_};
    const bool is_bias = node_.addend_kind == Addend::bias;
    const uint32_t tile_bytes = addend.matrix.tile_bytes();
    if (!addend.is_in_l1()) {
      NamedStep& load = add_transfer(abi::Op::load, addend, is_bias ? 0 : rows.tile_row,
                                     share_.first + block.offset, block.tiles);
      out_.commit(load, addend_buffer, block.tiles * tile_bytes);
    }
    NamedStep& begin = out_.add(is_bias ? abi::Op::begin_bias : abi::Op::begin_load);
    begin.source = addend.is_in_l1() ? addend.home.own : addend_buffer;
    abi::DstStep& dst = begin.step.dst;
    if (addend.is_in_l1()) dst.bytes = context_.terms.offset(block.offset * tile_bytes);
    dst.tiles = block.tiles;
    dst.stored_rows = addend.matrix.stored_rows();
    dst.rows = rows.rows;
  }

  // `first` counts from the start of the panel.
  void multiply(const RowBlock& rows, const Block& block, const Panel& panel, const Index& first,
                uint32_t tiles) {
    const uint32_t column_bytes = tiles * weight_.matrix.tile_bytes();
    NamedStep& load =
        add_transfer(abi::Op::load_weight, weight_, panel.first + first, share_.first + block.offset, tiles);
    load.step.transfer.runs = block.tiles;
    load.step.transfer.tensor_run_stride = weight_.matrix.tiles_per_column_step();
    load.repeats = rereads_weights_;
    out_.commit(load, weight_buffer, block.tiles * column_bytes);

    NamedStep& product = out_.add(abi::Op::multiply);
    product.source = panel.buffer;
    product.second_source = weight_buffer;
    abi::MultiplyStep& step = product.step.multiply;
    step.a_bytes = context_.terms.offset(first * x_.matrix.tile_bytes());
    step.b_stride_bytes = column_bytes;
    step.k_tiles = tiles;
    step.b_format = hardware_code(weight_.matrix.format);
    step.columns = block.tiles;
    step.rows = multiplied_rows(rows.rows);
    step.a_stored_rows = x_.matrix.stored_rows();
    step.phases = phases_of(node_.fidelity, weight_.matrix.format);
  }

  void end_sum(const RowBlock& rows, const Block& block) {
    const uint32_t tile_bytes = tile::bytes(y_.matrix.format) / tile::side * rows.stored_rows();
    NamedStep& pack = out_.add(abi::Op::pack);
    abi::DstStep& dst = pack.step.dst;
    dst.tiles = block.tiles;
    dst.stored_rows = rows.stored_rows();
    dst.format = hardware_code(y_.matrix.format);
    dst.relu = node_.relu ? 1 : 0;
    if (y_.is_in_l1()) {
      dst.bytes = context_.terms.offset(block.offset * tile_bytes);
      pack.target = y_.home.own;
      if (block.is_last) out_.commit(pack, y_.home.own, share_.tiles * tile_bytes);
      return;
    }
    out_.commit(pack, sum_buffer, block.tiles * tile_bytes);
    NamedStep& store =
        add_transfer(abi::Op::store, y_, rows.tile_row, share_.first + block.offset, block.tiles);
    store.source = sum_buffer;
    store.step.transfer.tile_bytes = tile_bytes;
    match_faces(store.step.transfer, rows.rows, rows.stored_rows(), y_.matrix);
  }

  void hand_over() {
    NamedStep& step = out_.add(abi::Op::hand_over);
    step.step.channel = y_.home.channel;
    out_.commit(step, y_.home.all, y_.matrix.bytes());
    if (share_.tiles == 0) return;
    step.source = y_.home.own;
    step.step.copy.target_bytes = context_.terms.offset(share_.first * y_.matrix.tile_bytes());
    step.step.copy.runs = 1;
    step.step.copy.run_bytes = share_.tiles * y_.matrix.tile_bytes();
  }

  // One run of tiles that are consecutive in the tensor: along a row of a dense one, or down a weight's
  // column.
  NamedStep& add_transfer(abi::Op op, const Port& port, const Index& tile_row, const Index& tile_column,
                          uint32_t tiles) {
    NamedStep& named = out_.add(op);
    abi::TransferStep& transfer = named.step.transfer;
    transfer.tensor = port.home.tensor;
    transfer.tensor_tile = context_.terms.offset(port.region.tile_in(port.matrix, tile_row, tile_column));
    transfer.runs = 1;
    transfer.run_tiles = tiles;
    transfer.tensor_tile_stride = 1;
    transfer.tile_bytes = port.matrix.tile_bytes();
    return named;
  }

  const graph::MatmulNode& node_;
  const NodeContext& context_;
  const Deal& deal_;
  Share share_;
  Port x_, weight_, y_;
  uint32_t k_tiles_;
  uint32_t depth_ = 0;
  bool rereads_weights_ = false;
  StepList out_;
};

}  // namespace

uint32_t working_members(uint32_t columns, uint32_t members) {
  return std::min(members, ceil_div(columns, tile::side));
}

MatmulWish wish_of(const graph::MatmulNode& node, const graph::Graph& graph, uint32_t usable_cores) {
  const TensorShape weight = graph.shape_of(node.weight);
  const RowBlock rows{0, std::min(node.x.region.rows, tile::side)};
  uint32_t most = std::max<uint32_t>(usable_cores, 1);
  if (rows.is_short()) most = std::min(most, max_decode_members);
  const uint32_t share_tiles = ceil_div(weight.tile_columns(), most);
  const uint32_t members = ceil_div(weight.tile_columns(), share_tiles);
  if (graph.values()[node.x.value].travel == Travel::to_all) return {members, false};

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

  // The first `long_shares` have one more tile column than the rest.
  const uint32_t working = working_members(node.y.region.columns, column_parts);
  const uint32_t tile_columns = ceil_div(node.y.region.columns, tile::side);
  const uint32_t shortest = tile_columns / working;
  const uint32_t long_shares = tile_columns % working;
  const Index group = row_parts > 1 ? Index::variable(abi::variable::group) : 0;
  const Index part = Index::variable(row_parts > 1 ? abi::variable::place : abi::variable::member);
  const Deal deal{group * (m / row_parts / tile::side), m / row_parts, shortest,
                  ceil_div(tile_columns, working)};

  NodeSteps steps{{}, std::vector<uint32_t>(members), std::vector<Coverage>(graph::accesses_of(node).size())};
  const auto add_list = [&](uint32_t first_part, uint32_t limit, const Share& share) {
    if (first_part == limit) return;
    for (uint32_t member = 0; member < members; member++) {
      if (member % column_parts >= first_part && member % column_parts < limit)
        steps.list_of_member[member] = steps.lists.size();
    }
    steps.lists.push_back(MatmulWriter{node, context, deal, share}.write());
  };
  add_list(0, long_shares, {part * (shortest + 1), shortest + 1});
  add_list(long_shares, working, {part * shortest + long_shares, shortest});
  add_list(working, column_parts, {0, 0});
  return steps;
}

}  // namespace fttt::library
