#include "runtime/library/schedule.hpp"

#include <algorithm>

#include "runtime/library/channels.hpp"
#include "runtime/library/results.hpp"

namespace fttt::library {
namespace {

// By value: whether attention takes it, or a copy of it, as its mask.
std::vector<bool> find_masks(const graph::Graph& graph) {
  std::vector<bool> is_mask(graph.values().size());
  std::vector<std::pair<graph::ValueId, graph::ValueId>> copies;
  graph::for_each_node(graph.nodes(), [&]<class Leaf>(const Leaf& node) {
    if constexpr (std::is_same_v<Leaf, graph::AttentionNode>) {
      if (node.mask) is_mask[node.mask->value] = true;
    } else if constexpr (std::is_same_v<Leaf, graph::ElementwiseNode>) {
      if (node.combine == graph::Combine::copy) copies.emplace_back(node.a.value, node.y.value);
    } else if constexpr (std::is_same_v<Leaf, graph::RegroupNode>) {
      copies.emplace_back(node.x.value, node.y.value);
    }
  });
  for (; !copies.empty(); copies.pop_back()) {
    if (is_mask[copies.back().second]) is_mask[copies.back().first] = true;
  }
  return is_mask;
}

pto::Verdict<void> check_new_tensors(const graph::ProgramNode& node, const NodeSteps& steps) {
  for (size_t index = 0; index < steps.coverage.size(); index++) {
    if ((node.new_tensors >> index & 1) == 0 || !steps.coverage[index].mask) continue;
    const auto& last = node.checked->paths().back();
    return pto::malformed(
        "", "its tensor {} is a new value, so it must be stored whole; its cores ({}) store only part", index,
        last.first_member + last.member_count);
  }
  return {};
}

class Scheduler {
 public:
  Scheduler(const graph::Graph& graph, Placement placement)
      : graph_{graph}, variables_{graph.variables()}, members_{placement.member_count()} {
    schedule_.placement = std::move(placement);
    schedule_.settled = SettledScalars{graph};
    // Nobody is left to share with in groups of one.
    if (schedule_.placement.groups.size() == members_) schedule_.placement.sharing = Sharing::read;
    if (schedule_.placement.sharing != Sharing::read) {
      sharing_ = 0;
      schedule_.channels.push_back(sharing_channel(schedule_.placement));
    }
    barrier_ = schedule_.channels.size();
    survey();
  }

  pto::Verdict<Schedule> run() {
    FT_TRY(write_nodes(graph_.nodes()));
    place_barriers(graph_, written_);
    read_addends_early(written_);
    arguments_ = place_tensors(graph_, written_, schedule_);
    for (size_t node = 0; node < written_.size(); node++) record_uses(node);
    if (has_calls_) {
      join_calls();
    } else {
      join_lists();
    }

    if (has_step(abi::Op::barrier))
      std::ranges::move(barrier_channels(members_), std::back_inserter(schedule_.channels));
    if (sharing_ && !has_step(abi::Op::load_shared)) {
      schedule_.placement.sharing = Sharing::read;
      schedule_.channels[*sharing_].assign(members_, {});
    }
    return std::move(schedule_);
  }

 private:
  void survey() {
    for (const graph::Value& value : graph_.values()) is_constant_.push_back(!value.travel);
    uint32_t nodes = 0;
    graph::for_each_node(graph_.nodes(), [&]<class Leaf>(const Leaf& node) {
      constexpr bool can_stand_alone =
          std::is_same_v<Leaf, graph::MatmulNode> || std::is_same_v<Leaf, graph::ProgramNode>;
      has_calls_ = has_calls_ || ++nodes > 1 || !can_stand_alone;
      for (const graph::Access& access : graph::accesses_of(node)) {
        if (access.writes) is_constant_[access.view->value] = false;
        has_calls_ = has_calls_ || graph_.values()[access.view->value].travel;
      }
    });
  }

  bool has_step(abi::Op op) const {
    return std::ranges::any_of(schedule_.paths, [&](const Path& path) {
      return std::ranges::any_of(path.list.steps,
                                 [&](const NamedStep& named) { return named.step.op == op; });
    });
  }

  pto::Verdict<void> write_nodes(std::span<const graph::Node> nodes) {
    const graph::MatmulNode* before = nullptr;
    while (!nodes.empty()) {
      const Sweep sweep = schedule_.placement.grid ? sweep_at(nodes, graph_) : Sweep{};
      if (sweep.nodes != 0) {
        FT_TRY(write_sweep(sweep));
      } else {
        FT_TRY(std::visit([&](const auto& what) { return write(what, before); }, nodes[0].what));
      }
      before = std::get_if<graph::MatmulNode>(&nodes[0].what);
      nodes = nodes.subspan(std::max(sweep.nodes, 1U));
    }
    return {};
  }

  NodeContext context_after(const graph::MatmulNode* before) {
    return {graph_, schedule_.placement, sharing_,        barrier_,      has_calls_,      is_constant_,
            before, busy_tiles_,         schedule_.terms, schedule_.own, schedule_.words, schedule_.settled};
  }

  // Its first node stands for it, and the others have no steps.
  pto::Verdict<void> write_sweep(const Sweep& sweep) {
    FT_TRY(add_written({sweep.accesses(), write_steps(sweep, context_after(nullptr))}));
    for (uint32_t node = 1; node < sweep.nodes; node++) FT_TRY(add_written({}));
    return {};
  }

  pto::Verdict<void> write(const graph::Repeat& loop, const graph::MatmulNode* /*before*/) {
    const auto variable = abi::variable::graph_loop(loops_.size());
    loops_.push_back({variable, loop.count, loop.count.range(variables_).least});
    FT_TRY(write_nodes(loop.body));
    loops_.pop_back();
    return {};
  }

  template <class Leaf>
  pto::Verdict<void> write(const Leaf& node, const graph::MatmulNode* before) {
    bool shares_x = false;
    if constexpr (std::is_same_v<Leaf, graph::MatmulNode>)
      shares_x = before != nullptr && before->x == node.x;
    if (!shares_x) busy_tiles_.clear();
    NodeSteps steps = FT_TRY(write_steps(node, context_after(before)));
    if constexpr (std::is_same_v<Leaf, graph::ProgramNode>) FT_TRY(check_new_tensors(node, steps));
    busy_tiles_.resize(steps.deal.size());
    for (size_t member = 0; member < steps.deal.size(); member++)
      busy_tiles_[member] += steps.deal[member].tiles;
    return add_written({graph::accesses_of(node), std::move(steps)});
  }

  pto::Verdict<void> add_written(WrittenNode node) {
    node.steps.coverage.resize(node.accesses.size());
    for (size_t index = 0; index < node.accesses.size(); index++) {
      const graph::ValueId value = node.accesses[index].view->value;
      if (node.accesses[index].writes && graph_.values()[value].travel && node.steps.coverage[index].mask)
        return pto::malformed("", "result {} must be written whole", value);
    }
    written_.push_back(std::move(node));
    loops_of_.push_back(loops_);
    return {};
  }

  void record_uses(size_t number) {
    WrittenNode& node = written_[number];
    const std::vector<uint16_t>& arguments = arguments_[number];
    for (size_t index = 0; index < node.accesses.size(); index++) {
      const graph::Access& access = node.accesses[index];
      TensorUse& use = schedule_.tensors[arguments[index]];
      if (access.writes) use.add_writer(access.view->region, node.steps.coverage[index], loops_of_[number]);
      use.is_mask = use.is_mask || is_mask_[access.view->value];
    }
    std::optional<uint64_t> runs = 1;
    for (const TensorUse::Loop& loop : loops_of_[number])
      runs = checked_mul(runs, loop.count.range(variables_).most);
    for (size_t list = 0; list < node.steps.lists.size(); list++) {
      const auto members = static_cast<uint64_t>(std::ranges::count(node.steps.list_of_member, list));
      for_each_run(node.steps.lists[list].steps, [&](NamedStep named, uint64_t times) {
        if (named.step.op == abi::Op::relay_weight && named.step.relay.is_pair != 0)
          schedule_.tensors[arguments[named.step.relay.tensor + 1]].loaded = true;
        if (const uint16_t* tensor = tensor_of(named.step))
          schedule_.tensors[arguments[*tensor]].add_transfer(
              named, checked_mul(checked_mul(runs, times), members).value_or(UINT64_MAX));
      });
    }
  }

  // Adds the graph's loops and barriers to `list`. add_node(number) adds each node.
  template <class AddNode>
  void join(std::span<const graph::Node> nodes, StepList& list, uint32_t& number, uint32_t depth,
            const AddNode& add_node) const {
    for (const graph::Node& node : nodes) {
      const auto* loop = std::get_if<graph::Repeat>(&node.what);
      if (loop == nullptr) {
        if (written_[number].after_barrier) list.add(abi::Op::barrier).step.channel = barrier_;
        add_node(number++);
        continue;
      }
      const abi::LoopStep step{
          .variable = abi::variable::graph_loop(depth),
          .first = 0,
          .limit = static_cast<uint32_t>(loop->count.range(variables_).most),
          .limit_variable = loop->count.is_constant() ? 0 : loop->count.terms()[0].variable,
          .length = 0};
      list.loop(step, [&] { join(loop->body, list, number, depth + 1, add_node); });
    }
  }

  // For at most one node: a path for each of its lists.
  void join_lists() {
    schedule_.paths.resize(written_.empty() ? 1 : written_[0].steps.lists.size());
    for (uint32_t member = 0; member < members_; member++)
      schedule_.paths[written_.empty() ? 0 : written_[0].steps.list_of_member[member]].members.push_back(
          member);
    for (size_t path = 0; path < schedule_.paths.size(); path++) {
      StepList& list = schedule_.paths[path].list;
      uint32_t number = 0;
      join(graph_.nodes(), list, number, 0, [&](uint32_t node) {
        StepList& steps = written_[node].steps.lists[path];
        for (NamedStep& named : steps.steps) {
          if (uint16_t* tensor = tensor_of(named.step)) *tensor = arguments_[node][*tensor];
        }
        list.append(steps);
      });
    }
  }

  void join_calls() {
    Path& path = schedule_.paths.emplace_back();
    for (uint32_t member = 0; member < members_; member++) path.members.push_back(member);
    std::multimap<size_t, std::pair<const StepList*, uint32_t>> subroutines;  // By length.
    const auto first_step_of = [&](const StepList& list) {
      const auto [begin, end] = subroutines.equal_range(list.steps.size());
      const auto known =
          std::find_if(begin, end, [&](const auto& entry) { return *entry.second.first == list; });
      if (known != end) return known->second.second;
      const auto first = static_cast<uint32_t>(path.list.steps.size());
      subroutines.emplace(list.steps.size(), std::pair{&list, first});
      path.list.append(list);
      path.list.add(abi::Op::leave);
      return first;
    };

    // A member's L1 can hold results only after it has left the launch before, and until nobody reads them.
    StepList calls;
    if (schedule_.l1_bytes != 0) calls.add(abi::Op::barrier).step.channel = barrier_;
    uint32_t number = 0;
    join(graph_.nodes(), calls, number, 0, [&](uint32_t node) {
      const NodeSteps& steps = written_[node].steps;
      if (steps.lists.empty()) return;
      schedule_.node_of_call.push_back(node);
      std::vector<uint32_t> of_list, of_member;
      for (const StepList& list : steps.lists) of_list.push_back(first_step_of(list));
      for (const uint32_t list : steps.list_of_member) of_member.push_back(of_list[list]);
      abi::CallStep& call = calls.add(abi::Op::call).step.call;
      call.first_step_variable = schedule_.own.variable(of_member);
      call.tensor_count = arguments_[node].size();
      std::ranges::copy(arguments_[node], call.tensors);
    });
    if (schedule_.l1_bytes != 0) calls.add(abi::Op::barrier).step.channel = barrier_;
    path.first_step = path.list.steps.size();
    path.list.append(calls);
  }

  const graph::Graph& graph_;
  std::vector<Interval> variables_;
  uint32_t members_;
  Schedule schedule_;
  std::optional<uint16_t> sharing_;
  uint8_t barrier_ = 0;
  bool has_calls_ = false;
  std::vector<bool> is_constant_;
  std::vector<bool> is_mask_ = find_masks(graph_);
  std::vector<TensorUse::Loop> loops_;
  std::vector<uint32_t> busy_tiles_;
  // By node.
  std::vector<WrittenNode> written_;
  std::vector<std::vector<TensorUse::Loop>> loops_of_;
  std::vector<std::vector<uint16_t>> arguments_;
};

}  // namespace

static_assert(pto::max_tensors <= abi::max_arguments);

pto::Verdict<Schedule> schedule(const graph::Graph& graph, Placement placement) {
  return Scheduler{graph, std::move(placement)}.run();
}

}  // namespace fttt::library
