#include "runtime/graph/check.hpp"

#include <algorithm>

#include "runtime/graph/shapes.hpp"

namespace fttt::graph {
namespace {

using Kind = TensorShape::Kind;

class Checker {
 public:
  explicit Checker(const Graph& graph)
      : graph_{graph}, variables_{graph.variables()}, states_(graph.values().size(), State::unwritten) {
    for_each_node(graph.nodes(), [this](const auto&) { node_count_++; });
  }

  Result<void> run() {
    if (graph_.callers_scalars() > max_scalars)
      return fail(Errc::unsupported, "a graph has at most {} scalars, not {}", max_scalars,
                  graph_.scalars().size());
    for (const Interval& scalar : graph_.scalars()) {
      if (scalar.least > scalar.most)
        return fail(Errc::invalid, "a scalar cannot run from {} to {}", scalar.least, scalar.most);
    }
    return check_nodes(graph_.nodes());
  }

 private:
  enum class State : uint8_t { unwritten, written, out_of_scope };

  Result<void> check_nodes(std::span<const Node> nodes) {
    for (const Node& node : nodes)
      FT_TRY(std::visit([this](const auto& what) { return check_node(what); }, node.what));
    return {};
  }

  Result<void> check_node(const Repeat& loop) {
    if (depth_ == abi::max_graph_depth)
      return fail(Errc::unsupported, "a graph's loops nest at most {} deep", abi::max_graph_depth);
    FT_TRY(check_variables(loop.count));
    const auto terms = loop.count.terms();
    const bool one_scalar = terms.size() == 1 && terms[0].variable >= abi::variable::first_scalar &&
                            loop.count == Index::variable(terms[0].variable);
    const Interval count = loop.count.range(variables_);
    if ((!terms.empty() && !one_scalar) || count.least < 0 || count.most > UINT32_MAX)
      return fail(Errc::invalid, "a loop's count must be a constant of 32 bits, or one scalar");

    const std::vector<State> before = states_;
    variables_[abi::variable::graph_loop(depth_++)] = {0, std::max<int64_t>(count.most, 1) - 1};
    FT_TRY(check_nodes(loop.body));
    depth_--;
    for (size_t value = 0; value < states_.size(); value++) {
      if (states_[value] != before[value]) states_[value] = State::out_of_scope;
    }
    return {};
  }

  template <class Leaf>
  Result<void> check_node(const Leaf& node) {
    const uint32_t number = checked_nodes_++;
    Result<void> checked = check_leaf(node);
    if (checked || node_count_ == 1) return checked;
    return in_context(fmt::format("node {}", number), checked.error());
  }

  template <class Leaf>
  Result<void> check_leaf(const Leaf& node) {
    const View* in_place = nullptr;
    if constexpr (std::is_same_v<Leaf, ProgramNode>) {
      FT_TRY(check_tensor_count(node));
      FT_TRY(check_program_scalars(node));
    }
    if constexpr (std::is_same_v<Leaf, MatmulNode>) {
      // A member reads only that part of a matrix addend which it then writes.
      if (node.addend_kind == Addend::matrix && node.addend == node.y) in_place = &*node.addend;
    }
    const std::vector<Access> accesses = accesses_of(node);
    FT_TRY(check_values_exist(accesses));
    FT_TRY(check_shapes(node, graph_));
    return check_accesses(accesses, in_place);
  }

  static Result<void> check_tensor_count(const ProgramNode& node) {
    if (!node.program || !node.checked) return fail(Errc::invalid, "a program node needs a checked program");
    if (node.tensors.size() == node.checked->tensors().size()) return {};
    return fail(Errc::invalid, "the program declares {} tensors, but {} were given",
                node.checked->tensors().size(), node.tensors.size());
  }

  Result<void> check_program_scalars(const ProgramNode& node) const {
    const std::vector<pto::ScalarDeclaration>& declared = node.checked->scalars();
    if (node.scalars.size() != declared.size())
      return fail(Errc::invalid, "the program declares {} scalars, but {} were given", declared.size(),
                  node.scalars.size());
    for (size_t index = 0; index < declared.size(); index++) {
      FT_TRY(check_variables(node.scalars[index]));
      const Interval given = node.scalars[index].range(variables_);
      if (given.least >= declared[index].least && given.most <= declared[index].most) continue;
      return fail(Errc::invalid, "the program's scalar {} is {} to {}, but the graph's can be {} to {}",
                  index, declared[index].least, declared[index].most, given.least, given.most);
    }
    return {};
  }

  Result<void> check_values_exist(std::span<const Access> accesses) const {
    for (const Access& access : accesses) {
      if (access.view->value >= graph_.values().size())
        return fail(Errc::invalid, "value {} is not one of this graph's", access.view->value);
    }
    return {};
  }

  // `in_place` may be read although its value is written.
  Result<void> check_accesses(std::span<const Access> accesses, const View* in_place) {
    for (const auto& [view, reads, writes] : accesses) {
      FT_TRY(check_variables(view->region.row));
      FT_TRY(check_variables(view->region.column));
      FT_TRY(check_region(view->region, graph_.matrix_of(*view), variables_));
      if (!travel_of(*view)) continue;
      if (graph_.matrix_of(*view).kind != Kind::dense)
        return fail(Errc::invalid, "a result cannot be a weight or a cache");
      if (reads && states_[view->value] == State::unwritten)
        return fail(Errc::invalid, "result {} is read before it is written", view->value);
      if (reads && states_[view->value] == State::out_of_scope)
        return fail(Errc::invalid, "result {} is read outside the loop that writes it", view->value);
    }
    for (const Access& access : accesses) {
      if (access.writes) FT_TRY(check_write(access, accesses, in_place));
    }
    return {};
  }

  Result<void> check_write(const Access& write, std::span<const Access> accesses, const View* in_place) {
    const ValueId value = write.view->value;
    for (const Access& other : accesses) {
      if (&other != &write && other.view != in_place && other.view->value == value &&
          (other.reads || other.writes))
        return fail(Errc::invalid, "value {} would be overwritten while the same node uses it", value);
    }
    if (!travel_of(*write.view)) return {};
    if (states_[value] != State::unwritten) return fail(Errc::invalid, "result {} is written twice", value);
    if (!is_whole(*write.view)) return fail(Errc::invalid, "result {} must be written whole", value);
    states_[value] = State::written;
    return {};
  }

  Result<void> check_variables(const Index& index) const {
    for (const Index::Term& term : index.terms()) {
      const bool is_open_loop =
          term.variable >= abi::variable::graph_loop(0) && term.variable < abi::variable::graph_loop(depth_);
      const bool is_scalar =
          term.variable >= abi::variable::first_scalar && term.variable < variables_.size();
      if (!is_open_loop && !is_scalar)
        return fail(Errc::invalid, "an index may use only this graph's scalars and the loops around it");
    }
    return {};
  }

  std::optional<Travel> travel_of(const View& view) const { return graph_.values()[view.value].travel; }
  bool is_whole(const View& view) const { return view.region == Region::whole(graph_.matrix_of(view)); }

  const Graph& graph_;
  std::vector<Interval> variables_;
  std::vector<State> states_;  // Of results.
  uint32_t depth_ = 0, node_count_ = 0, checked_nodes_ = 0;
};

}  // namespace

Result<void> check(const Graph& graph) { return Checker{graph}.run(); }

}  // namespace fttt::graph
