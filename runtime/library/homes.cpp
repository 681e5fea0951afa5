#include "runtime/library/homes.hpp"

#include <algorithm>

#include "runtime/library/channels.hpp"
#include "runtime/library/matmul.hpp"

namespace fttt::library {
namespace {

// The nodes, by number, from the one that writes a result to the last that may read it.
struct Span {
  std::optional<uint32_t> first{};
  uint32_t last = 0;
};

void find_spans(std::span<const graph::Node> nodes, uint32_t& number, std::vector<Span>& spans) {
  for (const graph::Node& node : nodes) {
    const uint32_t start = number;
    if (const auto* loop = std::get_if<graph::Repeat>(&node.what)) {
      find_spans(loop->body, number, spans);
      // What was written before a loop and is read in it must last to its end.
      for (Span& span : spans) {
        if (span.first && *span.first < start && span.last >= start) span.last = number - 1;
      }
      continue;
    }
    graph::for_each_node({&node, 1}, [&](const auto& leaf) {
      for (const graph::Access& access : graph::accesses_of(leaf)) {
        Span& span = spans[access.view->value];
        span = {span.first.value_or(number), number};
      }
    });
    number++;
  }
}

// Results take turns in the same buffers where their spans allow, so a long graph needs few.
void name_buffers(const graph::Graph& graph, std::vector<Home>& homes) {
  std::vector<Span> spans(homes.size());
  uint32_t count = 0;
  find_spans(graph.nodes(), count, spans);
  std::multimap<uint32_t, graph::ValueId> by_start;
  for (graph::ValueId value = 0; value < homes.size(); value++) {
    const std::optional<graph::Travel> travel = graph.values()[value].travel;
    if (travel && travel != graph::Travel::through_dram && spans[value].first)
      by_start.emplace(*spans[value].first, value);
  }
  std::vector<uint32_t> busy_until;
  for (const auto& [first, value] : by_start) {
    const auto is_free = [start = first](uint32_t last) { return last < start; };
    const auto number = static_cast<uint32_t>(std::ranges::find_if(busy_until, is_free) - busy_until.begin());
    if (number == busy_until.size()) busy_until.emplace_back();
    busy_until[number] = spans[value].last;
    homes[value].own = {BufferName::Owner::result, number, Writer::packer};
    homes[value].all = {BufferName::Owner::result, number, Writer::channel};
  }
}

void add_hand_overs(const graph::Graph& graph, Schedule& schedule, std::vector<Home>& homes) {
  const uint32_t members = schedule.placement.member_count();
  std::vector<uint32_t> receivers(homes.size());
  graph::for_each_node(graph.nodes(), [&]<class Leaf>(const Leaf& node) {
    if constexpr (std::is_same_v<Leaf, graph::MatmulNode>) {
      uint32_t& count = receivers[node.x.value];
      count = std::max(count, working_members(node.y.region.columns, members));
    }
  });
  for (graph::ValueId value = 0; value < homes.size(); value++) {
    if (graph.values()[value].travel != graph::Travel::to_all) continue;
    const uint32_t senders = working_members(graph.values()[value].shape.columns, members);
    homes[value].channel = channel_number(schedule, all_to_all_channel(members, senders, receivers[value]));
  }
}

}  // namespace

uint16_t channel_number(Schedule& schedule, Channel channel) {
  const size_t number = std::ranges::find(schedule.channels, channel) - schedule.channels.begin();
  if (number == schedule.channels.size()) schedule.channels.push_back(std::move(channel));
  return number;
}

std::vector<Home> find_homes(const graph::Graph& graph, Schedule& schedule) {
  std::vector<Home> homes(graph.values().size());
  const auto add_tensors = [&](std::optional<graph::Travel> travel) {
    for (graph::ValueId value = 0; value < homes.size(); value++) {
      if (graph.values()[value].travel != travel) continue;
      homes[value].tensor = schedule.tensors.size();  // The compiler refuses more than this can count.
      schedule.tensors.push_back({graph.values()[value].shape});
    }
  };
  add_tensors(std::nullopt);
  schedule.operand_count = schedule.tensors.size();
  add_tensors(graph::Travel::through_dram);
  name_buffers(graph, homes);
  add_hand_overs(graph, schedule, homes);
  return homes;
}

}  // namespace fttt::library
