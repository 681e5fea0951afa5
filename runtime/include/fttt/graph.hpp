// The C++ layer over graph.h. Option structs need no `size` here.
#ifndef FTTT_GRAPH_HPP
#define FTTT_GRAPH_HPP

#include <fttt/graph.h>

#include <fttt/launch.hpp>

namespace ft_tt {

using Value = ft_tt_value;

// After a call fails, later calls do nothing and give 0, and plan() returns that first error.
class Graph {
 public:
  explicit Graph(const Device& device) {
    handle_.reset(make<ft_tt_graph*>([&](auto* out) { return ft_tt_graph_create(device.get(), out); }));
  }
  ft_tt_graph* get() const { return handle_.get(); }

  Value input(uint32_t rows, uint32_t columns, ft_tt_tensor_format format = FT_TT_FORMAT_FP32) {
    return make([&](Value* out) { return ft_tt_graph_input(get(), rows, columns, format, out); });
  }
  void output(Value value, ft_tt_tensor_format format = FT_TT_FORMAT_FP32) {
    make([&](Value*) { return ft_tt_graph_output(get(), value, format); });
  }
  Value bind(const Tensor& tensor, uint32_t expert = 0) {
    return make([&](Value* out) { return ft_tt_graph_bind(get(), tensor.get(), expert, out); });
  }
  Value view(Value matrix, uint32_t row, uint32_t column, uint32_t rows, uint32_t columns) {
    return make([&](Value* out) { return ft_tt_graph_view(get(), matrix, row, column, rows, columns, out); });
  }
  Value scalars(uint32_t count) {
    return make([&](Value* out) { return ft_tt_graph_scalars(get(), count, out); });
  }

  // Any node. The functions below are short forms of it.
  Value node(ft_tt_node node) {
    node.size = sizeof node;
    return make([&](Value* out) { return ft_tt_graph_add(get(), &node, out); });
  }

  Value matmul(Value x, Value weight, Value addend = 0) {
    return node(of(FT_TT_NODE_MATMUL, x, weight, addend));
  }
  Value add(Value a, Value b) { return node(of(FT_TT_NODE_ADD, a, b)); }
  Value multiply(Value a, Value b) { return node(of(FT_TT_NODE_MULTIPLY, a, b)); }
  Value swiglu(Value gate, Value up) { return node(of(FT_TT_NODE_SWIGLU, gate, up)); }
  Value pick_rows(Value table, Value rows) { return node(of(FT_TT_NODE_PICK_ROWS, table, rows)); }
  Value arg_max(Value x) { return node(of(FT_TT_NODE_ARG_MAX, x)); }

  void copy(Value from, Value into) {
    ft_tt_node copy = of(FT_TT_NODE_COPY, from);
    copy.into = into;
    node(copy);
  }

  Value rms_norm(Value x, Value gain, float epsilon, uint32_t width = 0, uint32_t count = 0) {
    ft_tt_node norm = of(FT_TT_NODE_RMS_NORM, x, gain);
    norm.epsilon = epsilon;
    norm.width = width;
    norm.count = count;
    return node(norm);
  }

  Value rotate(Value x, Value angles, ft_tt_pairing pairing) {
    ft_tt_node rotation = of(FT_TT_NODE_ROTATE, x, angles);
    rotation.pairing = pairing;
    return node(rotation);
  }

  Value regroup(Value x, uint32_t from, uint32_t to) {
    ft_tt_node regrouping = of(FT_TT_NODE_REGROUP, x);
    regrouping.width = from;
    regrouping.count = to;
    return node(regrouping);
  }

  // A cache, with each row's slot and length in it.
  struct Cached {
    Value cache, slots, lengths;
  };

  void append(Value keys, Value values, const Cached& where) {
    node(in_cache(of(FT_TT_NODE_APPEND, keys, values), where));
  }

  Value attention(Value queries, const Cached& where, float scale, Value mask = 0) {
    ft_tt_node attention = in_cache(of(FT_TT_NODE_ATTENTION, queries, 0, mask), where);
    attention.scale = scale;
    return node(attention);
  }

  // `program` is a pto::Program. Each 0 in `tensors` is replaced with a new value, which the program stores.
  template <class Program>
  void program(const Program& program, std::span<Value> tensors, uint32_t cores = 1,
               Value program_scalars = 0) {
    ft_tt_node running = of(FT_TT_NODE_PROGRAM, 0);
    running.program = program.get();
    running.tensors = tensors.data();
    running.tensor_count = tensors.size();
    running.count = cores;
    running.b = program_scalars;
    node(running);
  }

  [[nodiscard]] Result<Plan> plan(const PlanOptions& options = {}) const {
    if (!status_) return tl::make_unexpected(status_.error());
    const ft_tt_plan_options where = detail::to_c(options);
    ft_tt_plan* made = nullptr;
    if (const int code = ft_tt_plan_graph(get(), &where, &made); code != FT_TT_OK)
      return detail::failure(code);
    return Plan{made};
  }

 private:
  static ft_tt_node of(ft_tt_node_kind kind, Value a, Value b = 0, Value c = 0) {
    ft_tt_node node{};
    node.kind = kind;
    node.a = a;
    node.b = b;
    node.c = c;
    return node;
  }

  static ft_tt_node in_cache(ft_tt_node node, const Cached& where) {
    node.cache = where.cache;
    node.slots = where.slots;
    node.lengths = where.lengths;
    return node;
  }

  template <class Made = Value, class Call>
  Made make(Call call) {
    Made made{};
    if (status_) status_ = detail::check(call(&made));
    return made;
  }

  Result<void> status_;
  detail::Handle<ft_tt_graph, ft_tt_graph_close> handle_;
};

[[nodiscard]] inline Result<Tensor> make_cache(const Device& device, ft_tt_cache_options options) {
  options.size = sizeof options;
  ft_tt_tensor* made = nullptr;
  if (const int code = ft_tt_cache_create(device.get(), &options, &made); code != FT_TT_OK)
    return detail::failure(code);
  return Tensor{made};
}

// Consecutive positions of one slot of a cache.
struct CacheRange {
  uint32_t slot, first, positions;
};

namespace detail {
// The size of `keys` and `values`, either of which may be empty. If they differ, it gives a count that the C
// function refuses.
template <class Float>
size_t count_of(std::span<Float> keys, std::span<Float> values) {
  return keys.empty() || values.empty() || keys.size() == values.size() ? std::max(keys.size(), values.size())
                                                                        : SIZE_MAX;
}
}  // namespace detail

// An empty span stands for NULL.
[[nodiscard]] inline Result<void> read_cache(const Tensor& cache, const CacheRange& range,
                                             std::span<float> keys, std::span<float> values) {
  return detail::check(ft_tt_cache_read(
      cache.get(), range.slot, range.first, range.positions, keys.empty() ? nullptr : keys.data(),
      values.empty() ? nullptr : values.data(), detail::count_of(keys, values)));
}

[[nodiscard]] inline Result<void> write_cache(const Tensor& cache, const CacheRange& range,
                                              std::span<const float> keys, std::span<const float> values) {
  return detail::check(ft_tt_cache_write(
      cache.get(), range.slot, range.first, range.positions, keys.empty() ? nullptr : keys.data(),
      values.empty() ? nullptr : values.data(), detail::count_of(keys, values)));
}

}  // namespace ft_tt

#endif
