// Which nodes the cards take, and running them.
#include <fmt/core.h>

#include "runtime/ggml/core/batch.hpp"
#include "runtime/ggml/plugin.hpp"

namespace fttt::plugin {
namespace {

bool moves_no_data(const ggml_tensor& node) {
  return node.op == GGML_OP_NONE || node.op == GGML_OP_RESHAPE || node.op == GGML_OP_VIEW ||
         node.op == GGML_OP_PERMUTE || node.op == GGML_OP_TRANSPOSE;
}

// llama.cpp makes these to choose a weight's buffer type, and to estimate its memory.
bool is_placeholder(const ggml_tensor& tensor) {
  return tensor.data == nullptr && tensor.buffer != nullptr && tensor.buffer->buft == buffer_type();
}

template <class Item>
Strided<Item> axes_from(const ggml_tensor& tensor, size_t first_axis) {
  Strided<Item> items{.first = static_cast<const Item*>(tensor.data)};
  for (size_t axis = 0; axis < items.counts.size(); ++axis) {
    items.counts[axis] = tensor.ne[first_axis + axis];
    items.stride_bytes[axis] = tensor.nb[first_axis + axis];
  }
  return items;
}

ft_tt::Result<void> run_graph(ggml_cgraph* graph) {
  std::optional<Batch> batch;
  for (int index = 0; index < ggml_graph_n_nodes(graph); ++index) {
    const ggml_tensor& node = *ggml_graph_node(graph, index);
    // A node without the flag lies on a branch that was not selected.
    if (moves_no_data(node) || (node.flags & GGML_TENSOR_FLAG_COMPUTE) == 0) continue;
    const PlacedWeight* placed = can_compute(node) ? placed_weight(*node.src[0]) : nullptr;
    if (placed == nullptr) {
      return tl::make_unexpected(
          ft_tt::Error{FT_TT_EINVAL, fmt::format("{} is no matmul of a staged weight", node.name)});
    }
    if (!batch) batch.emplace(placed->cards);
    const Rows x = axes_from<float>(*node.src[1], 1);
    auto* const y = static_cast<float*>(node.data);
    auto queued = node.op == GGML_OP_MUL_MAT
                      ? batch->multiply(placed->weight, x, y)
                      : batch->multiply_experts(placed->weight, x, axes_from<int32_t>(*node.src[2], 0), y);
    if (!queued) return queued;
  }
  return batch ? batch->finish() : ft_tt::Result<void>{};
}

}  // namespace

bool can_compute(const ggml_tensor& node) {
  if (moves_no_data(node)) return true;
  // A dry run writes to a placeholder for a cache. The real one will be the CPU's; this would have no taker.
  if (node.view_src != nullptr) return is_placeholder(*node.view_src);
  if (node.op != GGML_OP_MUL_MAT && node.op != GGML_OP_MUL_MAT_ID) return false;
  const ggml_tensor& weight = *node.src[0];
  const ggml_tensor& x = *node.src[1];
  if (x.type != GGML_TYPE_F32 || x.nb[0] != sizeof(float) || !ggml_is_contiguous(&node)) return false;
  if (!is_weight_matrix(weight) || (node.op == GGML_OP_MUL_MAT && weight.ne[2] != 1)) return false;
  return is_placeholder(weight) || placed_weight(weight) != nullptr;
}

ggml_status compute(ggml_cgraph* graph) {
  const ft_tt::Result<void> result = run_graph(graph);
  if (result) return GGML_STATUS_SUCCESS;
  log(GGML_LOG_LEVEL_ERROR, result.error().message);
  return GGML_STATUS_FAILED;
}

}  // namespace fttt::plugin
