// A model's tensors, by what they do.
#pragma once

#include <fttt/device.hpp>
#include <functional>

#include "runtime/decoder/settings.hpp"

namespace fttt::decoder {

// A tensor that the model lacks has a null handle.
struct Projection {
  ft_tt::Tensor weight{nullptr}, bias{nullptr};
};

struct Layer {
  ft_tt::Tensor attention_norm{nullptr}, query_norm{nullptr}, key_norm{nullptr}, feed_forward_norm{nullptr};
  Projection query, key, value, output, gate, up, down;
};

// Where tensors come from, under their GGUF names.
struct TensorSource {
  // With no inputs it is a row of `outputs` FP32 values, and otherwise a weight.
  struct Wanted {
    uint32_t inputs, outputs;
  };

  std::function<bool(const std::string& name)> has;
  std::function<Result<ft_tt::Tensor>(const std::string& name, Wanted wanted)> open;
};

struct Network {
  // Refuses, by name, a tensor that is missing, has the wrong shape, or would go unused.
  static Result<Network> of(const ft_tt_model* model, uint32_t context);
  static Result<Network> gather(Settings settings, const TensorSource& source);

  Settings settings;
  ft_tt::Tensor embedding{nullptr}, final_norm{nullptr};
  std::vector<Layer> layers{};
  Projection head{};
};

}  // namespace fttt::decoder
