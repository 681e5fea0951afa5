#include "runtime/library/schedule.hpp"

#include <algorithm>

#include "runtime/library/channels.hpp"
#include "runtime/library/homes.hpp"
#include "runtime/library/ordering.hpp"

namespace fttt::library {
namespace {

class Scheduler {
 public:
  Scheduler(const graph::Graph& graph, Placement placement)
      : graph_{graph}, variables_{graph.variables()}, barriers_{nodes_after_barriers(graph)} {
    schedule_.placement = std::move(placement);
    members_ = schedule_.placement.member_count();
    // Nobody is left to share with in groups of one.
    if (schedule_.placement.groups.size() == members_) schedule_.placement.sharing = Sharing::read;
    if (schedule_.placement.sharing != Sharing::read)
      sharing_ = channel_number(schedule_, sharing_channel(schedule_.placement));
    homes_ = find_homes(graph, schedule_);
  }

  pto::Verdict<Schedule> run() {
    FT_TRY(write_nodes(graph_.nodes()));
    if (!barriers_.empty())
      barrier_ = channel_number(schedule_, all_to_all_channel(members_, members_, members_));
    join_paths();
    bool shares = false;
    for (const Path& path : schedule_.paths) {
      for_each_run(path.list.steps, [&](const NamedStep& named, uint64_t times) {
        shares = shares || named.step.op == abi::Op::load_shared;
        if (abi::operation(named.step.op).record != abi::Record::transfer) return;
        schedule_.tensors[named.step.transfer.tensor].add_transfer(
            named, checked_mul(times, path.members.size()).value_or(UINT64_MAX));
      });
    }
    if (sharing_ && !shares) {
      schedule_.placement.sharing = Sharing::read;
      schedule_.channels[*sharing_].assign(members_, {});
    }
    return std::move(schedule_);
  }

 private:
  pto::Verdict<void> write_nodes(std::span<const graph::Node> nodes) {
    for (const graph::Node& node : nodes)
      FT_TRY(std::visit([this](const auto& what) { return write(what); }, node.what));
    return {};
  }

  pto::Verdict<void> write(const graph::Repeat& loop) {
    const auto variable = abi::variable::graph_loop(loops_.size());
    loops_.push_back({variable, loop.count, loop.count.range(variables_).least});
    FT_TRY(write_nodes(loop.body));
    loops_.pop_back();
    return {};
  }

  template <class Leaf>
  pto::Verdict<void> write(const Leaf& node) {
    NodeSteps steps =
        FT_TRY(write_steps(node, {graph_, schedule_.placement, homes_, sharing_, schedule_.terms}));
    const std::vector<graph::Access> accesses = graph::accesses_of(node);
    for (size_t index = 0; index < accesses.size(); index++) {
      const graph::View& view = *accesses[index].view;
      const std::optional<graph::Travel> travel = graph_.values()[view.value].travel;
      if (!accesses[index].writes || (travel && travel != graph::Travel::through_dram)) continue;
      if (travel && steps.coverage[index].mask)
        return pto::malformed("", "result {} must be written whole", view.value);
      schedule_.tensors[homes_[view.value].tensor].add_writer(view.region, steps.coverage[index], loops_);
    }
    written_.push_back(std::move(steps));
    return {};
  }

  // Members share a path if they share a list in every node.
  void join_paths() {
    for (uint32_t member = 0; member < members_; member++) {
      const auto is_alike = [&](const Path& path) {
        return std::ranges::all_of(written_, [&](const NodeSteps& node) {
          return node.list_of_member[member] == node.list_of_member[path.members.front()];
        });
      };
      const auto path = std::ranges::find_if(schedule_.paths, is_alike);
      if (path != schedule_.paths.end()) {
        path->members.push_back(member);
        continue;
      }
      Cursor cursor{member};
      join_nodes(graph_.nodes(), cursor);
      schedule_.paths.push_back({{member}, std::move(cursor.list)});
    }
  }

  struct Cursor {
    uint32_t member;
    uint32_t node = 0, depth = 0;
    StepList list{};
  };

  void join_nodes(std::span<const graph::Node> nodes, Cursor& cursor) const {
    for (const graph::Node& node : nodes)
      std::visit([&](const auto& what) { join(what, cursor); }, node.what);
  }

  void join(const graph::Repeat& loop, Cursor& cursor) const {
    const abi::LoopStep step{.variable = abi::variable::graph_loop(cursor.depth++),
                             .first = 0,
                             .limit = static_cast<uint32_t>(loop.count.range(variables_).most),
                             .limit_variable = loop.count.is_constant() ? 0 : loop.count.terms()[0].variable,
                             .length = 0};
    cursor.list.loop(step, [&] { join_nodes(loop.body, cursor); });
    cursor.depth--;
  }

  template <class Leaf>
  void join(const Leaf& node, Cursor& cursor) const {
    if (barriers_.contains(&node)) cursor.list.add(abi::Op::barrier).step.channel = barrier_;
    const NodeSteps& steps = written_[cursor.node++];
    cursor.list.append(steps.lists[steps.list_of_member[cursor.member]]);
  }

  const graph::Graph& graph_;
  std::vector<Interval> variables_;
  std::set<const void*> barriers_;
  Schedule schedule_;
  uint32_t members_ = 0;
  std::optional<uint16_t> sharing_;
  uint16_t barrier_ = 0;
  std::vector<Home> homes_;
  std::vector<TensorUse::Loop> loops_;
  std::vector<NodeSteps> written_;  // By node.
};

}  // namespace

pto::Verdict<Schedule> schedule(const graph::Graph& graph, Placement placement) {
  return Scheduler{graph, std::move(placement)}.run();
}

}  // namespace fttt::library
