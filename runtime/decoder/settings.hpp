// What a model's settings say about its arithmetic.
#pragma once

#include <fttt/graph.h>
#include <fttt/model.h>

#include <vector>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/result.hpp"

namespace fttt::decoder {

struct Settings {
  uint32_t layers = 0, hidden = 0, feed_forward = 0, vocabulary = 0;
  uint32_t heads = 0, kv_heads = 0, head_size = 0;
  uint32_t context = 0;                         // The caller's choice, which the model allows.
  bool qkv_biases = false, head_norms = false;  // Whether the family has them.
  float epsilon = 0, attention_scale = 0;
  ft_tt_pairing pairing = FT_TT_PAIRING_NEIGHBOURS;
  std::vector<double> frequencies{};  // Of each pair of a head, in radians for each position.
  bool has_frequency_factors = false;

  uint32_t padded_head_size() const { return round_up(head_size, 32); }
  // Divides each frequency by its factor. `source` names them for the message.
  Result<void> slow_down(const std::vector<double>& factors, std::string_view source);
};

std::vector<double> rotary_frequencies(double base, uint32_t head_size);

// Refuses, by name, every setting that the decoder would have to ignore. A context of 0 picks the default.
Result<Settings> read_settings(const ft_tt_model* model, uint32_t context);

}  // namespace fttt::decoder
