// MUL_MAT_ID: each token's rows times the experts that it was routed to.
#pragma once

#include "integrations/ggml/core/meter.hpp"

namespace fttt::plugin {

// Each expert that is used has one launch for all its rows, and they are awaited together.
void multiply_by_experts(const Tensor& node, const ft_tt::Tensor& stack, Card& card, Meter& meter);

}  // namespace fttt::plugin
