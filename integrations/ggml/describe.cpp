// From ggml's tensors to the plug-in's own.
#include <ggml-impl.h>
#include <xxhash.h>

#include <algorithm>
#include <bit>
#include <unordered_map>

#include "integrations/ggml/core/operations.hpp"
#include "integrations/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

static_assert(GGML_MAX_SRC <= Tensor{}.sources.size() && GGML_MAX_DIMS == Counts{}.size());

Type type_of(ggml_type type) {
  switch (type) {
    case GGML_TYPE_F32:
      return Type::f32;
    case GGML_TYPE_F16:
      return Type::f16;
    case GGML_TYPE_BF16:
      return Type::bf16;
    case GGML_TYPE_I32:
      return Type::i32;
    case GGML_TYPE_I64:
      return Type::i64;
    default:
      return Type::other;
  }
}

float float_parameter(const ggml_tensor& node, size_t index) {
  return std::bit_cast<float>(node.op_params[index]);
}

Rope rope_of(const ggml_tensor& node) {
  Rope rope{.turning = static_cast<uint32_t>(node.op_params[1]),
            .halves = node.op_params[2] == GGML_ROPE_TYPE_NEOX,
            .base = float_parameter(node, 5),
            .position_scale = float_parameter(node, 6),
            .magnitude = float_parameter(node, 8),
            .extrapolation = float_parameter(node, 7)};
  if (rope.extrapolation == 0) return rope;
  float ramp[2];
  ggml_rope_yarn_corr_dims(node.op_params[1], node.op_params[4], rope.base, float_parameter(node, 9),
                           float_parameter(node, 10), ramp);
  rope.ramp_begin = ramp[0];
  rope.ramp_end = ramp[1];
  return rope;
}

Op op_of(const ggml_tensor& node) {
  // Later releases of ggml add parameters and sources. A node that sets one that is unknown here is `other`.
  const auto known = [&](Op op, size_t sources, size_t parameters) {
    const auto is_set = [](auto word) { return word != decltype(word){}; };
    return std::ranges::any_of(std::span{node.src}.subspan(sources), is_set) ||
                   std::ranges::any_of(std::span{node.op_params}.subspan(parameters), is_set)
               ? Op::other
               : op;
  };
  switch (node.op) {
    case GGML_OP_NONE:
    case GGML_OP_RESHAPE:
    case GGML_OP_VIEW:
    case GGML_OP_PERMUTE:
    case GGML_OP_TRANSPOSE:
      return Op::none;
    case GGML_OP_MUL_MAT:
      return known(Op::mul_mat, 2, 2);  // A precision and a hint, neither of which changes what it means.
    case GGML_OP_MUL_MAT_ID:
      return known(Op::mul_mat_id, 3, 1);
    case GGML_OP_ADD:
      return known(Op::add, 2, 0);
    case GGML_OP_MUL:
      return known(Op::mul, 2, 0);
    case GGML_OP_SCALE:
      return known(Op::scale, 1, 1);
    case GGML_OP_RMS_NORM:
      return known(Op::rms_norm, 1, 1);
    case GGML_OP_ROPE:
      return node.op_params[2] == 0 || node.op_params[2] == GGML_ROPE_TYPE_NEOX ? known(Op::rope, 3, 11)
                                                                                : Op::other;
    case GGML_OP_GLU:
      return node.op_params[0] == GGML_GLU_OP_SWIGLU ? known(Op::swiglu, 2, 2) : Op::other;
    case GGML_OP_GET_ROWS:
      return known(Op::get_rows, 2, 0);
    case GGML_OP_SET_ROWS:
      return known(Op::set_rows, 3, 0);
    case GGML_OP_CPY:
      return known(Op::copy, 2, 0);
    case GGML_OP_FLASH_ATTN_EXT:  // With no ALiBi and no soft cap.
      return float_parameter(node, 1) == 0 && float_parameter(node, 2) == 0 ? known(Op::attention, 4, 4)
                                                                            : Op::other;
    default:
      return Op::other;
  }
}

class Describer {
 public:
  Tensor& add_node(const ggml_tensor& given) {
    Tensor& node = tensor_for(given);
    node.op = op_of(given);
    node.number = float_parameter(given, 0);
    node.gate_is_second = node.op == Op::swiglu && given.op_params[1] != 0;
    if (node.op == Op::rope) node.rope = rope_of(given);
    for (size_t place = 0; place < GGML_MAX_SRC; place++) {
      if (given.src[place] != nullptr) node.sources[place] = &tensor_for(*given.src[place]);
    }
    graph.nodes.push_back(&node);
    return node;
  }

  void expose_sources(const ggml_tensor& node) {
    for (const ggml_tensor* source : node.src) {
      if (source != nullptr) tensor_for(*source).is_output = true;
    }
  }

  Graph graph;

 private:
  Tensor& tensor_for(const ggml_tensor& given) {
    Tensor*& known = known_[&given];
    if (known != nullptr) return *known;
    Tensor& tensor = graph.add();
    known = &tensor;
    tensor.data = static_cast<std::byte*>(given.data);
    tensor.type = type_of(given.type);
    std::ranges::copy(given.ne, tensor.counts.begin());
    std::ranges::copy(given.nb, tensor.stride_bytes.begin());
    tensor.role = role_of(given);
    tensor.buffer = buffer_of(given.view_src != nullptr ? given.view_src->buffer : given.buffer);
    tensor.bytes = ggml_nbytes(&given);
    tensor.encoding = given.type;
    tensor.is_matrix_stack =
        tensor.role != Role::activations && ggml_is_contiguous(&given) &&
        (given.type == GGML_TYPE_F32 || ggml_get_type_traits(given.type)->to_float != nullptr);
    tensor.is_output = (given.flags & (GGML_TENSOR_FLAG_OUTPUT | GGML_TENSOR_FLAG_LOSS)) != 0;
    tensor.name = given.name;
    if (given.view_src != nullptr) tensor.viewed = &tensor_for(*given.view_src).root();
    return tensor;
  }

  std::unordered_map<const ggml_tensor*, Tensor*> known_;
};

// Empty if the graph has no count for it, as when an RPC server has rebuilt the graph.
std::optional<uint32_t> uses_of(const ggml_cgraph& graph, const ggml_tensor* node) {
  if (graph.use_counts == nullptr || graph.visited_hash_set.size == 0) return std::nullopt;
  const size_t place = ggml_hash_find(&graph.visited_hash_set, node);
  if (place == GGML_HASHSET_FULL || !ggml_bitset_get(graph.visited_hash_set.used, place)) return std::nullopt;
  return graph.use_counts[place];
}

}  // namespace

Role role_of(const ggml_tensor& tensor) {
  const auto usage = tensor.buffer != nullptr ? tensor.buffer->usage : GGML_BACKEND_BUFFER_USAGE_ANY;
  if (tensor.op != GGML_OP_NONE || tensor.view_src != nullptr || usage == GGML_BACKEND_BUFFER_USAGE_COMPUTE ||
      (tensor.flags & (GGML_TENSOR_FLAG_INPUT | GGML_TENSOR_FLAG_PARAM)) != 0)
    return Role::activations;
  return role_of_leaf(tensor.name, usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS);
}

// The scheduler numbers its graphs. The RPC server does not, but it builds each one in the same place.
uint64_t id_of(const ggml_cgraph& graph) {
  if (graph.uid != 0) return graph.uid;
  const auto nodes = std::span{graph.nodes, static_cast<size_t>(graph.n_nodes)};
  uint64_t hash = XXH3_64bits(nodes.data(), nodes.size_bytes());
  const auto add = [&](const ggml_tensor* tensor) {
    if (tensor != nullptr) hash = XXH3_64bits_withSeed(tensor, sizeof *tensor, hash);
  };
  for (const ggml_tensor* node : nodes) {
    hash += uses_of(graph, node).value_or(UINT32_MAX);
    add(node);
    for (const ggml_tensor* source : node->src) {
      add(source);
      if (source != nullptr) add(source->view_src);
    }
  }
  return hash | uint64_t{1} << 63;
}

Graph describe(const ggml_cgraph& graph) {
  Describer describer;
  describer.graph.counts_uses = describer.graph.is_scheduled = true;
  for (const ggml_tensor* given : std::span{graph.nodes, static_cast<size_t>(graph.n_nodes)}) {
    Tensor& node = describer.add_node(*given);
    // A node without the flag lies on a branch that was not selected.
    if (ggml_is_empty(given) || (given->flags & GGML_TENSOR_FLAG_COMPUTE) == 0) node.op = Op::none;
    const std::optional<uint32_t> uses = uses_of(graph, given);
    node.uses = uses.value_or(0);
    if (!uses) describer.graph.counts_uses = false;
    if (node.op != Op::none && node.viewed == nullptr &&
        (given->buffer == nullptr || given->buffer->usage != GGML_BACKEND_BUFFER_USAGE_COMPUTE))
      describer.graph.is_scheduled = false;
  }
  // A callback, such as llama-imatrix's, gets the graph in unnumbered parts, and may read what each one's
  // last node read.
  if (graph.uid == 0 && graph.n_nodes != 0) describer.expose_sources(*graph.nodes[graph.n_nodes - 1]);
  return std::move(describer.graph);
}

Graph describe(const ggml_tensor& node) {
  Describer describer;
  describer.add_node(node);
  return std::move(describer.graph);
}

}  // namespace fttt::plugin
