#include "integrations/ggml/core/survey.hpp"

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

// By id: whether a later node's result lies over the tensor's.
std::vector<bool> find_overwritten(const Graph& graph) {
  std::vector<bool> overwritten(graph.tensors.size());
  std::map<const std::byte*, const Tensor*> intact;  // By end.
  for (const Tensor* node : graph.nodes) {
    if (node->op == Op::none || node->viewed != nullptr) continue;
    for (auto next = intact.upper_bound(node->data);
         next != intact.end() && !shared_part(next->second->memory(), node->memory()).empty();
         next = intact.erase(next))
      overwritten[next->second->id] = true;
    intact.emplace(node->data + node->bytes, node);
  }
  return overwritten;
}

bool writes_whole_positions(const Tensor& node) {
  if (node.op != Op::set_rows || !card_can_compute(node)) return false;
  const Tensor &source = *node.sources[0], &root = node.root();
  return node.data == root.data && node.counts == Counts{root.counts[0], root.rows(), 1, 1} &&
         node.is_dense() && source.rows() == source.counts[1];
}

}  // namespace

Survey::Survey(const Graph& graph) : usages_(graph.tensors.size()) {
  std::vector<uint32_t> uses(graph.tensors.size());
  for (size_t index = 0; index < graph.nodes.size(); index++) {
    const Tensor& node = *graph.nodes[index];
    if (node.op != Op::none) usages_[node.root().id].is_written = true;
    for (size_t place = 0; place < node.sources.size(); place++) {
      const Tensor* const source = node.sources[place];
      if (source == nullptr) continue;
      uses[source->id]++;
      if (node.op == Op::none || source == &node) continue;
      Usage& usage = usages_[source->root().id];
      usage.readers++;
      usage.end = index + 1;
      usage.is_mask = usage.is_mask || (node.op == Op::attention && place == 3);
      if ((node.op == Op::mul_mat || node.op == Op::mul_mat_id) && place == 0 && card_can_compute(node))
        usage.products++;
    }
  }
  find_escapes(graph, uses);
}

// Sending a result to the host costs time, and keeps its node from being fused. ggml's counts of uses say
// which ones a later part of the graph needs. Where they are missing, or where the caller gave every tensor
// memory of its own and so may look at any, all go that would still be there after the CPU had run the graph.
void Survey::find_escapes(const Graph& graph, const std::vector<uint32_t>& uses) {
  // Even an output may be: the sources of a callback's node count as outputs, and that node may work in
  // place.
  const std::vector<bool> overwritten = find_overwritten(graph);
  const bool trusts_counts =
      graph.counts_uses && (graph.is_scheduled || std::ranges::find(overwritten, true) != overwritten.end());
  for (const Tensor* node : graph.nodes) {
    const uint32_t by_others =
        uses[node->id] - (node->sources[1] == node ? 1 : 0);  // A cast is its own target.
    const bool wanted = !trusts_counts || node->is_output || by_others == 0 || node->uses > uses[node->id];
    if (wanted && !overwritten[node->root().id]) usages_[node->root().id].escapes = true;
  }
}

std::optional<CacheView> CacheView::of(const Tensor& attention) {
  if (attention.op != Op::attention || !card_can_compute(attention)) return std::nullopt;
  const Tensor &keys = *attention.sources[1], &values = *attention.sources[2];
  const Tensor& root = keys.root();
  const size_t head_size = keys.counts[0], offset = keys.data - root.data;
  const size_t slot_bytes = root.counts[0] * root.counts[1] * sizeof(uint16_t);
  const Counts strides{sizeof(uint16_t), root.counts[0] * sizeof(uint16_t), head_size * sizeof(uint16_t),
                       slot_bytes};
  const auto is_half = [&](const Tensor& half) {
    for (size_t axis = 0; axis < strides.size(); axis++) {
      if (half.counts[axis] != 1 && half.stride_bytes[axis] != strides[axis]) return false;
    }
    const Tensor& whole = half.root();
    return is_16_bit(half.type) && whole.type == half.type && whole.role == Role::constant &&
           whole.is_dense() && whole.counts == root.counts && whole.buffer == root.buffer &&
           half.data == whole.data + offset;
  };
  if (root.buffer == nullptr || &root == &values.root() || !is_half(keys) || !is_half(values) ||
      root.counts[0] != head_size * keys.counts[2] || root.counts[3] != 1 ||
      keys.counts[1] > root.counts[1] || offset % slot_bytes != 0)
    return std::nullopt;
  return CacheView{{root, values.root()}, head_size, offset / slot_bytes};
}

std::optional<Append> Append::at(const Graph& graph, size_t index, size_t end) {
  const Tensor& first = *graph.nodes[index];
  if (!writes_whole_positions(first)) return std::nullopt;
  for (index++; index < end && graph.nodes[index]->op == Op::none;) index++;
  if (index == end) return std::nullopt;
  const Tensor& second = *graph.nodes[index];
  if (!writes_whole_positions(second) || first.sources[0]->counts != second.sources[0]->counts)
    return std::nullopt;
  return Append{{&first, &second}, index + 1};
}

bool Append::sort_for(const Cache::Halves& halves) {
  if (nodes[0]->data != halves[0].data) std::swap(nodes[0], nodes[1]);
  return halves == Cache::Halves{nodes[0]->root(), nodes[1]->root()};
}

}  // namespace fttt::plugin
