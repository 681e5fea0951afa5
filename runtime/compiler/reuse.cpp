#include "runtime/compiler/reuse.hpp"

#include <algorithm>

namespace fttt::compiler {
namespace {

// One buffer's weight loads in an outermost loop, or in a step outside any loop.
struct Stretch {
  std::span<abi::Step> steps;
  uint32_t first = 0, iterations = 1;
  double loads = 0;   // In each iteration; it may pass 2^64.
  bool fixed = true;  // The loop is a node's own, and all its loads repeat.

  // Those that must read, before a ring of this size holds what the rest need.
  uint32_t reading_iterations(uint32_t slots) const {
    if (!fixed || loads > slots || slots % static_cast<uint32_t>(loads) != 0) return iterations;
    return std::min(iterations, slots / static_cast<uint32_t>(loads));
  }
};

bool loads_into(const abi::Step& step, size_t buffer) {
  return step.op == abi::Op::load_weight && step.target == buffer;
}

Stretch first_stretch(std::span<abi::Step> steps, std::span<const library::NamedStep> named, size_t buffer) {
  Stretch stretch{steps.first(1)};
  if (steps.front().op == abi::Op::repeat) {
    const abi::LoopStep& loop = steps.front().loop;
    stretch = {steps.first(loop.length + 1), loop.first, loop.limit - loop.first};
    stretch.fixed = loop.variable == abi::variable::node_loop(0);
  }
  std::vector<double> times{1};
  for (size_t index = 0; index < stretch.steps.size(); index++) {
    const abi::Step& step = steps[index];
    if (step.op == abi::Op::repeat)
      times.push_back(index == 0 ? 1 : times.back() * (step.loop.limit - step.loop.first));
    if (step.op == abi::Op::end_repeat) times.pop_back();
    if (!loads_into(step, buffer)) continue;
    stretch.loads += times.back();
    stretch.fixed = stretch.fixed && named[index].repeats;
  }
  return stretch;
}

double reads_with(std::span<const Stretch> stretches, uint32_t slots) {
  double reads = 0;
  for (const Stretch& stretch : stretches) reads += stretch.loads * stretch.reading_iterations(slots);
  return reads;
}

void keep_in_buffer(PathRecords& records, std::span<const library::NamedStep> named, size_t buffer) {
  std::vector<Stretch> stretches;
  double loads = 0;
  for (std::span<abi::Step> steps{records.steps}; !steps.empty();) {
    const Stretch stretch = first_stretch(steps, named.last(steps.size()), buffer);
    steps = steps.subspan(stretch.steps.size());
    loads += stretch.loads * stretch.iterations;
    if (stretch.loads != 0) stretches.push_back(stretch);
  }

  // A smaller ring hides less of DRAM's latency from the reads that remain, so it must spare a third of them.
  uint32_t best_slots = 0;
  double fewest_reads = loads * 2 / 3 + 0.5;
  for (const Stretch& stretch : stretches) {
    if (stretch.loads > records.buffers[buffer].slots()) continue;
    const uint32_t slots = round_up(abi::min_slots, static_cast<uint32_t>(stretch.loads));
    const double reads = reads_with(stretches, slots);
    if (reads >= std::min(fewest_reads, loads)) continue;
    best_slots = slots;
    fewest_reads = reads;
  }
  if (best_slots == 0) return;

  records.buffers[buffer].bytes = best_slots * records.buffers[buffer].slot_bytes;
  for (const Stretch& stretch : stretches) {
    const uint32_t reading = stretch.reading_iterations(best_slots);
    for (abi::Step& step : stretch.steps) {
      if (loads_into(step, buffer) && reading != stretch.iterations)
        step.transfer.kept_from = stretch.first + reading;
    }
  }
}

}  // namespace

void keep_weights(PathRecords& records, std::span<const library::NamedStep> named) {
  for (size_t buffer = 0; buffer < records.buffers.size(); buffer++) keep_in_buffer(records, named, buffer);
}

}  // namespace fttt::compiler
