#include "runtime/ops/lowering.hpp"

#include <cstring>
#include <set>

#include "firmware/hw/tensix_isa.hpp"
#include "runtime/ops/tile_range.hpp"

namespace fttt::ops {
namespace {

using pto::Verdict;
using tile::Format;

constexpr size_t max_steps = abi::command_bytes / sizeof(abi::Step);

// A tile's value in L1.
struct Value {
  BufferName buffer;
  Format format = Format::bf16;
  uint32_t stored_rows = tile::side;
  uint32_t tile_rows = 1, tile_columns = 1;
  bool by_columns = false;  // A right operand: its tiles run down K.

  bool operator==(const Value&) const = default;
  uint32_t tile_bytes() const { return tile::bytes(format) / tile::side * stored_rows; }
  uint32_t row_stride() const { return tile_bytes() * (by_columns ? 1 : tile_columns); }
  uint32_t column_stride() const { return tile_bytes() * (by_columns ? tile_rows : 1); }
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
  abi::Offset bytes() const { return range.offset(value.row_stride(), value.column_stride()); }
};

bool same_drafts(std::span<const Draft> left, std::span<const Draft> right) {
  return std::ranges::equal(left, right, [](const Draft& a, const Draft& b) {
    return std::ranges::equal(std::as_bytes(std::span{&a.step, 1}), std::as_bytes(std::span{&b.step, 1})) &&
           a.target == b.target && a.source == b.source && a.right == b.right;
  });
}

// Padding is zeroed too, so that steps compare, and hash, as bytes.
Draft& append(std::vector<Draft>& drafts, abi::Op op) {
  Draft& draft = drafts.emplace_back();
  std::memset(&draft.step, 0, sizeof draft.step);
  draft.step.op = op;
  return draft;
}

abi::Offset advanced(abi::Offset offset, uint32_t bytes) {
  offset.base += bytes;
  return offset;
}

uint8_t hardware_code(Format format) {
  using Code = hw::tensix::Format;
  constexpr Code codes[] = {Code::fp32, Code::bf16, Code::bfp8, Code::bfp4};
  return static_cast<uint8_t>(codes[static_cast<uint32_t>(format)]);
}

// Phase 3 adds less than the matrix unit's own rounding, and Bfp4_b has no bits for phases 1 and 3.
uint8_t phases_of(Fidelity fidelity, Format weights) {
  if (fidelity == Fidelity::standard) return weights == Format::bfp4 ? 0b0101 : 0b0111;
  return (1U << static_cast<uint32_t>(fidelity)) - 1;
}

uint8_t multiplied_rows(uint32_t rows) {
  return rows <= 8 ? 8 : rows <= tile::face_side ? tile::face_side : tile::side;
}

class Lowering {
 public:
  Lowering(std::span<const TensorUse> tensors, LoweringOptions options)
      : tensors_{tensors}, options_{options} {}

  // A sum is carried on in Dst on the guess that nothing reads its old value. A wrong guess costs a new try.
  Verdict<LoweredPath> run(const pto::Path& path) {
    for (;;) {
      const size_t known = read_again_.size();
      state_ = {};
      out_ = {};
      Verdict<void> lowered = lower_all(path.ops, {path.first_member, path.member_count});
      if (read_again_.size() != known) continue;
      FT_TRY(std::move(lowered));
      flush();
      return std::move(out_);
    }
  }

 private:
  Draft& emit(abi::Op op) { return append(out_.drafts, op); }

  Verdict<void> lower_all(const std::vector<pto::Op>& ops, const Scope& scope) {
    for (const pto::Op& op : ops) {
      Verdict<void> lowered = std::visit([&](const auto& what) { return lower_op(what, scope); }, op.what);
      if (lowered && out_.drafts.size() > max_steps) {
        lowered = pto::decline("", "the program needs more than {} steps on the card; use loops, or split it",
                               max_steps);
      }
      if (!lowered && !lowered.error().bundle) lowered.error().bundle = op.bundle;
      FT_TRY(std::move(lowered));
    }
    return {};
  }

  Verdict<std::vector<Draft>> lower_body(const pto::Repeat& loop, const Scope& scope) {
    std::vector<Draft> outer = std::exchange(out_.drafts, {});
    FT_TRY(lower_all(loop.body, scope.inside(loop)));
    return std::exchange(out_.drafts, std::move(outer));
  }

  // An iteration is peeled off for as long as the next one would need other steps.
  Verdict<void> lower_op(const pto::Repeat& loop, const Scope& scope) {
    std::vector<Draft> body = FT_TRY(lower_body(loop, scope));
    for (uint32_t first = 0;; first++) {
      if (first + 1 == loop.count) return emit_loop({scope.depth, first, loop.count, 0}, body);
      const State before = state_;
      std::vector<Draft> next = FT_TRY(lower_body(loop, scope));
      if (state_ == before && same_drafts(body, next))
        return emit_loop({scope.depth, first, loop.count, 0}, body);
      FT_TRY(emit_loop({scope.depth, first, first + 1, 0}, body));
      body = std::move(next);
    }
  }

  Verdict<void> emit_loop(abi::LoopStep loop, const std::vector<Draft>& body) {
    if (out_.drafts.size() > max_steps)
      return pto::decline("", "the loop's iterations differ too much for the card");
    loop.length = body.size() + 1;
    emit(abi::Op::repeat).step.loop = loop;
    out_.drafts.insert(out_.drafts.end(), body.begin(), body.end());
    emit(abi::Op::end_repeat).step.loop = loop;
    return {};
  }

  // Makes `draft` the step that completes a tile's new value.
  void commit(Draft& draft, const Value& value) {
    draft.target = value.buffer;
    draft.step.commits = 1;
    uint32_t& bytes = out_.slot_bytes[value.buffer];
    bytes = std::max(bytes, value.tile_rows * value.tile_columns * value.tile_bytes());
    state_.values[value.buffer.tile] = value;
  }

  void emit_pack(const Unpacked& result, uint32_t first) {
    const Value& value = result.value;
    const uint32_t tiles = std::min(abi::dst_tiles, value.tile_columns - first);
    Draft& draft = emit(abi::Op::pack);
    abi::DstStep& dst = draft.step.dst;
    dst.bytes.base = first * value.tile_bytes();
    dst.tiles = tiles;
    dst.stored_rows = value.stored_rows;
    dst.format = hardware_code(value.format);
    dst.relu = result.relu ? 1 : 0;
    draft.target = value.buffer;
    if (first + tiles == value.tile_columns) commit(draft, value);
  }

  void flush() {
    if (state_.in_dst) emit_pack(*state_.in_dst, 0);
    state_.in_dst.reset();
  }

  void flush_if(pto::TileId tile) {
    if (state_.in_dst && state_.in_dst->value.buffer.tile == tile) flush();
  }

  Verdict<Selected> select(const pto::View& view, const Scope& scope, std::string_view operand) {
    flush_if(view.tile);
    const auto value = state_.values.find(view.tile);
    if (value == state_.values.end()) {
      read_again_.insert(view.tile);
      return pto::decline(operand, "its value is no longer on the core");
    }
    const TileSpan rows =
        FT_TRY(whole_tiles(scope, {view.row, view.rows, view.parent_rows}, operand, "rows"));
    const TileSpan columns =
        FT_TRY(whole_tiles(scope, {view.column, view.columns, view.parent_columns}, operand, "columns"));
    return Selected{value->second, {rows, columns}};
  }

  // Fills in the tensor's side of a transfer, and the shape of its runs.
  void aim(abi::Step& step, uint32_t tensor, const TileRange& block, const Value& value) {
    const TensorShape& shape = tensors_[tensor].shape;
    const bool weight = shape.kind == TensorShape::Kind::weight;
    const uint32_t per_row = weight ? 1 : shape.tile_columns();
    const uint32_t per_column = weight ? shape.tile_rows() : 1;
    step.tensor = tensor;
    step.transfer.tensor_tile = block.offset(per_row, per_column);
    step.transfer.tensor_run_stride = value.by_columns ? per_column : per_row;
    step.transfer.tensor_tile_stride = value.by_columns ? per_row : per_column;
    set_runs(step.transfer, block, value);
  }

  static void set_runs(abi::TransferStep& transfer, const TileRange& range, const Value& value) {
    transfer.runs = value.by_columns ? range.columns.count : range.rows.count;
    transfer.run_tiles = value.by_columns ? range.rows.count : range.columns.count;
    transfer.tile_bytes = value.tile_bytes();
  }

  static void set_source(Draft& draft, const Selected& source) {
    draft.source = source.value.buffer;
    draft.step.transfer.source_bytes = source.bytes();
    draft.step.transfer.source_run_stride_bytes =
        source.value.by_columns ? source.value.column_stride() : source.value.row_stride();
  }

  Verdict<void> lower_op(const pto::Load& load, const Scope& scope) {
    const pto::Block& block = load.from;
    const TensorUse& use = tensors_[block.tensor];
    if (load.right_operand && use.shape.stored_rows() != tile::side) {
      return pto::decline("source", "on the card, a right operand of 16 rows or fewer must be a weight");
    }
    // Rows are independent, so a left operand may bring along the rest of its tile.
    const uint32_t rows = load.right_operand ? block.rows : round_up(block.rows, tile::side);
    const TileSpan down = FT_TRY(whole_tiles(scope, {block.row, rows, use.shape.rows}, "source", "rows"));
    const TileSpan across =
        FT_TRY(whole_tiles(scope, {block.column, block.columns, use.shape.columns}, "source", "columns"));

    const bool shared = options_.multicast && load.every_member && use.stores == 0 &&
                        block.row.per_member == 0 && block.column.per_member == 0;
    const bool weight = use.shape.kind == TensorShape::Kind::weight;
    const Writer writer = weight ? Writer::reader : shared ? Writer::leader : Writer::mover;
    const Value value{{load.tile, writer}, use.shape.format, use.shape.stored_rows(),
                      down.count,          across.count,     load.right_operand};
    flush_if(load.tile);
    Draft& draft = emit(weight ? abi::Op::load_weight : shared ? abi::Op::load_shared : abi::Op::load);
    aim(draft.step, block.tensor, {down, across}, value);
    commit(draft, value);
    return {};
  }

  Verdict<void> lower_op(const pto::Store& store, const Scope& scope) {
    const pto::Block& block = store.to;
    const TensorShape& shape = tensors_[block.tensor].shape;
    Selected source = FT_TRY(select(store.from, scope, "source"));
    if (source.value.format != shape.format) {
      return pto::decline("source", "on the card, a tile that was loaded as block floats cannot be stored");
    }
    const TileSpan down =
        FT_TRY(whole_tiles(scope, {block.row, block.rows, shape.rows}, "destination", "rows"));
    const TileSpan across =
        FT_TRY(whole_tiles(scope, {block.column, block.columns, shape.columns}, "destination", "columns"));
    if (source.value.tile_rows == 1)
      source.value.by_columns = false;  // Both orders are the same: use one run.

    Draft& draft = emit(abi::Op::store);
    aim(draft.step, block.tensor, {down, across}, source.value);
    set_source(draft, source);
    if (source.value.stored_rows != shape.stored_rows()) {
      const uint32_t row_bytes = tile::bytes(shape.format) / tile::elements * tile::face_side;
      abi::TransferStep& transfer = draft.step.transfer;
      transfer.face_bytes = block.rows * row_bytes;
      transfer.source_face_stride_bytes = std::min(source.value.stored_rows, tile::face_side) * row_bytes;
      transfer.tensor_face_stride_bytes = std::min(shape.stored_rows(), tile::face_side) * row_bytes;
    }
    return {};
  }

  Verdict<void> lower_op(const pto::Move& move, const Scope& scope) {
    const Selected source = FT_TRY(select(move.from, scope, "source"));
    Value value = source.value;
    value.buffer = {move.tile, Writer::mover};
    value.tile_rows = source.range.rows.count;
    value.tile_columns = source.range.columns.count;
    flush_if(move.tile);
    Draft& draft = emit(abi::Op::move);
    set_runs(draft.step.transfer, source.range, value);
    set_source(draft, source);
    commit(draft, value);
    return {};
  }

  // Whether C is the whole of what Dst holds, as it is there, and will not be wanted again.
  bool continues_in_dst(const pto::Multiply& multiply) const {
    if (!multiply.c || !state_.in_dst || state_.in_dst->relu) return false;
    const pto::View& c = *multiply.c;
    return state_.in_dst->value.buffer.tile == c.tile && c.columns == c.parent_columns &&
           (multiply.tile == c.tile || !read_again_.contains(c.tile));
  }

  void emit_begin(const pto::Multiply& multiply, const std::optional<Selected>& addend, uint32_t first,
                  uint32_t tiles) {
    Draft& draft = emit(!addend      ? abi::Op::begin_zero
                        : multiply.c ? abi::Op::begin_load
                                     : abi::Op::begin_bias);
    if (!addend) return;
    draft.source = addend->value.buffer;
    abi::DstStep& dst = draft.step.dst;
    dst.bytes = advanced(addend->bytes(), first * addend->value.tile_bytes());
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
    const Unpacked result{{{multiply.tile, Writer::packer},
                           multiply.element == pto::Element::fp32 ? Format::fp32 : Format::bf16,
                           rows <= tile::face_side ? rows : tile::side,
                           1,
                           columns},
                          multiply.relu};
    for (uint32_t first = 0; first < columns; first += abi::dst_tiles) {
      const uint32_t tiles = std::min(abi::dst_tiles, columns - first);
      if (!continues) emit_begin(multiply, addend, first, tiles);
      Draft& draft = emit(abi::Op::multiply);
      draft.source = a.value.buffer;
      draft.right = b.value.buffer;
      abi::MultiplyStep& step = draft.step.multiply;
      step.a_bytes = a.bytes();
      step.b_bytes = advanced(b.bytes(), first * b.value.column_stride());
      step.b_stride_bytes = b.value.column_stride();
      step.k_tiles = a.range.columns.count;
      step.b_format = hardware_code(b.value.format);
      step.columns = tiles;
      step.rows = multiplied_rows(rows);
      step.a_stored_rows = a.value.stored_rows;
      step.phases = phases_of(options_.fidelity, b.value.format);
      if (columns > abi::dst_tiles) emit_pack(result, first);
    }
    if (columns <= abi::dst_tiles) {
      state_.values.erase(multiply.tile);
      state_.in_dst = result;
    }
    return {};
  }

  std::span<const TensorUse> tensors_;
  LoweringOptions options_;
  std::set<pto::TileId> read_again_;
  State state_;
  LoweredPath out_;
};

}  // namespace

Verdict<LoweredPath> lower(const pto::Path& path, std::span<const TensorUse> tensors,
                           LoweringOptions options) {
  return Lowering{tensors, options}.run(path);
}

}  // namespace fttt::ops
