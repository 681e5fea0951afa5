// How values get into a segment and out of it. Each function that gives a Value gives 0 if it cannot.
#include "integrations/ggml/core/builder.hpp"

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {

const Builder::Held* Builder::held(const Tensor& tensor) const {
  const auto found = held_.find(tensor.root().id);
  return found != held_.end() ? &found->second : nullptr;
}

// Whether feeds can read it. It notes that they will. Null is a source that the node lacks.
bool Builder::is_on_host(const Tensor* tensor) {
  if (tensor == nullptr) return true;
  if (held(*tensor) != nullptr || stale_.contains(tensor->root().id)) return false;
  accesses_.reads.push_back(tensor);
  return true;
}

// Where a view begins in the matrix that holds it, if it has all the rows and whole tiles.
std::optional<size_t> Builder::first_column(const Held& whole, const Layout& part, size_t columns) const {
  const size_t width = recipe_[whole.value].columns, offset = part.data - whole.node->data;
  const size_t first = offset / sizeof(float), end = first + columns;
  const std::optional<size_t> stride = part.row_stride_as_matrix(columns);
  const bool fits = part.type == Type::f32 && stride && part.elements() == whole.rows * columns &&
                    (whole.rows == 1 || *stride == width * sizeof(float)) &&
                    offset % (tile_side * sizeof(float)) == 0 &&
                    (end == width || (end < width && end % tile_side == 0));
  return fits ? std::optional{first} : std::nullopt;
}

// For a node that works on any number of its rows side by side: the columns in which its sources are held.
size_t Builder::columns_for(const Tensor& shape, std::initializer_list<const Tensor*> sources) const {
  size_t columns = 1;
  for (const size_t count : shape.counts) {
    columns *= count;
    const auto fits = [&](const Tensor* source) {
      return source == nullptr || held(*source) == nullptr || first_column(*held(*source), *source, columns);
    };
    if (std::ranges::all_of(sources, fits)) return columns;
  }
  return shape.counts[0];
}

// `part` is some of the tensor's elements, in any order.
Value Builder::matrix(const Tensor& tensor, const Layout& part, size_t columns, ft_tt_tensor_format format) {
  if (stale_.contains(tensor.root().id)) return 0;
  if (const Held* whole = held(tensor)) {
    const std::optional<size_t> first = first_column(*whole, part, columns);
    if (!first) return 0;
    return columns == recipe_[whole->value].columns ? whole->value
                                                    : recipe_.view(whole->value, *first, columns);
  }
  Value& input = inputs_[{part, columns, format}];
  if (input != 0) return input;
  const size_t rows = part.elements() / columns;
  input = recipe_.input(plan_rows(rows), columns, format);
  accesses_.reads.push_back(&tensor);
  if (part.is_dense() && rows == plan_rows(rows)) {
    segment_.feeds.emplace_back(
        [input, part](Launch& launch) { launch.lend(input, reinterpret_cast<const float*>(part.data)); });
  } else {
    segment_.feeds.emplace_back(
        [input, part, rows](Launch& launch) { gather(part, launch.input(input, rows)); });
  }
  return input;
}

// The vector, repeated up to that many columns.
Value Builder::row(const Tensor& vector, size_t columns) {
  if (vector.role == Role::model && survey_.is_constant(vector)) {
    if (const CardTensor on_card = vector.buffer->row(vector, columns)) return recipe_.bind(*on_card);
  }
  Layout repeated = vector;
  repeated.counts[1] = columns / vector.counts[0];
  repeated.stride_bytes[1] = 0;
  return matrix(vector, repeated, columns);
}

// The result has a's rows, and by default its columns.
Value Builder::emit(ft_tt_node node, size_t columns) {
  if (node.a == 0) return 0;
  return recipe_.node(node, recipe_[node.a].rows, columns != 0 ? columns : recipe_[node.a].columns);
}

bool Builder::add(const Tensor& node) {
  if (!card_can_compute(node)) return false;
  if (node.op == Op::copy || node.op == Op::set_rows) return store(node);
  const Value value = compute(node);
  if (value == 0) return false;
  const Held result{&node, value, node.elements() / recipe_[value].columns};
  if (node.viewed == nullptr && node.is_dense()) {
    held_.emplace(node.id, result);
  } else {
    stores_.push_back(result);
    stale_.insert(node.root().id);
  }
  return true;
}

// The card takes part in a copy if it has the source, or can round it to BF16.
bool Builder::store(const Tensor& node) {
  const Tensor& source = *node.sources[0];
  const bool is_cast_of_mask = node.op == Op::copy && node.viewed == nullptr && node.type == Type::f16 &&
                               survey_.of(node).is_mask && source.counts == node.counts && source.is_dense();
  if (is_cast_of_mask && is_on_host(&source)) {
    casts_.emplace(node.id, &node);
  } else {
    if (held(source) == nullptr && node.type != Type::bf16) return false;
    if (node.op == Op::set_rows && !is_on_host(node.sources[1])) return false;
    const size_t columns = columns_for(source, {&source});
    const Value value = matrix(source, columns);
    if (value == 0) return false;
    stores_.push_back({&node, value, source.elements() / columns});
  }
  stale_.insert(node.root().id);
  return true;
}

void Builder::deliver(const Tensor& node, Value value, size_t rows) {
  Segment::Delivery& delivery = segment_.deliveries.emplace_back();
  delivery.output = recipe_.output(value, node.type == Type::bf16 ? FT_TT_FORMAT_BF16 : FT_TT_FORMAT_FP32);
  accesses_.writes.push_back(&node);
  if (node.op == Op::set_rows) {
    // Other results may lie over the indices by the time that the rows arrive.
    const auto indices = std::make_shared<std::vector<std::byte>>();
    segment_.feeds.emplace_back([indices, memory = node.sources[1]->memory()](Launch&) {
      indices->assign(memory.begin(), memory.end());
    });
    delivery.store = [&node, indices](const float* values) {
      Layout saved = *node.sources[1];
      saved.data = indices->data();
      store_rows(values, *node.sources[0], saved, node);
    };
  } else if (held_.contains(node.id) && rows == recipe_[value].rows) {
    delivery.target = reinterpret_cast<float*>(node.data);
  } else {
    delivery.store = [&node](const float* values) { scatter(values, node); };
  }
}

Segment Builder::finish(size_t end, Accesses& accesses) && {
  const auto is_wanted = [&](const Tensor& node) {
    return survey_.of(node).escapes || survey_.of(node).end > end;
  };
  for (const auto& [id, result] : held_) {
    if (is_wanted(*result.node)) deliver(*result.node, result.value, result.rows);
  }
  for (const Held& result : stores_) deliver(*result.node, result.value, result.rows);
  for (const auto& [id, cast] : casts_) {
    if (!is_wanted(*cast)) continue;
    segment_.casts.emplace_back(*cast->sources[0], *cast);
    accesses_.writes.push_back(cast);
  }
  // Attention's feeds compare their scalars with those of the appends, so they come last.
  const auto feed_with = [&](const auto& feeds) {
    segment_.feeds.insert(segment_.feeds.end(), feeds.begin(), feeds.end());
  };
  feed_with(angles_);
  feed_with(picks_);
  feed_with(appends_);
  feed_with(attentions_);
  accesses = std::move(accesses_);
  return std::move(segment_);
}

}  // namespace fttt::plugin
