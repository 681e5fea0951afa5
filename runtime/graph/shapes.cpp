#include "runtime/graph/shapes.hpp"

#include <cmath>

#include "runtime/tensor/cache.hpp"

namespace fttt::graph {
namespace {

using tile::Format;

// An index is given as FP32, which holds whole numbers up to this.
constexpr uint32_t max_arg_max_columns = 1U << 24;

Result<void> check_shape(std::string_view role, const TensorShape& given, const TensorShape& wanted) {
  if (given == wanted) return {};
  return fail(Errc::invalid, "{} is {}, but it must be {}", role, describe(given), describe(wanted));
}

TensorShape shape_in(const Graph& graph, const View& view) {
  const TensorShape& matrix = graph.matrix_of(view);
  return matrix.kind == TensorShape::Kind::cache ? matrix : graph.shape_of(view);
}

Result<void> check_fp32(const Graph& graph, std::string_view role, const View& view, uint32_t rows,
                        uint32_t columns) {
  return check_shape(role, shape_in(graph, view), {TensorShape::Kind::dense, Format::fp32, rows, columns});
}

Result<void> check_fp32(const Graph& graph, std::string_view role, const View& view) {
  return check_fp32(graph, role, view, view.region.rows, view.region.columns);
}

Result<void> check_either_format(const Graph& graph, std::string_view role, const View& view, uint32_t rows,
                                 uint32_t columns) {
  const TensorShape given = shape_in(graph, view);
  return check_shape(
      role, given,
      {TensorShape::Kind::dense, given.format == Format::bf16 ? Format::bf16 : Format::fp32, rows, columns});
}

Result<void> check_weight(const TensorShape& weight) {
  if (weight.kind != TensorShape::Kind::weight)
    return fail(Errc::invalid, "{} is not a weight, so it cannot be multiplied by", describe(weight));
  if (weight.format != Format::bf16 && weight.format != Format::bfp8 && weight.format != Format::bfp4)
    return fail(Errc::unsupported, "the card cannot multiply by {}", describe(weight));
  return {};
}

Result<void> check_row_scalars(const Graph& graph, std::string_view role, RowScalars first, uint32_t rows,
                               int64_t most) {
  const std::span<const Interval> scalars = graph.scalars();
  if (first > scalars.size() || rows > scalars.size() - first)
    return fail(Errc::invalid, "{} need a scalar for each of {} rows", role, rows);
  for (const Interval& scalar : scalars.subspan(first, rows)) {
    if (scalar.most > most)
      return fail(Errc::invalid, "{} can be at most {}, but a scalar allows {}", role, most, scalar.most);
  }
  return {};
}

Result<CacheLayout> check_cache(const Graph& graph, const View& cache, const Sequences& sequences,
                                uint32_t rows) {
  const TensorShape& shape = graph.matrix_of(cache);
  if (shape.kind != TensorShape::Kind::cache)
    return fail(Errc::invalid, "{} is not a cache", describe(shape));
  if (cache.region != Region::whole(shape))
    return fail(Errc::unsupported, "a cache is used whole, not through a view");
  const CacheLayout layout{shape};
  FT_TRY(check_row_scalars(graph, "slots", sequences.slots, rows, layout.slots - 1));
  FT_TRY(check_row_scalars(graph, "lengths", sequences.lengths, rows, layout.positions));
  return layout;
}

}  // namespace

Result<void> check_shapes(const MatmulNode& node, const Graph& graph) {
  if (node.addend.has_value() != (node.addend_kind != Addend::none))
    return fail(Errc::invalid, "a matmul needs both an addend and its kind, or neither");
  const TensorShape weight = shape_in(graph, node.weight);
  FT_TRY(check_weight(weight));
  const uint32_t m = node.x.region.rows;
  if (m == 0) return fail(Errc::invalid, "a matmul needs at least one row of activations");
  FT_TRY(check_shape("x", shape_in(graph, node.x), {TensorShape::Kind::dense, Format::bf16, m, weight.rows}));
  FT_TRY(check_either_format(graph, "y", node.y, m, weight.columns));
  if (!node.addend) return {};
  return check_fp32(graph, "the addend", *node.addend, node.addend_kind == Addend::bias ? 1 : m,
                    weight.columns);
}

Result<void> check_shapes(const ProgramNode& node, const Graph& graph) {
  const auto& declarations = node.checked->tensors();
  for (size_t index = 0; index < declarations.size(); index++)
    FT_TRY(check_shape(fmt::format("tensor {}", index), shape_in(graph, node.tensors[index]),
                       shape_of(declarations[index])));
  return {};
}

Result<void> check_shapes(const ElementwiseNode& node, const Graph& graph) {
  const uint32_t rows = node.a.region.rows, columns = node.a.region.columns;
  if (node.b.has_value() == (node.combine == Combine::copy))
    return fail(Errc::invalid, "a copy has one source, and any other combination two");
  FT_TRY(check_fp32(graph, "a", node.a));
  if (node.b) FT_TRY(check_fp32(graph, "b", *node.b, node.b->region.rows == 1 ? 1 : rows, columns));
  return check_either_format(graph, "y", node.y, rows, columns);
}

Result<void> check_shapes(const NormNode& node, const Graph& graph) {
  const uint32_t columns = node.x.region.columns;
  FT_TRY(check_fp32(graph, "x", node.x));
  if (node.width == 0 ||
      (node.width != columns && (node.width % tile::side != 0 || columns % node.width != 0))) {
    return fail(Errc::invalid,
                "a norm's width is all {} columns, or a multiple of {} that divides them, not {}", columns,
                tile::side, node.width);
  }
  if (node.count == 0 || node.count > node.width)
    return fail(Errc::invalid, "a norm of width {} cannot take the mean of {} values", node.width,
                node.count);
  if (!std::isfinite(node.epsilon) || node.epsilon < 0)
    return fail(Errc::invalid, "a norm's epsilon cannot be {}", node.epsilon);
  if (node.gain) FT_TRY(check_fp32(graph, "the gain", *node.gain, 1, node.width));
  return check_either_format(graph, "y", node.y, node.x.region.rows, columns);
}

Result<void> check_shapes(const RotateNode& node, const Graph& graph) {
  const uint32_t rows = node.x.region.rows, columns = node.x.region.columns,
                 head_size = node.angles.region.columns;
  FT_TRY(check_fp32(graph, "x", node.x));
  FT_TRY(check_fp32(graph, "the table of angles", node.angles, rows, head_size));
  if (head_size == 0 || head_size % tile::side != 0 || head_size > max_head_size ||
      columns % head_size != 0) {
    return fail(Errc::invalid,
                "the angles are as wide as a head, which is a multiple of {} up to {} that divides {} "
                "columns, not {}",
                tile::side, max_head_size, columns, head_size);
  }
  return check_either_format(graph, "y", node.y, rows, columns);
}

Result<void> check_shapes(const RegroupNode& node, const Graph& graph) {
  const uint32_t rows = node.x.region.rows, columns = node.x.region.columns;
  FT_TRY(check_either_format(graph, "x", node.x, rows, columns));
  if (node.from == 0 || node.to == 0 || columns % node.from != 0 ||
      columns / node.from > UINT32_MAX / node.to)
    return fail(Errc::invalid, "{} columns cannot be regrouped from runs of {} to runs of {}", columns,
                node.from, node.to);
  return check_either_format(graph, "y", node.y, rows, columns / node.from * node.to);
}

Result<void> check_shapes(const PickNode& node, const Graph& graph) {
  const TensorShape table = shape_in(graph, node.table);
  const bool is_weight = table.kind == TensorShape::Kind::weight;
  FT_TRY(is_weight ? check_weight(table)
                   : check_either_format(graph, "the table", node.table, table.rows, table.columns));
  FT_TRY(check_row_scalars(graph, "picked rows", node.rows, node.y.region.rows,
                           int64_t{is_weight ? table.columns : table.rows} - 1));
  return check_either_format(graph, "y", node.y, node.y.region.rows, is_weight ? table.rows : table.columns);
}

Result<void> check_shapes(const ArgMaxNode& node, const Graph& graph) {
  FT_TRY(check_fp32(graph, "x", node.x));
  if (node.x.region.columns > max_arg_max_columns)
    return fail(Errc::unsupported, "an arg-max takes at most {} columns, not {}", max_arg_max_columns,
                node.x.region.columns);
  return check_fp32(graph, "y", node.y, node.x.region.rows, 1);
}

Result<void> check_shapes(const AppendNode& node, const Graph& graph) {
  const uint32_t rows = node.keys.region.rows;
  const CacheLayout cache = FT_TRY(check_cache(graph, node.cache, node.sequences, rows));
  FT_TRY(check_fp32(graph, "the matrix of keys", node.keys, rows, cache.heads * cache.head_size));
  return check_fp32(graph, "the matrix of values", node.values, rows, cache.heads * cache.head_size);
}

Result<void> check_shapes(const AttentionNode& node, const Graph& graph) {
  const uint32_t rows = node.q.region.rows, columns = node.q.region.columns;
  const CacheLayout cache = FT_TRY(check_cache(graph, node.cache, node.sequences, rows));
  FT_TRY(rows > tile::side ? check_either_format(graph, "q", node.q, rows, columns)
                           : check_fp32(graph, "q", node.q));
  if (columns == 0 || columns % (cache.heads * cache.head_size) != 0) {
    return fail(Errc::invalid,
                "q's {} columns are not the same number of heads for each of the cache's {} heads of {}",
                columns, cache.heads, cache.head_size);
  }
  if (!(node.scale >= min_scale && node.scale <= max_scale))
    return fail(Errc::invalid, "attention's scale must be from {} to {}, not {}", min_scale, max_scale,
                node.scale);
  if (node.mask) {
    FT_TRY(check_fp32(graph, "the mask", *node.mask, rows, node.mask->region.columns));
    FT_TRY(check_row_scalars(graph, "with this mask, lengths", node.sequences.lengths, rows,
                             node.mask->region.columns));
  }
  return check_either_format(graph, "y", node.y, rows, columns);
}

Result<void> check_shapes(const ExchangeNode& node, const Graph& graph) {
  const TensorShape& y = graph.matrix_of(node.y);
  const TensorShape part = node.part ? graph.matrix_of(*node.part) : TensorShape{y.kind, y.format, y.rows, 0};
  if (node.y.region == Region::whole(y) && node.edges.back() == y.tile_columns() && part.format == y.format &&
      part.rows == y.rows && part.tile_columns() == node.edges.at(node.card + 1) - node.edges[node.card])
    return {};
  return fail(Errc::invalid, "{} is not card {}'s part of {}", describe(part), node.card, describe(y));
}

Result<void> check_shapes(const SelectNode& node, const Graph& graph) {
  const TensorShape y = graph.shape_of(node.y);
  FT_TRY(check_fp32(graph, "x", node.x, y.rows, node.x.region.columns));
  return check_row_scalars(graph, "blocks", node.blocks, y.rows,
                           int64_t{graph.shape_of(node.x).tile_columns() / y.tile_columns()} - 1);
}

}  // namespace fttt::graph
