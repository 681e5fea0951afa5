#include "runtime/library/ordering.hpp"

namespace fttt::library {
namespace {

// A node's use of a value since the last barrier.
struct OpenAccess {
  graph::ValueId value;
  bool writes;
  const void* node;
  auto operator<=>(const OpenAccess&) const = default;
};
using OpenAccesses = std::set<OpenAccess>;

// Whether a member writes the same tiles of y as in any other iteration, or else tiles that no other member
// does.
bool keeps_its_tiles(const graph::MatmulNode& node) {
  return node.split == graph::Split::columns && node.y.region.column.is_constant();
}
bool keeps_its_tiles(const graph::ProgramNode& /*node*/) { return false; }

class BarrierFinder {
 public:
  explicit BarrierFinder(const graph::Graph& graph) : graph_{graph} {}

  std::set<const void*> find() {
    walk(graph_.nodes());
    return std::move(barriers_);
  }

 private:
  void walk(std::span<const graph::Node> nodes) {
    for (const graph::Node& node : nodes) std::visit([this](const auto& what) { visit(what); }, node.what);
  }

  // The second walk sees what one iteration leaves open for the next. The loop may also not run at all.
  void visit(const graph::Repeat& loop) {
    OpenAccesses before = open_;
    walk(loop.body);
    before.insert(open_.begin(), open_.end());
    open_ = before;
    walk(loop.body);
    open_.merge(before);
  }

  template <class Leaf>
  void visit(const Leaf& node) {
    OpenAccesses own;
    for (const auto& [view, reads, writes] : graph::accesses_of(node)) {
      const graph::Value& value = graph_.values()[view->value];
      const bool in_tensor =
          value.travel.value_or(graph::Travel::through_dram) == graph::Travel::through_dram;
      if (in_tensor && (reads || writes)) own.insert({view->value, writes, &node});
    }
    for (const OpenAccess& access : own) {
      for (auto earlier = open_.lower_bound({access.value, false, nullptr});
           earlier != open_.end() && earlier->value == access.value; ++earlier) {
        const bool is_safe_repeat = earlier->node == &node && keeps_its_tiles(node);
        if ((access.writes || earlier->writes) && !is_safe_repeat) barriers_.insert(&node);
      }
    }
    if (barriers_.contains(&node)) open_.clear();
    open_.merge(own);
  }

  const graph::Graph& graph_;
  OpenAccesses open_;
  std::set<const void*> barriers_;
};

}  // namespace

std::set<const void*> nodes_after_barriers(const graph::Graph& graph) { return BarrierFinder{graph}.find(); }

}  // namespace fttt::library
