#include "integrations/ggml/core/experts.hpp"

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

struct Routed {
  std::vector<float> x, y;
  std::vector<std::byte*> targets;  // Of each row of y.
  CardPlan plan;
};

// x has a row for each of a token's experts, or one for them all.
std::map<uint32_t, Routed> route(const Tensor& node) {
  const Tensor &stack = *node.sources[0], &x = *node.sources[1], &routes = *node.sources[2];
  const size_t inputs = x.counts[0];
  std::map<uint32_t, Routed> by_expert;
  for (size_t token = 0; token < routes.counts[1]; token++) {
    for (size_t choice = 0; choice < routes.counts[0]; choice++) {
      const int64_t expert = routes.index_at(choice, token);
      if (expert < 0 || static_cast<size_t>(expert) >= stack.counts[2])
        raise(FT_TT_ERROR, "token {} is routed to expert {} of {}", token, expert, stack.counts[2]);
      Routed& routed = by_expert[expert];
      routed.x.resize(routed.x.size() + inputs);
      read_floats(x.type, x.at(0, choice % x.counts[1], token), x.stride_bytes[0],
                  std::span{routed.x}.last(inputs));
      routed.targets.push_back(node.at(0, choice, token));
    }
  }
  return by_expert;
}

}  // namespace

void multiply_by_experts(const Tensor& node, const ft_tt::Tensor& stack, Card& card, Meter& meter) {
  const ft_tt_tensor_info shape = or_throw(stack.info());
  std::map<uint32_t, Routed> by_expert = route(node);
  for (auto& [expert, routed] : by_expert) {
    const uint32_t rows = plan_rows(routed.targets.size());
    routed.x.resize(size_t{rows} * shape.rows);
    routed.y.resize(size_t{rows} * shape.columns);
    routed.plan = card.plan({uint64_t{shape.rows} << 32 | shape.columns, uint64_t{shape.format} << 32 | rows},
                            [&] { return ft_tt::Plan::matmul(stack, rows); });
  }
  meter.time([&] {
    ft_tt::Ticket last = 0;
    for (auto& each : by_expert) {
      Routed& routed = each.second;
      last = or_throw(card.evicting([&] {
        return routed.plan->launch(
            {ft_tt::in(routed.x), ft_tt::on_card(stack, each.first), ft_tt::out(routed.y)});
      }));
    }
    or_throw(card.device.wait(last));
  });
  for (const auto& [expert, routed] : by_expert) {
    for (size_t row = 0; row < routed.targets.size(); row++)
      write_floats({&routed.y[row * shape.columns], shape.columns}, node.type, routed.targets[row],
                   node.stride_bytes[0]);
  }
}

}  // namespace fttt::plugin
