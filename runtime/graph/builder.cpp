#include "runtime/graph/builder.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/tensor/cache.hpp"

namespace fttt::graph {
namespace {

using SourceKind = Builder::Source::Kind;

struct NodeFields {
  std::string_view name;
  std::string_view fields;  // Those that may be set, each between blanks.
};

// By ft_tt_node_kind, from 1.
constexpr NodeFields node_fields[] = {
    {"matmul", " a b c into relu fidelity "},
    {"copy", " a into "},
    {"add", " a b into "},
    {"multiply", " a b into "},
    {"SwiGLU", " a b into "},
    {"RMS norm", " a b into width count epsilon "},
    {"rotation", " a b into pairing "},
    {"regrouping", " a into width count "},
    {"pick rows", " a b into "},
    {"arg-max", " a into "},
    {"append", " a b cache slots lengths "},
    {"attention", " a c into cache slots lengths scale fidelity "},
    {"program", " program tensors count fidelity b "},
};
static_assert(std::size(node_fields) == FT_TT_NODE_PROGRAM);

Result<void> check_node_fields(const ft_tt_node& node) {
  const std::pair<std::string_view, bool> fields[] = {
      {" a ", node.a != 0},
      {" b ", node.b != 0},
      {" c ", node.c != 0},
      {" cache ", node.cache != 0},
      {" slots ", node.slots != 0},
      {" lengths ", node.lengths != 0},
      {" into ", node.into != 0},
      {" width ", node.width != 0},
      {" count ", node.count != 0},
      {" pairing ", node.pairing != 0},
      {" fidelity ", node.fidelity != 0},
      {" relu ", node.relu != 0},
      {" epsilon ", node.epsilon != 0},
      {" scale ", node.scale != 0},
      {" program ", node.program != nullptr},
      {" tensors ", node.tensors != nullptr || node.tensor_count != 0}};
  for (const auto& [field, is_set] : fields) {
    if (is_set && node_fields[node.kind - 1].fields.find(field) == std::string_view::npos)
      return fail(Errc::invalid, "this kind of node has no{}field; zero it", field);
  }
  if (node.fidelity > FT_TT_FIDELITY_HIFI4)
    return fail(Errc::invalid, "{} is not an ft_tt_fidelity", node.fidelity);
  if (node.pairing > FT_TT_PAIRING_HALVES)
    return fail(Errc::invalid, "{} is not an ft_tt_pairing", node.pairing);
  if (node.relu > 1) return fail(Errc::invalid, "relu is 0 or 1, not {}", node.relu);
  return {};
}

Result<TensorShape> operand_shape(uint32_t rows, uint32_t columns, tile::Format format) {
  if (rows == 0 || columns == 0) return fail(Errc::invalid, "a matrix cannot be {} x {}", rows, columns);
  if (format != tile::Format::fp32 && format != tile::Format::bf16) {
    return fail(Errc::invalid, "an input or output is FP32 or BF16, not format {}",
                static_cast<uint32_t>(format));
  }
  return TensorShape{TensorShape::Kind::dense, format, rows, columns};
}

}  // namespace

// Checks a built-in node's values against each other, and works out the extents of its y.
class Builder::Shapes {
 public:
  struct Extents {
    uint32_t rows = 0, columns = 0;
    bool operator==(const Extents&) const = default;
  };

  Shapes(const Builder& builder, const ft_tt_node& node) : builder_{builder}, node_{node} {}

  Result<Extents> of_y() {
    FT_TRY(check_node_fields(node_));
    const Extents y = FT_TRY(infer());
    if (node_.into != 0) {
      FT_TRY(builder_.check_target("into", node_.into));
      FT_TRY(expect("into", node_.into, y));
    }
    return y;
  }

  Result<Extents> matrix(std::string_view field, ft_tt_value value) const {
    const TensorShape shape = FT_TRY(shape_of(field, value));
    if (shape.kind != TensorShape::Kind::dense)
      return fail(Errc::invalid, "{} is {}, but it must be a dense matrix", field, describe(shape));
    return Extents{shape.rows, shape.columns};
  }

  // Scalars, and the largest that this node allows.
  const std::vector<std::pair<ft_tt_value, uint32_t>>& limits() const { return limits_; }

 private:
  Result<Extents> infer() {
    if (node_.kind == FT_TT_NODE_PICK_ROWS) return pick();
    const Extents a = FT_TRY(matrix("a", node_.a));
    switch (node_.kind) {
      case FT_TT_NODE_MATMUL:
        return matmul(a);
      case FT_TT_NODE_COPY:
        return a;
      case FT_TT_NODE_RMS_NORM:
        return norm(a);
      case FT_TT_NODE_ROTATE:
        return rotate(a);
      case FT_TT_NODE_REGROUP:
        return regroup(a);
      case FT_TT_NODE_ARG_MAX:
        return Extents{a.rows, 1};
      case FT_TT_NODE_APPEND:
        return append(a);
      case FT_TT_NODE_ATTENTION:
        return attention(a);
      default:
        FT_TRY(expect_or_row("b", node_.b, a));
        return a;
    }
  }

  Result<Extents> matmul(Extents a) const {
    const TensorShape weight = FT_TRY(shape_of("b", node_.b));
    if (weight.kind != TensorShape::Kind::weight || weight.rows != a.columns) {
      return fail(Errc::invalid, "b is {}, but it must be a weight with a's {} columns as its rows",
                  describe(weight), a.columns);
    }
    const Extents y{a.rows, weight.columns};
    if (node_.c != 0) FT_TRY(expect_or_row("c", node_.c, y));
    return y;
  }

  Result<Extents> norm(Extents a) const {
    const uint32_t width = node_.width != 0 ? node_.width : a.columns;
    if (width != a.columns) FT_TRY(check_heads("the width", width, a));
    if (node_.count > width)
      return fail(Errc::invalid, "the count, {}, exceeds the width, {}", node_.count, width);
    if (!std::isfinite(node_.epsilon) || node_.epsilon < 0)
      return fail(Errc::invalid, "epsilon must be finite and not negative; it is {}", node_.epsilon);
    if (node_.b != 0) FT_TRY(expect("b", node_.b, {1, width}));
    return a;
  }

  Result<Extents> rotate(Extents a) const {
    const uint32_t head_size = FT_TRY(matrix("b", node_.b)).columns;
    FT_TRY(expect("b", node_.b, {a.rows, head_size}));
    FT_TRY(check_heads("b's width", head_size, a));
    return a;
  }

  Result<Extents> regroup(Extents a) const {
    if (node_.width == 0 || a.columns % node_.width != 0)
      return fail(Errc::invalid, "the width, {}, must divide a's {} columns", node_.width, a.columns);
    const uint64_t columns = uint64_t{a.columns / node_.width} * node_.count;
    if (columns == 0 || columns > INT32_MAX)
      return fail(Errc::invalid, "a count of {} would give y {} columns", node_.count, columns);
    return Extents{a.rows, static_cast<uint32_t>(columns)};
  }

  Result<Extents> pick() {
    const TensorShape table = FT_TRY(shape_of("a", node_.a));
    const Extents entries = table.kind == TensorShape::Kind::weight ? Extents{table.columns, table.rows}
                                                                    : FT_TRY(matrix("a", node_.a));
    return Extents{FT_TRY(scalars("b", node_.b, entries.rows - 1)), entries.columns};
  }

  Result<Extents> append(Extents a) {
    const CacheLayout layout = FT_TRY(cache(a.rows));
    const Extents heads{a.rows, layout.heads * layout.head_size};
    FT_TRY(expect("a", node_.a, heads));
    FT_TRY(expect("b", node_.b, heads));
    return Extents{};
  }

  Result<Extents> attention(Extents a) {
    const CacheLayout layout = FT_TRY(cache(a.rows));
    if (a.columns % (layout.heads * layout.head_size) != 0) {
      return fail(Errc::invalid, "a's {} columns are no multiple of the cache's {} heads of {}", a.columns,
                  layout.heads, layout.head_size);
    }
    if (!(node_.scale >= min_scale && node_.scale <= max_scale))
      return fail(Errc::invalid, "the scale must be from {} to {}; it is {}", min_scale, max_scale,
                  node_.scale);
    if (node_.c == 0) return a;
    const uint32_t positions = FT_TRY(matrix("c", node_.c)).columns;
    FT_TRY(expect("c", node_.c, {a.rows, positions}));
    limits_.emplace_back(node_.lengths, positions);
    return a;
  }

  Result<CacheLayout> cache(uint32_t rows) {
    const TensorShape shape = FT_TRY(shape_of("cache", node_.cache));
    if (shape.kind != TensorShape::Kind::cache)
      return fail(Errc::invalid, "cache is {}; make one with ft_tt_cache_create()", describe(shape));
    const CacheLayout layout{shape};
    const uint32_t slots = FT_TRY(scalars("slots", node_.slots, layout.slots - 1));
    const uint32_t lengths = FT_TRY(scalars("lengths", node_.lengths, layout.positions));
    if (slots != rows || lengths != rows)
      return fail(Errc::invalid, "a has {} rows, but there are {} slots and {} lengths", rows, slots,
                  lengths);
    return layout;
  }

  // Gives their count.
  Result<uint32_t> scalars(std::string_view field, ft_tt_value value, uint32_t most) {
    FT_TRY(builder_.check_value(field, value));
    if (builder_.source_of(value).kind != SourceKind::scalars)
      return fail(Errc::invalid, "{} must come from ft_tt_graph_scalars()", field);
    limits_.emplace_back(value, most);
    return builder_.part(value).rows;
  }

  Result<TensorShape> shape_of(std::string_view field, ft_tt_value value) const {
    FT_TRY(builder_.check_value(field, value));
    if (builder_.source_of(value).kind == SourceKind::scalars)
      return fail(Errc::invalid, "{} cannot be scalars", field);
    return builder_.shape_of(value);
  }

  Result<void> expect(std::string_view field, ft_tt_value value, Extents wanted) const {
    const Extents given = FT_TRY(matrix(field, value));
    if (given == wanted) return {};
    return fail(Errc::invalid, "{} is {} x {}, but it must be {} x {}", field, given.rows, given.columns,
                wanted.rows, wanted.columns);
  }

  Result<void> expect_or_row(std::string_view field, ft_tt_value value, Extents wanted) const {
    if (FT_TRY(matrix(field, value)).rows == 1) wanted.rows = 1;
    return expect(field, value, wanted);
  }

  static Result<void> check_heads(std::string_view what, uint32_t head_size, Extents a) {
    if (head_size % tile::side == 0 && a.columns % head_size == 0) return {};
    return fail(Errc::invalid, "{}, {}, must be a multiple of {} that divides a's {} columns", what,
                head_size, tile::side, a.columns);
  }

  const Builder& builder_;
  const ft_tt_node& node_;
  std::vector<std::pair<ft_tt_value, uint32_t>> limits_;
};

TensorShape Builder::shape_of(ft_tt_value value) const {
  TensorShape shape = source_of(value).shape;
  shape.rows = part(value).rows;
  shape.columns = part(value).columns;
  return shape;
}

ft_tt_value Builder::add_source(const Source& source) {
  sources_.push_back(source);
  parts_.push_back(
      {static_cast<uint32_t>(sources_.size() - 1), 0, 0, source.shape.rows, source.shape.columns});
  return parts_.size();
}

Result<void> Builder::check_value(std::string_view field, ft_tt_value value) const {
  if (value == 0) return fail(Errc::invalid, "{} is missing", field);
  if (value > parts_.size() || source_of(value).kind == SourceKind::output)
    return fail(Errc::invalid, "{} is {}, which is not a value of this graph", field, value);
  return {};
}

Result<void> Builder::check_target(std::string_view field, ft_tt_value value) const {
  FT_TRY(check_value(field, value));
  if (source_of(value).kind != SourceKind::bound)
    return fail(Errc::invalid, "{} is written, so it must be a bound tensor, or 0 for a new value", field);
  if (!source_of(value).writable)
    return fail(Errc::permission, "{} is a weight or belongs to a model, so it cannot be written", field);
  return {};
}

Result<ft_tt_value> Builder::input(uint32_t rows, uint32_t columns, tile::Format format) {
  const TensorShape shape = FT_TRY(operand_shape(rows, columns, format));
  return add_source({SourceKind::input, shape});
}

Result<void> Builder::output(ft_tt_value value, tile::Format format) {
  ft_tt_node copy{};
  const auto [rows, columns] = FT_TRY(Shapes{*this, copy}.matrix("the value", value));
  const TensorShape shape = FT_TRY(operand_shape(rows, columns, format));
  copy.kind = FT_TT_NODE_COPY;
  copy.a = value;
  copy.into = add_source({SourceKind::output, shape});
  operations_.push_back({copy});
  return {};
}

Result<ft_tt_value> Builder::bind(const Tensor& tensor, uint32_t expert) {
  if (expert >= tensor.shape.experts) {
    return fail(Errc::invalid, "there is no expert {}: the tensor has {}, counted from 0", expert,
                tensor.shape.experts);
  }
  // Only as one value are a tensor's writes and reads kept in order.
  const bool writable = !tensor.read_only && tensor.shape.kind != TensorShape::Kind::weight;
  const auto same = [&](const Bound& other) { return other.tensor.address == tensor.address; };
  if (const auto found = writable ? std::ranges::find_if(bound_, same) : bound_.end(); found != bound_.end())
    return found->value;
  Source source{.kind = SourceKind::bound, .shape = tensor.shape, .writable = writable};
  source.shape.experts = 1;
  bound_.push_back({tensor, expert, add_source(source)});
  return bound_.back().value;
}

Result<ft_tt_value> Builder::view(ft_tt_value matrix, uint32_t row, uint32_t column, uint32_t rows,
                                  uint32_t columns) {
  FT_TRY(check_value("the matrix", matrix));
  const Source& source = source_of(matrix);
  if (source.kind == SourceKind::scalars || source.shape.kind == TensorShape::Kind::cache)
    return fail(Errc::invalid, "scalars and caches have no views");
  const Part whole = part(matrix);
  if (uint64_t{row} + rows > whole.rows || uint64_t{column} + columns > whole.columns) {
    return fail(Errc::invalid, "a view of {} x {} from row {}, column {} leaves its matrix of {} x {}", rows,
                columns, row, column, whole.rows, whole.columns);
  }
  const Part shown{whole.source, whole.row + row, whole.column + column, rows, columns};
  FT_TRY(check_region({shown.row, shown.column, rows, columns}, source.shape, {}));
  parts_.push_back(shown);
  return parts_.size();
}

Result<ft_tt_value> Builder::scalars(uint32_t count) {
  if (count == 0) return fail(Errc::invalid, "an array of scalars cannot be empty");
  if (count > max_scalars - scalar_count_) {
    return fail(Errc::unsupported, "a graph has at most {} scalars, not {}", max_scalars,
                uint64_t{scalar_count_} + count);
  }
  scalar_count_ += count;
  return add_source({SourceKind::scalars, {.rows = count, .columns = 1}});
}

Result<ft_tt_value> Builder::add(const ft_tt_node& node) {
  if (node.kind < FT_TT_NODE_MATMUL || node.kind >= FT_TT_NODE_PROGRAM)
    return fail(Errc::invalid, "{} is not an ft_tt_node_kind", node.kind);
  Shapes shapes{*this, node};
  const Result<Shapes::Extents> y = shapes.of_y();
  if (!y) return in_context(node_fields[node.kind - 1].name, y.error());
  for (const auto& [value, most] : shapes.limits()) {
    Source& limited = sources_[part(value).source];
    limited.most = std::min(limited.most, most);
  }
  ft_tt_node& added = operations_.emplace_back(Operation{node}).node;
  if (added.into == 0 && node.kind != FT_TT_NODE_APPEND) {
    added.into = add_source({.kind = SourceKind::result,
                             .shape = {TensorShape::Kind::dense, tile::Format::fp32, y->rows, y->columns},
                             .any_format = node.kind != FT_TT_NODE_ARG_MAX});
  }
  return added.into;
}

// What is left of the scalars' bounds once this program uses them too.
Result<std::vector<Interval>> Builder::bounds_with(ft_tt_value scalars, const pto::Checked& program) const {
  const std::vector<pto::ScalarDeclaration>& declared = program.scalars();
  if (scalars == 0 && declared.empty()) return std::vector<Interval>{};
  if (!check_value("b", scalars) || source_of(scalars).kind != SourceKind::scalars ||
      part(scalars).rows != declared.size())
    return fail(Errc::invalid,
                "the program declares {} scalars, so b must be that many from ft_tt_graph_scalars()",
                declared.size());
  std::vector<Interval> bounds = source_of(scalars).bounds;
  bounds.resize(declared.size(), {0, UINT32_MAX});
  for (size_t index = 0; index < bounds.size(); index++) {
    auto& [least, most] = bounds[index];
    least = std::max<int64_t>(least, declared[index].least);
    most = std::min<int64_t>(most, declared[index].most);
    if (least > most)
      return fail(Errc::invalid, "no value of scalar {} suits every program that uses it", index);
  }
  return bounds;
}

Result<void> Builder::add_program(const ft_tt_node& node, pto::Program program, pto::Checked checked) {
  FT_TRY(check_node_fields(node));
  const size_t count = checked.tensors().size();
  if (node.tensor_count != count || (count != 0 && node.tensors == nullptr)) {
    return fail(Errc::invalid, "the program declares {} tensors, but {} were given", count,
                node.tensors == nullptr ? 0 : node.tensor_count);
  }
  std::vector<Interval> bounds = FT_TRY(bounds_with(node.b, checked));
  Operation operation{node};
  operation.program.program = std::make_shared<pto::Program>(std::move(program));
  operation.program.checked = std::make_shared<pto::Checked>(std::move(checked));
  operation.program.tensors.resize(count);
  const auto& declarations = operation.program.checked->tensors();
  const std::vector<Access> accesses = accesses_of(operation.program);
  for (size_t index = 0; index < count; index++) {
    const ft_tt_value value = node.tensors[index];
    if (value == 0 && accesses[index].writes && !accesses[index].reads) continue;
    const std::string field = fmt::format("the program's tensor {}", index);
    FT_TRY(accesses[index].writes ? check_target(field, value) : check_value(field, value));
    if (source_of(value).kind == SourceKind::scalars)
      return fail(Errc::invalid, "{} cannot be scalars", field);
    const TensorShape wanted = graph::shape_of(declarations[index]);
    TensorShape given = shape_of(value);
    if (given.kind == TensorShape::Kind::dense && !accesses[index].writes) given.format = wanted.format;
    if (given != wanted) {
      return fail(Errc::invalid, "{} is declared as {}, but it is {}", field, describe(wanted),
                  describe(shape_of(value)));
    }
  }
  for (size_t index = 0; index < count; index++) {
    if (node.tensors[index] == 0) {
      node.tensors[index] = add_source({SourceKind::result, graph::shape_of(declarations[index])});
      operation.program.new_tensors |= 1U << index;
    }
    operation.tensors.push_back(node.tensors[index]);
  }
  if (node.b != 0) sources_[part(node.b).source].bounds = std::move(bounds);
  operations_.push_back(std::move(operation));
  return {};
}

}  // namespace fttt::graph
