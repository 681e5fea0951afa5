// What the parts of libggml-fttt share. Only this directory sees ggml's headers, which the user supplies.
#pragma once

#include <ggml-backend-impl.h>

#include "runtime/ggml/core/cards.hpp"

namespace fttt::plugin {

inline constexpr const char* backend_name = "FTTT";

// Through the host program's log.
void log(ggml_log_level level, const std::string& message);

// Its buffers are host memory. A weight that is set in one also goes to a card.
ggml_backend_buffer_type_t buffer_type();

// Whether a tensor of this type and shape can be the weight of a matmul on a card.
bool is_weight_matrix(const ggml_tensor& tensor);

struct PlacedWeight {
  Cards& cards;
  CardWeight weight;
};

// Null unless the tensor is on a card.
const PlacedWeight* placed_weight(const ggml_tensor& tensor);

bool can_compute(const ggml_tensor& node);
ggml_status compute(ggml_cgraph* graph);

}  // namespace fttt::plugin
