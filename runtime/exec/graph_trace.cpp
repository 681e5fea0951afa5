#include "runtime/exec/graph_trace.hpp"

#include "firmware/abi/trace.hpp"

namespace fttt::exec {
namespace {

enum Row : uint32_t { nodes_row, dram_row, gateway_row, pcie_row, row_count };

// Cycles count from the doorbell.
struct Stretch {
  int64_t start, end;
};

std::string node_name(const graph::MatmulNode& node) {
  constexpr const char* addends[] = {"", " + bias", " + addend"};
  return fmt::format("matmul {} x {}{}", node.weight.region.rows, node.weight.region.columns,
                     addends[static_cast<size_t>(node.addend_kind)]);
}
std::string node_name(const graph::ProgramNode& /*node*/) { return "tile program"; }
std::string node_name(const graph::ElementwiseNode& node) {
  constexpr const char* names[] = {"copy", "add", "multiply", "SwiGLU"};
  return fmt::format("{} {}", names[static_cast<size_t>(node.combine)], node.a.region.columns);
}
std::string node_name(const graph::NormNode& node) { return fmt::format("norm {}", node.width); }
std::string node_name(const graph::RotateNode& node) {
  return fmt::format("rotate {}", node.x.region.columns);
}
std::string node_name(const graph::RegroupNode& node) {
  return fmt::format("regroup {} to {}", node.from, node.to);
}
std::string node_name(const graph::PickNode& /*node*/) { return "pick rows"; }
std::string node_name(const graph::ArgMaxNode& /*node*/) { return "arg-max"; }
std::string node_name(const graph::AppendNode& /*node*/) { return "append"; }
std::string node_name(const graph::AttentionNode& /*node*/) { return "attention"; }
std::string node_name(const graph::ExchangeNode& node) {
  return fmt::format("exchange {}", node.y.region.columns);
}
std::string node_name(const graph::SelectNode& /*node*/) { return "select rows"; }

std::vector<Stretch> common_to(std::span<const Stretch> left, std::span<const Stretch> right) {
  std::vector<Stretch> common;
  while (!left.empty() && !right.empty()) {
    const Stretch both{std::max(left[0].start, right[0].start), std::min(left[0].end, right[0].end)};
    if (both.start < both.end) common.push_back(both);
    std::span<const Stretch>& ended = left[0].end < right[0].end ? left : right;
    ended = ended.subspan(1);
  }
  return common;
}

class GraphTraceReader {
 public:
  GraphTraceReader(Card& card, NocCoord gateway, const CompiledGraph& compiled)
      : card_{card},
        gateway_{gateway},
        executable_{compiled.executable},
        rows_((executable_.cores.size() + 1) * row_count) {
    graph::for_each_node(compiled.graph.nodes(),
                         [&](const auto& node) { node_names_.push_back(node_name(node)); });
    std::vector<uint32_t> nodes = executable_.schedule.node_of_call;
    nodes.push_back(node_names_.size());
    for (size_t call = 0; call + 1 < nodes.size(); call++) {
      for (uint32_t fused = nodes[call] + 1; fused < nodes[call + 1]; fused++)
        node_names_[nodes[call]] += ", " + node_names_[fused];
    }
    uint32_t call = 0;
    for (const abi::Step& step : executable_.paths.front().steps)
      node_of_step_.push_back(nodes[step.op == abi::Op::call ? call++ : call]);
  }

  Result<trace::Recording> read() {
    FT_TRY(read_gateway());
    const uint32_t members = executable_.cores.size(),
                   banks = std::min<uint32_t>(card_.topology().banks.size(), members);
    std::vector<Stretch> idle;
    for (uint32_t member = 0, first = 0; member < members; member++) {
      const uint32_t origin = FT_TRY(origin_on(executable_.cores[member]));
      FT_TRY(read_nodes(member, origin));
      const std::vector<Stretch> own = FT_TRY(read_idleness(member, origin));
      idle = member == first ? own : common_to(idle, own);
      if (member + 1 < members &&
          library::bank_of(member + 1, members, banks) == library::bank_of(member, members, banks))
        continue;
      // Each bank is shown on the first of the members beside it. The outer range makes a bank that was never
      // idle count.
      add(first + 1, dram_row, "DRAM busy", {0, end_});
      for (const Stretch& stretch : idle) add(first + 1, dram_row, "DRAM idle: wait for a reader", stretch);
      first = member + 1;
    }
    return assemble();
  }

 private:
  struct Marks {
    std::vector<uint32_t> words;
    uint32_t dropped;
  };

  Result<Marks> read_marks(NocCoord core, const abi::MarkList& list) {
    const uint32_t count = FT_TRY(card_.read32(core, list.address));
    Marks marks{std::vector<uint32_t>(std::min(count, list.capacity)),
                count - std::min(count, list.capacity)};
    if (count != 0)
      FT_TRY(card_.read(core, list.address + sizeof count, std::as_writable_bytes(std::span{marks.words})));
    dropped_ += marks.dropped;
    return marks;
  }

  // The marks have only 32 bits, so this holds for a launch of up to three seconds.
  static int64_t since(uint32_t origin, uint32_t mark) {
    constexpr uint32_t clock_error = 1U << 20;
    return int64_t{mark - origin + clock_error} - clock_error;
  }

  // What that core's counter said at the doorbell. It is read between two readings of the gateway's.
  Result<uint32_t> origin_on(NocCoord core) {
    const uint32_t before = FT_TRY(card_.read32(gateway_, hw::tile::cycles_low));
    const uint32_t there = FT_TRY(card_.read32(core, hw::tile::cycles_low));
    const uint32_t after = FT_TRY(card_.read32(gateway_, hw::tile::cycles_low));
    return doorbell_ + there - (before + (after - before) / 2);
  }

  Result<void> read_gateway() {
    abi::GatewayMarks marks{};
    FT_TRY(card_.read(gateway_, abi::GatewayMarks::address, std::as_writable_bytes(std::span{&marks, 1})));
    doorbell_ = marks.doorbell;
    const auto between = [&](uint32_t start, uint32_t end) {
      return Stretch{since(doorbell_, start), since(doorbell_, end)};
    };
    end_ = since(doorbell_, marks.pushed);
    add(0, pcie_row, "read the command", between(marks.doorbell, marks.fetched));
    add(0, pcie_row, "read inputs", between(marks.fetched, marks.pulled));
    add(0, pcie_row, "write results", between(marks.first_result, marks.pushed));
    add(0, gateway_row, "post the launch", between(marks.fetched, marks.posted));
    add(0, gateway_row, "release the members", between(marks.pulled, marks.released));
    add(0, gateway_row, "wait for the members", between(marks.released, marks.finished));
    return {};
  }

  Result<void> read_nodes(uint32_t member, uint32_t origin) {
    const std::vector<uint32_t> words = FT_TRY(read_marks(executable_.cores[member], abi::node_marks)).words;
    const std::vector<abi::Step>& steps = executable_.paths.front().steps;
    for (size_t at = 0; at + 2 < words.size(); at += 2) {
      const uint32_t step = words[at + 1];
      if (step >= steps.size()) return fail(Errc::io, "the trace names step {} of {}", step, steps.size());
      add(member + 1, nodes_row,
          steps[step].op == abi::Op::call ? node_names_[node_of_step_[step]] : "wait at a barrier",
          {since(origin, words[at]), since(origin, words[at + 2])}, node_of_step_[step]);
    }
    return {};
  }

  // The marks are the times at which the member starts reading and stops, in turn.
  Result<std::vector<Stretch>> read_idleness(uint32_t member, uint32_t origin) {
    const Marks marks = FT_TRY(read_marks(executable_.cores[member], abi::stream_marks));
    std::vector<Stretch> idle;
    int64_t start = 0;
    for (size_t at = 0; at < marks.words.size(); at++) {
      if (at % 2 == 0) idle.push_back({start, since(origin, marks.words[at])});
      start = since(origin, marks.words[at]);
    }
    if (marks.dropped == 0) idle.push_back({start, end_});
    return idle;
  }

  void add(uint32_t core, Row row, const std::string& name, const Stretch& stretch, uint32_t payload = 0) {
    const abi::Event event{ids_.try_emplace(name, ids_.size() + 1).first->second};
    std::vector<int64_t>& records = rows_[core * row_count + row];
    records.insert(records.end(), {stretch.start,
                                   static_cast<int64_t>(uint64_t{payload} << 32 |
                                                        abi::trace_tag(event, abi::EventKind::begin, 0)),
                                   stretch.end, abi::trace_tag(event, abi::EventKind::end, 0)});
  }

  trace::Recording assemble() const {
    const auto longest = std::ranges::max_element(rows_, {}, &std::vector<int64_t>::size);
    trace::Recording recording{static_cast<uint32_t>(rows_.size() / row_count),
                               row_count,
                               static_cast<uint32_t>(longest->size() / 2),
                               {},
                               {}};
    recording.slots.resize(recording.row_start(recording.cores, 0));
    for (auto records = rows_.begin(); records != rows_.end(); ++records) {
      const std::span<int64_t> row =
          recording.row((records - rows_.begin()) / row_count, (records - rows_.begin()) % row_count);
      // Only a full row can say that records were dropped.
      row[0] = static_cast<int64_t>(records->size() / 2 + (records == longest ? dropped_ : 0));
      std::ranges::copy(*records, row.begin() + 2);
    }
    trace::Names& names = recording.names;
    for (const auto& [name, id] : ids_) names.events[id] = name;
    names.harts = {"nodes", "DRAM bank", "gateway", "PCIe"};
    names.cores = {{gateway_.x, gateway_.y}};
    for (const NocCoord core : executable_.cores) names.cores.push_back({core.x, core.y});
    names.clock_mhz = card_.topology().clock_mhz;
    names.one_clock = true;
    return recording;
  }

  Card& card_;
  NocCoord gateway_;
  const compiler::Executable& executable_;
  std::vector<std::string> node_names_;
  std::vector<uint32_t> node_of_step_;      // The one that a step calls, or that follows it.
  std::vector<std::vector<int64_t>> rows_;  // By core and row. The gateway is core 0.
  std::map<std::string, uint32_t> ids_;
  uint32_t doorbell_ = 0;
  int64_t end_ = 0;
  uint64_t dropped_ = 0;
};

}  // namespace

Result<trace::Recording> read_graph_trace(Card& card, NocCoord gateway, const CompiledGraph& compiled) {
  return GraphTraceReader{card, gateway, compiled}.read();
}

}  // namespace fttt::exec
