#include "runtime/library/program_buffers.hpp"

#include <algorithm>

namespace fttt::library {
namespace {

// One value, from the step that commits it to the last that reads it.
struct ValueLife {
  size_t commit, last;
  size_t scope_end, depth;  // Of the innermost loop around the commit.
};

struct BufferUse {
  std::vector<ValueLife> lives;
  bool is_short = true;  // No value outlives the iteration that commits it.
};

std::map<BufferName, BufferUse> find_buffer_uses(std::span<const NamedStep> steps) {
  std::map<BufferName, BufferUse> uses;
  std::vector<size_t> loop_ends{steps.size()};
  for (size_t index = 0; index < steps.size(); index++) {
    const NamedStep& named = steps[index];
    if (named.step.op == abi::Op::repeat) loop_ends.push_back(index + named.step.loop.length);
    if (named.step.op == abi::Op::end_repeat) loop_ends.pop_back();
    for (const std::optional<BufferName>& name : {named.source, named.second_source}) {
      if (!name) continue;
      BufferUse& use = uses[*name];
      if (use.lives.empty() || index > use.lives.back().scope_end) use.is_short = false;
      if (!use.is_short) continue;
      // A loop that starts after the commit reads the value to its end.
      ValueLife& life = use.lives.back();
      life.last = loop_ends.size() > life.depth ? loop_ends[life.depth] : index;
    }
    if (named.step.commits == 0 || !named.target) continue;
    BufferUse& use = uses[*named.target];
    if (!use.lives.empty() && use.lives.back().last >= index) use.is_short = false;
    use.lives.push_back({index, index, loop_ends.back(), loop_ends.size()});
  }
  return uses;
}

bool any_overlap(std::span<const ValueLife> some, std::span<const ValueLife> others) {
  return std::ranges::any_of(some, [&](const ValueLife& one) {
    return std::ranges::any_of(
        others, [&](const ValueLife& other) { return one.commit <= other.last && other.commit <= one.last; });
  });
}

}  // namespace

void share_short_lived(StepList& list) {
  std::map<BufferName, std::vector<ValueLife>> shared;
  std::map<BufferName, BufferName> renamed;
  for (const auto& [name, use] : find_buffer_uses(list.steps)) {
    if (name.writer != Writer::packer || !use.is_short) continue;
    auto vacant = shared.begin();
    while (vacant != shared.end() && any_overlap(vacant->second, use.lives)) ++vacant;
    const BufferName chosen = renamed[name] = vacant == shared.end() ? name : vacant->first;
    shared[chosen].insert(shared[chosen].end(), use.lives.begin(), use.lives.end());
    list.slot_bytes[chosen] = std::max(list.slot_bytes[chosen], list.slot_bytes[name]);
  }
  for (NamedStep& named : list.steps) {
    for (std::optional<BufferName>* name : {&named.target, &named.source, &named.second_source}) {
      if (*name && renamed.contains(**name)) *name = renamed[**name];
    }
  }
}

}  // namespace fttt::library
