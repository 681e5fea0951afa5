#include "runtime/library/ordering.hpp"

#include <algorithm>
#include <set>

namespace fttt::library {
namespace {

// A node's use of a value since the last barrier.
struct OpenAccess {
  graph::ValueId value;
  uint32_t node, access;
  auto operator<=>(const OpenAccess&) const = default;
};
using OpenAccesses = std::set<OpenAccess>;

class BarrierFinder {
 public:
  explicit BarrierFinder(std::span<WrittenNode> written) : written_{written} {}

  void walk(std::span<const graph::Node> nodes, bool in_loop) {
    for (const graph::Node& node : nodes) {
      if (const auto* loop = std::get_if<graph::Repeat>(&node.what)) {
        visit_loop(*loop);
      } else {
        visit_leaf(in_loop);
      }
    }
  }

 private:
  // The second walk sees what one iteration leaves open for the next. The loop may also not run at all.
  void visit_loop(const graph::Repeat& loop) {
    const uint32_t first = next_;
    OpenAccesses before = open_;
    walk(loop.body, true);
    before.insert(open_.begin(), open_.end());
    open_ = before;
    next_ = first;
    walk(loop.body, true);
    open_.merge(before);
  }

  void visit_leaf(bool in_loop) {
    const uint32_t number = next_++;
    WrittenNode& node = written_[number];
    if (node.steps.is_barrier) {
      open_.clear();
      node.epoch = in_loop ? epoch_ : ++epoch_;
      return;
    }
    // In a loop, its temporary may still be in use from the iteration before.
    node.after_barrier = node.after_barrier || (in_loop && node.steps.temporary);
    OpenAccesses own;
    for (uint32_t index = 0; index < node.accesses.size(); index++) {
      const graph::Access& access = node.accesses[index];
      if (access.reads || access.writes) own.insert({access.view->value, number, index});
    }
    for (const OpenAccess& access : own) {
      for (auto earlier = open_.lower_bound({access.value, 0, 0});
           !node.after_barrier && earlier != open_.end() && earlier->value == access.value; ++earlier) {
        node.after_barrier = may_race(*earlier, access);
      }
    }
    if (node.after_barrier) open_.clear();
    open_.merge(own);
    if (node.after_barrier && !in_loop) epoch_++;
    node.epoch = epoch_;
    node.in_loop = in_loop;
  }

  // A member finishes its own loads and stores in order, so two nodes that deal the elements alike cannot
  // race.
  bool may_race(const OpenAccess& first, const OpenAccess& second) const {
    const WrittenNode &one = written_[first.node], &other = written_[second.node];
    const graph::Access &a = one.accesses[first.access], &b = other.accesses[second.access];
    if (!a.writes && !b.writes) return false;
    if (std::ranges::count(one.steps.dealt, a.view) == 0 ||
        std::ranges::count(other.steps.dealt, b.view) == 0 || one.steps.deal != other.steps.deal) {
      return true;
    }
    const Region &left = a.view->region, &right = b.view->region;
    const auto starts_at_top = [](const Share& share) { return share.first_row == 0; };
    const bool rows_agree = std::ranges::all_of(one.steps.deal, starts_at_top) ||
                            (left.row.is_constant() && left.row == right.row);
    return !rows_agree || !left.column.is_constant() || left.column != right.column;
  }

  std::span<WrittenNode> written_;
  OpenAccesses open_;
  uint32_t next_ = 0, epoch_ = 0;
};

}  // namespace

void place_barriers(const graph::Graph& graph, std::span<WrittenNode> written) {
  BarrierFinder{written}.walk(graph.nodes(), false);
}

void read_addends_early(std::span<WrittenNode> written) {
  std::map<graph::ValueId, uint32_t> written_in;  // The last epoch so far.
  const WrittenNode* before = nullptr;
  for (WrittenNode& node : written) {
    std::vector<abi::RelayStep*> openings;
    for (StepList& list : node.steps.lists) {
      if (!list.steps.empty() && list.steps[0].step.op == abi::Op::open_x)
        openings.push_back(&list.steps[0].step.relay);
    }
    // A sweep's first access is its x.
    const auto is_complete = [&](const graph::Access& access) {
      const auto found = written_in.find(access.view->value);
      return !access.reads || found == written_in.end() || found->second < before->epoch;
    };
    if (!openings.empty()) {
      const bool is_early = before != nullptr && !before->in_loop && !node.in_loop &&
                            std::all_of(node.accesses.begin() + 1, node.accesses.end(), is_complete);
      for (abi::RelayStep* opening : openings) {
        if (is_early && opening->addends == abi::RelayStep::in_time)
          opening->addends = abi::RelayStep::a_sweep_early;
      }
      before = &node;
    }
    for (const graph::Access& access : node.accesses) {
      if (access.writes) written_in[access.view->value] = node.epoch;
    }
  }
}

}  // namespace fttt::library
