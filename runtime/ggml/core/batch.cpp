#include "runtime/ggml/core/batch.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace fttt::plugin {
namespace {

bool overlap(std::span<const float> a, std::span<const float> b) {
  return std::less{}(a.data(), b.data() + b.size()) && std::less{}(b.data(), a.data() + a.size());
}

}  // namespace

Batch::~Batch() {
  for (size_t device = 0; device < last_tickets_.size(); ++device) {
    if (last_tickets_[device]) ft_tt_abort(cards_.device(device).get());
  }
}

ft_tt::Result<void> Batch::begin(const CardWeight& weight, const Rows& x, std::span<const float> y) {
  const std::span<const float> input{x.first, x.at(x.size() - 1) + weight.inputs};
  const auto conflicts = [&](std::span<const float> result) {
    return overlap(result, input) || overlap(result, y);
  };
  if (std::ranges::any_of(unfinished_results_, conflicts)) {
    if (auto finished = finish(); !finished) return finished;
  }
  unfinished_results_.push_back(y);
  return {};
}

ft_tt::Result<void> Batch::launch(const CardWeight& weight, uint32_t expert,
                                  const std::vector<const float*>& rows, float* y) {
  const auto plan = cards_.plan(weight, rows.size());
  if (!plan) return tl::make_unexpected(plan.error());

  const float* x = rows.front();
  const auto is_gap = [&](const float* row, const float* next) { return next != row + weight.inputs; };
  if (std::ranges::adjacent_find(rows, is_gap) != rows.end()) {
    gathered_.clear();  // A launch copies its input, so one buffer serves them all.
    for (const float* row : rows) gathered_.insert(gathered_.end(), row, row + weight.inputs);
    x = gathered_.data();
  }
  const auto ticket =
      (*plan)->launch({ft_tt::in({x, rows.size() * weight.inputs}), ft_tt::on_card(weight.tensor, expert),
                       ft_tt::out({y, rows.size() * weight.outputs})});
  if (!ticket) return tl::make_unexpected(ticket.error());
  last_tickets_[weight.device] = *ticket;
  return {};
}

ft_tt::Result<void> Batch::multiply(const CardWeight& weight, const Rows& x, float* y) {
  if (x.size() == 0) return {};
  if (auto begun = begin(weight, x, {y, x.size() * weight.outputs}); !begun) return begun;
  std::vector<const float*> rows(x.size());
  for (size_t row = 0; row < rows.size(); ++row) rows[row] = x.at(row);
  return launch(weight, 0, rows, y);
}

ft_tt::Result<void> Batch::multiply_experts(const CardWeight& weight, const Rows& x,
                                            const Strided<int32_t>& experts, float* y) {
  if (experts.size() == 0) return {};
  if (auto begun = begin(weight, x, {y, experts.size() * weight.outputs}); !begun) return begun;

  struct Routed {
    std::vector<const float*> inputs;
    std::vector<float*> outputs;
  };
  std::map<uint32_t, Routed> by_expert;
  const size_t slots = experts.counts[0];
  for (size_t index = 0; index < experts.size(); ++index) {
    const int32_t expert = *experts.at(index);
    if (expert < 0 || static_cast<uint32_t>(expert) >= weight.experts) {
      return tl::make_unexpected(ft_tt::Error{
          FT_TT_EINVAL,
          fmt::format("token {} is routed to expert {} of {}", index / slots, expert, weight.experts)});
    }
    Routed& routed = by_expert[expert];
    routed.inputs.push_back(x.at(index % slots % x.counts[0], index / slots));
    routed.outputs.push_back(y + index * weight.outputs);
  }
  for (auto& [expert, routed] : by_expert) {
    scatters_.push_back(
        {std::vector<float>(routed.outputs.size() * weight.outputs), std::move(routed.outputs)});
    if (auto launched = launch(weight, expert, routed.inputs, scatters_.back().values.data()); !launched)
      return launched;
  }
  return {};
}

ft_tt::Result<void> Batch::finish() {
  if (!unfinished_results_.empty()) ++waits_;
  for (size_t device = 0; device < last_tickets_.size(); ++device) {
    std::optional<ft_tt::Ticket>& ticket = last_tickets_[device];
    if (!ticket) continue;
    if (auto waited = cards_.device(device).wait(*ticket); !waited) return waited;
    ticket.reset();
  }
  for (const Scatter& scatter : scatters_) {
    const size_t outputs = scatter.values.size() / scatter.rows.size();
    for (size_t row = 0; row < scatter.rows.size(); ++row)
      std::copy_n(&scatter.values[row * outputs], outputs, scatter.rows[row]);
  }
  scatters_.clear();
  unfinished_results_.clear();
  return {};
}

}  // namespace fttt::plugin
