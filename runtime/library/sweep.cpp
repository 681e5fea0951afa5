// Finds the nodes that a grid can run as one.
#include <algorithm>

#include "runtime/library/grid.hpp"

namespace fttt::library {
namespace {

template <class Leaf>
const Leaf* leaf_at(std::span<const graph::Node> nodes, size_t index) {
  return index < nodes.size() ? std::get_if<Leaf>(&nodes[index].what) : nullptr;
}

// It is an FP32 result, which one node writes and one reads.
bool is_passed_once(const graph::View& view, const graph::Graph& graph) {
  if (!graph.values()[view.value].travel) return false;
  uint32_t uses = 0;
  graph::for_each_node(graph.nodes(), [&](const auto& node) {
    for (const graph::Access& access : graph::accesses_of(node))
      uses += access.view->value == view.value ? 1 : 0;
  });
  return uses == 2;
}

// One whole tile row is enough if the matmul is alone, and long enough to make up for the chains' latency.
bool has_many_rows(const graph::MatmulNode& node, const graph::Graph& graph) {
  constexpr uint64_t long_weight_bytes = 4 * 1024 * 1024;
  const bool is_long_alone = graph.nodes().size() == 1 &&
                             leaf_at<graph::MatmulNode>(graph.nodes(), 0) == &node &&
                             graph.shape_of(node.weight).bytes() >= long_weight_bytes;
  return node.x.region.rows > (is_long_alone ? tile::face_side : tile::side);
}

std::optional<Product> swiglu_at(std::span<const graph::Node> nodes, const graph::Graph& graph) {
  const auto *gate = leaf_at<graph::MatmulNode>(nodes, 0), *up = leaf_at<graph::MatmulNode>(nodes, 1);
  const auto* swiglu = leaf_at<graph::ElementwiseNode>(nodes, 2);
  if (up == nullptr || swiglu == nullptr || swiglu->combine != graph::Combine::swiglu) return std::nullopt;
  if (swiglu->a == up->y) std::swap(gate, up);
  const auto is_plain = [&](const graph::MatmulNode* node) {
    return !node->addend && !node->relu && node->split == graph::Split::columns &&
           is_passed_once(node->y, graph);
  };
  const bool are_alike = gate->x == up->x && gate->fidelity == up->fidelity &&
                         gate->weight.region == up->weight.region &&
                         graph.matrix_of(gate->weight) == graph.matrix_of(up->weight);
  if (swiglu->a != gate->y || swiglu->b != up->y || swiglu->y.value == gate->x.value || !are_alike ||
      !is_plain(gate) || !is_plain(up)) {
    return std::nullopt;
  }
  return Product{gate, up, &swiglu->y};
}

// Members are not in step, and a sweep has no barrier.
bool depends_on(const Product& later, const Product& earlier) {
  const auto writes_into = [](const Product& writer, const Product& other) {
    return writer.y->value == other.y->value ||
           (other.matmul->addend && writer.y->value == other.matmul->addend->value);
  };
  return writes_into(later, earlier) || writes_into(earlier, later);
}

}  // namespace

std::vector<graph::Access> Sweep::accesses() const {
  std::vector<graph::Access> accesses{{&x(), true, false}};
  for (const Product& product : products) {
    accesses.push_back({&product.matmul->weight, true, false});
    if (product.up != nullptr) accesses.push_back({&product.up->weight, true, false});
    accesses.push_back({product.y, false, true});
    if (product.matmul->addend) accesses.push_back({&*product.matmul->addend, true, false});
  }
  return accesses;
}

Sweep sweep_at(std::span<const graph::Node> nodes, const graph::Graph& graph) {
  // More would make many kinds of share, each with steps of its own.
  constexpr uint32_t most_products = 3;
  Sweep sweep;
  while (sweep.products.size() < most_products) {
    const auto* matmul = leaf_at<graph::MatmulNode>(nodes, sweep.nodes);
    if (matmul == nullptr || !has_many_rows(*matmul, graph) || matmul->split != graph::Split::columns ||
        (sweep.nodes != 0 && matmul->x != sweep.x())) {
      break;
    }
    const Product product =
        swiglu_at(nodes.subspan(sweep.nodes), graph).value_or(Product{matmul, nullptr, &matmul->y});
    if (std::ranges::any_of(sweep.products,
                            [&](const Product& earlier) { return depends_on(product, earlier); }))
      break;
    sweep.products.push_back(product);
    sweep.nodes += product.up != nullptr ? 3 : 1;
  }
  return sweep;
}

}  // namespace fttt::library
