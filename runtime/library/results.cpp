#include "runtime/library/results.hpp"

#include <algorithm>

#include "firmware/abi/command.hpp"

namespace fttt::library {
namespace {

constexpr uint64_t max_l1_result_bytes = 96 * 1024;  // Of each member's L1, for one result.
// Stripes of this size make few requests, and still spread a row over several cores.
constexpr uint32_t l1_stripe_bytes = 1024;
constexpr uint64_t scratch_alignment_bytes = 64;

// The epochs in which something is used. Its memory is free for whatever is first written in a later one.
struct Life {
  TensorShape shape;
  graph::Travel travel;
  uint32_t first, last;
};

class Arena {
 public:
  explicit Arena(uint64_t limit) : limit_{limit} {}

  uint64_t peak() const { return peak_; }

  // Lives must come in the order in which they begin.
  std::optional<uint64_t> take(uint64_t bytes, const Life& life) {
    std::erase_if(taken_, [&](const Taken& taken) { return taken.last < life.first; });
    uint64_t offset = 0;
    auto next = taken_.begin();
    for (; next != taken_.end() && next->offset - offset < bytes; ++next) offset = next->offset + next->bytes;
    if (bytes > limit_ - offset) return std::nullopt;
    taken_.insert(next, {offset, bytes, life.last});
    peak_ = std::max(peak_, offset + bytes);
    return offset;
  }

 private:
  struct Taken {
    uint64_t offset, bytes;
    uint32_t last;
  };

  uint64_t limit_, peak_ = 0;
  std::vector<Taken> taken_;  // By offset.
};

class ResultPlacer {
 public:
  explicit ResultPlacer(Schedule& schedule) : schedule_{schedule} {}

  uint16_t place(const Life& life) {
    const TensorShape& shape = life.shape;
    TensorUse use{shape};
    const uint32_t stripe_tiles = std::max(abi::stripe_tiles, l1_stripe_bytes / shape.tile_bytes());
    const uint64_t l1_bytes = ceil_div(shape.tiles(), stripe_tiles * schedule_.placement.member_count()) *
                              stripe_tiles * shape.tile_bytes();
    std::optional<uint64_t> offset;
    if (life.travel == graph::Travel::in_l1 && l1_bytes <= max_l1_result_bytes)
      offset = l1_.take(l1_bytes, life);
    if (offset) {
      use.l1_stripe_tiles = stripe_tiles;
    } else {
      offset = scratch_.take(round_up(activations_layout(shape, schedule_.placement.banks).bytes_per_bank(),
                                      scratch_alignment_bytes),
                             life);
    }
    use.offset = offset.value_or(0);  // No shape that fits the card can exhaust the scratch arena.
    schedule_.l1_bytes = l1_.peak();
    schedule_.scratch_bytes = scratch_.peak();

    // The compiler refuses more tensors than 16 bits can count.
    const auto [known, is_new] = numbers_.try_emplace(
        {use.offset, use.l1_stripe_tiles, shape.format, shape.rows, shape.columns}, schedule_.tensors.size());
    if (is_new) schedule_.tensors.push_back(use);
    return known->second;
  }

 private:
  Schedule& schedule_;
  Arena l1_{schedule_.placement.l1_result_bytes}, scratch_{UINT64_MAX};
  std::map<std::tuple<uint64_t, uint32_t, tile::Format, uint32_t, uint32_t>, uint16_t> numbers_;
};

}  // namespace

std::vector<std::vector<uint16_t>> place_tensors(const graph::Graph& graph,
                                                 std::span<const WrittenNode> written, Schedule& schedule) {
  const std::span<const graph::Value> values = graph.values();
  std::vector<std::optional<uint16_t>> tensor_of_value(values.size());
  for (size_t value = 0; value < values.size(); value++) {
    if (values[value].travel) continue;
    tensor_of_value[value] = schedule.tensors.size();
    schedule.tensors.push_back({values[value].shape});
  }
  schedule.operand_count = schedule.tensors.size();

  std::vector<uint32_t> last_epoch(values.size());
  for (const WrittenNode& node : written) {
    for (const graph::Access& access : node.accesses) last_epoch[access.view->value] = node.epoch;
  }
  ResultPlacer placer{schedule};
  std::vector<std::vector<uint16_t>> tensors;
  for (const WrittenNode& node : written) {
    std::vector<uint16_t>& arguments = tensors.emplace_back();
    for (const graph::Access& access : node.accesses) {
      const graph::ValueId value = access.view->value;
      std::optional<uint16_t>& tensor = tensor_of_value[value];
      if (!tensor)
        tensor = placer.place({values[value].shape, *values[value].travel, node.epoch, last_epoch[value]});
      arguments.push_back(*tensor);
    }
    if (node.steps.temporary)
      arguments.push_back(
          placer.place({*node.steps.temporary, graph::Travel::in_l1, node.epoch, node.epoch}));
  }
  return tensors;
}

}  // namespace fttt::library
