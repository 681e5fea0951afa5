#include "runtime/ops/reuse.hpp"

#include <algorithm>

namespace fttt::ops {
namespace {

using LoadCounts = std::map<uint8_t, uint64_t>;

// One iteration's weight loads into each buffer. Empty if one of them moves with the loop's index.
LoadCounts count_fixed_loads(std::span<const abi::Step> body) {
  constexpr uint64_t more_than_any_ring = UINT16_MAX + 1;
  LoadCounts loads;
  std::vector<uint64_t> times{1};
  for (const abi::Step& step : body) {
    if (step.op == abi::Op::repeat)
      times.push_back(std::min(more_than_any_ring, times.back() * (step.loop.limit - step.loop.first)));
    if (step.op == abi::Op::end_repeat) times.pop_back();
    if (step.op != abi::Op::load_weight) continue;
    if (step.transfer.tensor_tile.per_loop[0] != 0) return {};
    loads[step.target] += times.back();
  }
  return loads;
}

bool keep_in_loop(const abi::LoopStep& loop, std::span<abi::Step> body, std::span<abi::Buffer> buffers) {
  const LoadCounts loads = count_fixed_loads(body);
  const auto fits = [&](const auto& count) { return count.second <= buffers[count.first].slots; };
  if (loop.limit - loop.first < 2 || loads.empty() || !std::ranges::all_of(loads, fits)) return false;
  for (abi::Step& step : body) {
    if (step.op != abi::Op::load_weight) continue;
    const uint32_t count = loads.at(step.target);
    const uint32_t reading_iterations = ceil_div(abi::min_slots, count);
    buffers[step.target].slots = count * reading_iterations;
    step.kept_from = loop.first + reading_iterations;
  }
  return true;
}

}  // namespace

void keep_weights(PathRecords& records) {
  const std::span steps{records.steps};
  for (size_t index = 0; index < steps.size(); index++) {
    if (steps[index].op != abi::Op::repeat) continue;
    const abi::LoopStep& loop = steps[index].loop;
    if (keep_in_loop(loop, steps.subspan(index + 1, loop.length - 1), records.buffers)) return;
    index += loop.length;
  }
}

}  // namespace fttt::ops
