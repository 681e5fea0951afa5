// The graph that takes some tokens, one in each row, through the whole model.
#pragma once

#include <fttt/launch.hpp>

#include "runtime/decoder/network.hpp"

namespace fttt::decoder {

enum class Head : uint8_t { none, ids, logits };

struct GraphKind {
  uint32_t rows = 1;
  uint32_t result_rows = 1;  // Those that go through the head.
  Head head = Head::ids;
  ft_tt_fidelity fidelity = FT_TT_FIDELITY_DEFAULT;

  bool picks_results() const { return head != Head::none && result_rows != rows; }
  auto operator<=>(const GraphKind&) const = default;
};

// The plan's operands are the rotary angles and, if the graph includes the model's output head, that head's
// result. Its scalars are each row's token, each row's slot, each row's length, and then, if it picks
// results, each result's row. There is a cache for each layer, or one for all.
Result<ft_tt::Plan> plan_tokens(const ft_tt::Device& device, const Network& network,
                                std::span<const ft_tt::Tensor> caches, const GraphKind& kind);

// One row of the angles: settings.padded_head_size() values, of which it leaves the padding alone.
void write_angles(const Settings& settings, uint32_t position, float* row);

}  // namespace fttt::decoder
