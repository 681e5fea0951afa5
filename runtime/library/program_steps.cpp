// From a user's checked PTO program to steps. A program says nothing of how its tiles travel, so this works
// out which loads a group can share, which sums can stay in Dst, and which weights repeat.
#include <set>

#include "runtime/library/program_bands.hpp"
#include "runtime/library/program_buffers.hpp"
#include "runtime/library/program_coverage.hpp"
#include "runtime/library/tile_range.hpp"

namespace fttt::library {
namespace {

using pto::Verdict;
using tile::Format;

constexpr size_t max_steps = 1024;  // For one member.

BufferName buffer_of(pto::TileId tile, Writer writer) { return {BufferName::Owner::program, tile, writer}; }

// A tile's value in L1.
struct Value {
  BufferName buffer;
  Format format = Format::bf16;
  uint32_t stored_rows = tile::side;
  uint32_t tile_rows = 1, tile_columns = 1;
  bool by_columns = false;         // A right operand: its tiles run down K.
  uint32_t rows = 0, columns = 0;  // The valid ones.
  bool row_major = false;
  bool banded = false;  // It is FP32 whatever its type in the program, and each tile row is a band.

  static Value of(const Bands& bands, bool row_major = true) {
    return {bands.buffer, bands.format, bands.face_rows, bands.count(), bands.tiles(),
            false,        bands.rows,   bands.columns,   row_major,     true};
  }

  bool operator==(const Value&) const = default;
  uint32_t tile_bytes() const { return tile::bytes(format) / tile::side * stored_rows; }
  uint32_t row_stride() const { return tile_bytes() * (by_columns ? 1 : tile_columns); }
  uint32_t column_stride() const { return tile_bytes() * (by_columns ? tile_rows : 1); }

  // Part of it, as runs of consecutive tiles.
  uint32_t runs(const TileRange& part) const { return by_columns ? part.columns.count : part.rows.count; }
  uint32_t run_tiles(const TileRange& part) const {
    return by_columns ? part.rows.count : part.columns.count;
  }
  uint32_t run_stride() const { return by_columns ? column_stride() : row_stride(); }
};

// A result that is still in Dst. It is packed only when something other than the next sum needs it.
struct Unpacked {
  Value value;
  bool relu = false;
  bool operator==(const Unpacked&) const = default;
};

struct State {
  std::map<pto::TileId, Value> values;
  std::optional<Unpacked> in_dst;
  bool operator==(const State&) const = default;
};

// What a view selects of a value.
struct Selected {
  Value value;
  TileRange range;
  Index bytes() const {
    return range.rows.first * value.row_stride() + range.columns.first * value.column_stride();
  }
};

// Calls visit(what) for each operation but the loops.
template <class Visit>
void for_each_operation(std::span<const pto::Op> ops, const Visit& visit) {
  for (const pto::Op& op : ops) {
    std::visit(
        [&]<class What>(const What& what) {
          if constexpr (std::is_same_v<What, pto::Repeat>) {
            for_each_operation(what.body, visit);
          } else {
            visit(what);
          }
        },
        op.what);
  }
}

class Lowering {
 public:
  Lowering(const graph::ProgramNode& node, const NodeContext& context)
      : node_{node}, context_{context}, accesses_{graph::accesses_of(node)} {}

  // A sum is carried on in Dst on the guess that nothing reads its old value. A wrong guess costs a new try.
  Verdict<StepList> run(const pto::Path& path) {
    for_each_operation(path.ops,
                       [&]<class What>(const What&) { computes_ |= std::is_same_v<What, pto::Compute>; });
    const Scope scope{
        .first_member = path.first_member, .member_count = path.member_count, .scalars = node_.scalars};
    for (;;) {
      const size_t known = read_again_.size();
      state_ = {};
      out_ = {};
      Verdict<void> lowered = lower_all(path.ops, scope);
      if (read_again_.size() != known) continue;
      FT_TRY(std::move(lowered));
      flush();
      if (computes_) share_short_lived(out_);
      return std::move(out_);
    }
  }

 private:
  NamedStep& emit(abi::Op op) { return out_.add(op); }
  abi::Offset offset(const Index& index) const { return context_.terms.offset(index); }
  const TensorShape& matrix_of(uint32_t tensor) const {
    return context_.graph.matrix_of(node_.tensors[tensor]);
  }

  Verdict<void> lower_all(const std::vector<pto::Op>& ops, const Scope& scope) {
    for (const pto::Op& op : ops) {
      Verdict<void> lowered = std::visit([&](const auto& what) { return lower_op(what, scope); }, op.what);
      if (lowered && out_.steps.size() > max_steps) {
        lowered = pto::decline("", "the program needs more than {} steps on the card; use loops, or split it",
                               max_steps);
      }
      if (!lowered && !lowered.error().bundle) lowered.error().bundle = op.bundle;
      FT_TRY(std::move(lowered));
    }
    return {};
  }

  Verdict<std::vector<NamedStep>> lower_body(const pto::Repeat& loop, const Scope& scope) {
    std::vector<NamedStep> outer = std::exchange(out_.steps, {});
    FT_TRY(lower_all(loop.body, scope.inside(loop)));
    return std::exchange(out_.steps, std::move(outer));
  }

  // An iteration is peeled off for as long as the next one would need other steps.
  Verdict<void> lower_op(const pto::Repeat& loop, const Scope& scope) {
    if (loop.scalar) return lower_scalar_loop(loop, scope);
    std::vector<NamedStep> body = FT_TRY(lower_body(loop, scope));
    for (uint32_t first = 0;; first++) {
      if (first + 1 == loop.count)
        return emit_loop({abi::variable::node_loop(scope.depth), first, loop.count, 0, 0}, body);
      const State before = state_;
      std::vector<NamedStep> next = FT_TRY(lower_body(loop, scope));
      if (state_ == before && body == next)
        return emit_loop({abi::variable::node_loop(scope.depth), first, loop.count, 0, 0}, body);
      FT_TRY(emit_loop({abi::variable::node_loop(scope.depth), first, first + 1, 0, 0}, body));
      body = std::move(next);
    }
  }

  // Nothing can be peeled off such a loop, so each iteration must find its tiles in the same buffers.
  Verdict<void> lower_scalar_loop(const pto::Repeat& loop, const Scope& scope) {
    const Index& count = node_.scalars[*loop.scalar];
    const uint32_t variable = count.is_constant() ? 0 : count.terms()[0].variable;
    if (!count.is_constant() &&
        (variable < abi::variable::first_scalar || count != Index::variable(variable)))
      return pto::decline("", "on the card, a loop's count must be a constant or one of the graph's scalars");
    std::set<pto::TileId> carried;
    for_each_operation(loop.body, [&](const auto& what) {
      if constexpr (requires { what.tile; }) {
        if (std::ranges::count(loop.held, what.tile) != 0) carried.insert(what.tile);
      }
    });
    const std::vector<Value> before = FT_TRY(settle(carried, scope));
    std::vector<NamedStep> outer = std::exchange(out_.steps, {});
    FT_TRY(lower_all(loop.body, scope.inside(loop)));
    if (FT_TRY(settle(carried, scope.inside(loop))) != before) {
      return pto::decline("",
                          "on the card, a CUBE tile that a scalar's loop carries must keep its storage; load "
                          "it from tensors of one format and height");
    }
    const uint32_t limit = variable != 0 ? loop.count : count.constant();
    return emit_loop({abi::variable::node_loop(scope.depth), 0, limit, variable, 0},
                     std::exchange(out_.steps, std::move(outer)));
  }

  // Empties Dst, and gives each of these tiles a buffer and a form that do not depend on what wrote it.
  Verdict<std::vector<Value>> settle(const std::set<pto::TileId>& tiles, const Scope& scope) {
    flush();
    std::vector<Value> settled;
    for (const pto::TileId tile : tiles) {
      const Value value = FT_TRY(value_of(tile, ""));
      const Selected all{value, {{0, value.tile_rows}, {0, value.tile_columns}}};
      if (value.row_major ||
          (value.format == Format::fp32 && value.rows <= tile::face_side && !value.by_columns)) {
        const Bands bands = Bands::of(buffer_of(tile, Writer::packer), value.rows, value.columns);
        BandWriter writer{context_, scope.depth};
        if (value.buffer != bands.buffer || value.stored_rows != bands.face_rows)
          writer.copy(FT_TRY(fp32_bands(writer, all, value.rows, value.columns, 0)), bands);
        out_.append(writer.finish());
        state_.values[tile] = Value::of(bands, value.row_major);
      } else if (value.buffer.writer != Writer::mover) {
        emit_move(tile, all, value.rows, value.columns);
      }
      settled.push_back(state_.values[tile]);
    }
    return settled;
  }

  Verdict<void> emit_loop(abi::LoopStep loop, const std::vector<NamedStep>& body) {
    if (out_.steps.size() > max_steps)
      return pto::decline("", "the loop's iterations differ too much for the card");
    out_.loop(loop, [&] { out_.steps.insert(out_.steps.end(), body.begin(), body.end()); });
    return {};
  }

  // Makes `named` the step that completes a tile's new value.
  void commit(NamedStep& named, const Value& value) {
    out_.commit(named, value.buffer, value.tile_rows * value.tile_columns * value.tile_bytes());
    state_.values[value.buffer.number] = value;
  }

  void emit_pack(const Unpacked& result, uint32_t first) {
    const Value& value = result.value;
    const uint32_t tiles = std::min(abi::dst_tiles, value.tile_columns - first);
    NamedStep& named = emit(abi::Op::pack);
    abi::DstStep& dst = named.step.dst;
    dst.bytes.base = first * value.tile_bytes();
    dst.tiles = tiles;
    dst.stored_rows = value.stored_rows;
    dst.format = hardware_code(value.format);
    dst.relu = result.relu ? 1 : 0;
    named.target = value.buffer;
    if (first + tiles == value.tile_columns) commit(named, value);
  }

  void flush() {
    if (state_.in_dst) emit_pack(*state_.in_dst, 0);
    state_.in_dst.reset();
  }

  void flush_if(pto::TileId tile) {
    if (state_.in_dst && state_.in_dst->value.buffer.number == tile) flush();
  }

  Verdict<Value> value_of(pto::TileId tile, std::string_view operand) {
    flush_if(tile);
    const auto value = state_.values.find(tile);
    if (value != state_.values.end()) return value->second;
    read_again_.insert(tile);
    return pto::decline(operand, "its value is no longer on the core");
  }

  Verdict<Selected> select(const pto::View& view, const Scope& scope, std::string_view operand) {
    const Value value = FT_TRY(value_of(view.tile, operand));
    TileSpan rows = FT_TRY(whole_tiles(scope, {view.row, view.rows, view.parent_rows}, operand, "rows"));
    if (value.banded) rows.count = value.tile_rows;
    const TileSpan columns =
        FT_TRY(whole_tiles(scope, {view.column, view.columns, view.parent_columns}, operand, "columns"));
    return Selected{value, {rows, columns}};
  }

  static Verdict<Bands> bands_of(const Selected& source, uint32_t rows, uint32_t columns) {
    const Value& value = source.value;
    if (value.by_columns)
      return pto::decline(
          "", "on the card, a right operand can only be multiplied, moved, or stored as whole tiles");
    Bands bands{value.buffer,
                value.format,
                rows,
                columns,
                std::min(value.stored_rows, tile::face_side),
                value.tile_bytes(),
                value.row_stride(),
                source.bytes()};
    // Whole FP32 tiles come only from products and CUBE loads, which have one tile row.
    if (value.stored_rows == tile::side && value.format == Format::fp32) {
      if (source.range.rows.count > 1)
        return pto::decline("", "on the card, a tile of over 32 rows must be stored as whole tiles");
      bands.band_bytes = value.tile_bytes() / 2;
    }
    return bands;
  }

  static Verdict<Bands> fp32_bands(BandWriter& writer, const Selected& source, uint32_t rows,
                                   uint32_t columns, uint32_t ordinal) {
    const Bands bands = FT_TRY(bands_of(source, rows, columns));
    return bands.format == Format::fp32 ? bands : writer.widen(bands, ordinal);
  }

  Port port_of(uint32_t tensor) const {
    return {static_cast<uint16_t>(tensor), matrix_of(tensor), node_.tensors[tensor].region};
  }

  // Whether a row-major load brings just its rows, and not whole tiles.
  bool loads_bands(const pto::Load& load, const Scope& scope) const {
    const pto::Block& block = load.from;
    const TensorShape& matrix = matrix_of(block.tensor);
    if (!load.row_major || (block.rows == matrix.rows && block.rows <= tile::face_side)) return false;
    if (matrix.format != Format::fp32 && block.rows != 1) return false;
    return computes_ || !node_.scalars.empty() || !index_of(scope, block.row).is_multiple_of(tile::side);
  }

  Verdict<void> load_bands(const pto::Load& load, const Scope& scope) {
    const pto::Block& block = load.from;
    const Port port = port_of(block.tensor);
    const TileSpan across =
        FT_TRY(whole_tiles(scope, {block.column, block.columns, port.region.columns}, "source", "columns"));
    flush_if(load.tile);
    const Bands bands = Bands::of(buffer_of(load.tile, Writer::mover), block.rows, block.columns);
    BandWriter writer{context_, scope.depth};
    writer.load_bands(port, index_of(scope, block.row), across.first, bands);
    out_.append(writer.finish());
    state_.values[load.tile] = Value::of(bands);
    return {};
  }

  Verdict<void> store_bands(const pto::Block& block, const Selected& source, const Scope& scope) {
    const Port port = port_of(block.tensor);
    const TileSpan across = FT_TRY(
        whole_tiles(scope, {block.column, block.columns, port.region.columns}, "destination", "columns"));
    flush();
    BandWriter writer{context_, scope.depth};
    Bands bands = FT_TRY(bands_of(source, block.rows, block.columns));
    if (bands.format != Format::fp32 && !bands.can_be_stored()) bands = writer.widen(bands, 0);
    writer.store_bands(port, index_of(scope, block.row), across.first, bands);
    out_.append(writer.finish());
    return {};
  }

  // Fills in the tensor's side of a transfer, and the shape of its runs.
  void aim(abi::TransferStep& transfer, uint32_t tensor, const TileRange& block, const Value& value) const {
    const graph::View& view = node_.tensors[tensor];
    const TensorShape& matrix = matrix_of(tensor);
    const uint32_t per_row = matrix.tiles_per_row_step();
    const uint32_t per_column = matrix.tiles_per_column_step();
    transfer.tensor = tensor;
    transfer.tensor_tile = offset(view.region.tile_in(matrix, block.rows.first, block.columns.first));
    transfer.tensor_run_stride = value.by_columns ? per_column : per_row;
    transfer.tensor_tile_stride = value.by_columns ? per_row : per_column;
    transfer.runs = value.runs(block);
    transfer.run_tiles = value.run_tiles(block);
    transfer.tile_bytes = value.tile_bytes();
  }

  Verdict<void> lower_op(const pto::Load& load, const Scope& scope) {
    if (loads_bands(load, scope)) return load_bands(load, scope);
    const pto::Block& block = load.from;
    const Region& region = node_.tensors[block.tensor].region;
    const TensorShape& matrix = matrix_of(block.tensor);
    if (load.right_operand && matrix.stored_rows() != tile::side) {
      return pto::decline("source", "on the card, a right operand of 16 rows or fewer must be a weight");
    }
    // Rows are independent, so a left operand may bring along the rest of its tile.
    const uint32_t rows = load.right_operand ? block.rows : round_up(block.rows, tile::side);
    const TileSpan down = FT_TRY(whole_tiles(scope, {block.row, rows, region.rows}, "source", "rows"));
    const TileSpan across =
        FT_TRY(whole_tiles(scope, {block.column, block.columns, region.columns}, "source", "columns"));

    const pto::Path& last = node_.checked->paths().back();
    const bool on_all = last.first_member + last.member_count == context_.placement.member_count();
    const bool shared = context_.sharing_channel && on_all && load.every_member &&
                        !accesses_[block.tensor].writes && block.row.per_member == 0 &&
                        block.column.per_member == 0;
    const bool weight = matrix.kind == TensorShape::Kind::weight;
    const Writer writer = weight ? Writer::stream : shared ? Writer::channel : Writer::mover;
    const Value value{
        buffer_of(load.tile, writer), matrix.format, matrix.stored_rows(), down.count,    across.count,
        load.right_operand,           block.rows,    block.columns,        load.row_major};
    flush_if(load.tile);
    NamedStep& named = emit(weight ? abi::Op::load_weight : shared ? abi::Op::load_shared : abi::Op::load);
    aim(named.step.transfer, block.tensor, {down, across}, value);
    if (writer == Writer::channel) named.step.channel = *context_.sharing_channel;
    named.repeats = weight && !scope.in_scalar_loop && named.step.transfer.tensor_tile.per_loop[0] == 0;
    commit(named, value);
    return {};
  }

  Verdict<void> lower_op(const pto::Store& store, const Scope& scope) {
    const pto::Block& block = store.to;
    const TensorShape shape = context_.graph.shape_of(node_.tensors[block.tensor]);
    Selected source = FT_TRY(select(store.from, scope, "source"));
    if (source.value.banded) return store_bands(block, source, scope);
    if (source.value.format != shape.format) {
      return pto::decline("source", "on the card, a tile that was loaded as block floats cannot be stored");
    }
    const Verdict<TileSpan> down =
        whole_tiles(scope, {block.row, block.rows, shape.rows}, "destination", "rows");
    if (!down) return store_bands(block, source, scope);
    const TileSpan across =
        FT_TRY(whole_tiles(scope, {block.column, block.columns, shape.columns}, "destination", "columns"));
    if (source.value.tile_rows == 1)
      source.value.by_columns = false;  // Both orders are the same: use one run.

    NamedStep& named = emit(abi::Op::store);
    abi::TransferStep& transfer = named.step.transfer;
    aim(transfer, block.tensor, {*down, across}, source.value);
    named.source = source.value.buffer;
    transfer.source_bytes = offset(source.bytes());
    transfer.source_run_stride_bytes = source.value.run_stride();
    match_faces(transfer, block.rows, source.value.stored_rows, matrix_of(block.tensor));
    return {};
  }

  Verdict<void> lower_op(const pto::Move& move, const Scope& scope) {
    const Selected source = FT_TRY(select(move.from, scope, "source"));
    flush_if(move.tile);
    emit_move(move.tile, source, move.from.rows, move.from.columns);
    return {};
  }

  void emit_move(pto::TileId tile, const Selected& source, uint32_t rows, uint32_t columns) {
    Value value = source.value;
    value.buffer = buffer_of(tile, Writer::mover);
    value.rows = rows;
    value.columns = columns;
    value.tile_rows = source.range.rows.count;
    value.tile_columns = source.range.columns.count;
    NamedStep& named = emit(abi::Op::move);
    named.source = source.value.buffer;
    abi::CopyStep& copy = named.step.copy;
    copy.source_bytes = offset(source.bytes());
    copy.runs = value.runs(source.range);
    copy.run_bytes = value.run_tiles(source.range) * value.tile_bytes();
    copy.source_run_stride_bytes = source.value.run_stride();
    commit(named, value);
  }

  Verdict<void> lower_op(const pto::Compute& compute, const Scope& scope) {
    flush();
    BandWriter writer{context_, scope.depth};
    std::vector<Bands> sources;
    for (const pto::View& view : compute.sources) {
      const Selected source = FT_TRY(select(view, scope, fmt::format("source {}", sources.size())));
      sources.push_back(FT_TRY(fp32_bands(writer, source, view.rows, view.columns, sources.size())));
    }
    const Bands result = Bands::of(buffer_of(compute.tile, Writer::packer), compute.rows, compute.columns);
    FT_TRY(writer.compute(compute, sources,
                          {index_of(scope, compute.values[0]), index_of(scope, compute.values[1])}, result));
    out_.append(writer.finish());
    state_.values[compute.tile] = Value::of(result);
    return {};
  }

  // Whether C is the whole of what Dst holds, as it is there, and will not be wanted again.
  bool continues_in_dst(const pto::Multiply& multiply) const {
    if (!multiply.c || !state_.in_dst || state_.in_dst->relu) return false;
    const pto::View& c = *multiply.c;
    return state_.in_dst->value.buffer.number == c.tile && c.columns == c.parent_columns &&
           (multiply.tile == c.tile || !read_again_.contains(c.tile));
  }

  void emit_begin(const pto::Multiply& multiply, const std::optional<Selected>& addend, uint32_t first,
                  uint32_t tiles) {
    NamedStep& named = emit(!addend      ? abi::Op::begin_zero
                            : multiply.c ? abi::Op::begin_load
                                         : abi::Op::begin_bias);
    if (!addend) return;
    named.source = addend->value.buffer;
    abi::DstStep& dst = named.step.dst;
    dst.bytes = offset(addend->bytes() + int64_t{first} * addend->value.tile_bytes());
    dst.tiles = tiles;
    dst.stored_rows = addend->value.stored_rows;
    dst.rows = multiply.a.rows;
  }

  Verdict<void> lower_op(const pto::Multiply& multiply, const Scope& scope) {
    const Selected a = FT_TRY(select(multiply.a, scope, "A"));
    const Selected b = FT_TRY(select(multiply.b, scope, "B"));
    const bool continues = continues_in_dst(multiply);
    std::optional<Selected> addend;
    if (continues) {
      state_.values.erase(multiply.c->tile);
      state_.in_dst.reset();
    } else if (multiply.c || multiply.bias) {
      addend = FT_TRY(select(multiply.c ? *multiply.c : *multiply.bias, scope, multiply.c ? "C" : "bias"));
    }
    flush();

    const uint32_t rows = multiply.a.rows;
    const uint32_t columns = b.range.columns.count;
    const Unpacked result{
        {buffer_of(multiply.tile, Writer::packer),
         multiply.element == pto::Element::fp32 ? Format::fp32 : Format::bf16,
         rows <= tile::face_side ? rows : tile::side, 1, columns, false, rows, multiply.b.columns},
        multiply.relu};
    for (uint32_t first = 0; first < columns; first += abi::dst_tiles) {
      const uint32_t tiles = std::min(abi::dst_tiles, columns - first);
      if (!continues) emit_begin(multiply, addend, first, tiles);
      NamedStep& named = emit(abi::Op::multiply);
      named.source = a.value.buffer;
      named.second_source = b.value.buffer;
      abi::MultiplyStep& step = named.step.multiply;
      step.a_bytes = offset(a.bytes());
      step.b_bytes = offset(b.bytes() + int64_t{first} * b.value.column_stride());
      step.b_stride_bytes = b.value.column_stride();
      step.k_tiles = a.range.columns.count;
      step.b_format = hardware_code(b.value.format);
      step.columns = tiles;
      step.rows = multiplied_rows(rows);
      step.a_stored_rows = a.value.stored_rows;
      step.phases = phases_of(node_.fidelity, b.value.format);
      if (columns > abi::dst_tiles) emit_pack(result, first);
    }
    if (columns <= abi::dst_tiles) {
      state_.values.erase(multiply.tile);
      state_.in_dst = result;
    }
    return {};
  }

  const graph::ProgramNode& node_;
  const NodeContext& context_;
  std::vector<graph::Access> accesses_;
  std::set<pto::TileId> read_again_;
  bool computes_ = false;  // The path has a vector operation.
  State state_;
  StepList out_;
};

}  // namespace

Verdict<NodeSteps> write_steps(const graph::ProgramNode& node, const NodeContext& context) {
  NodeSteps steps;
  for (const pto::Path& path : node.checked->paths()) {
    steps.list_of_member.resize(path.first_member + path.member_count, steps.lists.size());
    StepList list = FT_TRY(Lowering{node, context}.run(path));
    steps.lists.push_back(std::move(list));
  }
  if (context.is_subroutine && steps.list_of_member.size() < context.placement.member_count()) {
    steps.list_of_member.resize(context.placement.member_count(), steps.lists.size());
    steps.lists.emplace_back();
  }
  if (steps.list_of_member.size() != context.placement.member_count()) {
    return pto::malformed("", "the program was checked for {} members, but the graph runs on {}",
                          steps.list_of_member.size(), context.placement.member_count());
  }
  steps.coverage = find_coverage(*node.checked);
  return steps;
}

pto::Program program_of(const graph::ProgramNode& node, const graph::Graph& /*graph*/) {
  return *node.program;
}

}  // namespace fttt::library
