// A decoder of a given shape whose layers all share one layer's random weights and cache. It reads as many
// bytes as the real model would, in the memory of one layer.
#pragma once

#include "runtime/cli/bench/rig.hpp"
#include "runtime/decoder/decoder.hpp"

namespace fttt::bench {

struct ModelShape {
  // Wrong usage unless it is one of model_names().
  static Result<ModelShape> named(std::string_view name);
  // "HIDDEN,FEED_FORWARD,HEADS,KV_HEADS,HEAD_SIZE,VOCABULARY", and then perhaps ",biases" and ",head-norms".
  static Result<ModelShape> parse(const std::string& text);

  uint32_t layers = 0, hidden = 0, feed_forward = 0, heads = 0, kv_heads = 0, head_size = 0, vocabulary = 0;
  bool biases = false, head_norms = false;
};

std::vector<std::string> model_names();

struct RandomModel {
  static Result<RandomModel> make(Rig& rig, const ModelShape& shape, tile::Format format, uint32_t context,
                                  decoder::Decoder::Options options);

  decoder::Decoder decoder;
  uint64_t layer_bytes, head_bytes;  // Of weights.
};

}  // namespace fttt::bench
