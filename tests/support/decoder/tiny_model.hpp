// Language models of a few thousand seeded random weights, saved as users get them.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "loader/convert/plan.hpp"

namespace fttt::test {

struct TinyShape {
  std::string name, family = "llama";
  uint32_t hidden = 64, feed_forward = 96, heads = 2, kv_heads = 1, head_size = 32, vocabulary = 100,
           layers = 2;
  bool tied = false;
  bool all_biases = false;  // On every projection of a layer.
  enum class Scaling : uint8_t { none, linear, llama3 } scaling = Scaling::none;
  uint32_t tokens = 40;  // How long a sequence the tests give it.
};

// All four families, and every feature and awkward size that the decoder takes.
const std::vector<TinyShape>& tiny_shapes();
const TinyShape& tiny_shape(std::string_view name);

struct TinyModel {
  static constexpr double epsilon = 1e-3, rotary_base = 500, scaling_factor = 8;
  static constexpr double llama3_context = 48, llama3_low = 1, llama3_high = 4;

  // Row-major, as a checkpoint has it. A vector has no rows.
  struct Matrix {
    uint32_t rows = 0, columns = 0;
    std::vector<float> values{};
  };

  explicit TinyModel(TinyShape shape);

  // What Llama 3's scaling divides each pair's frequency by.
  std::vector<double> llama3_factors() const;
  // Both give the path. The folder must exist.
  Result<std::string> save_folder(const std::string& folder) const;
  Result<std::string> save_gguf(const std::string& path) const;

  TinyShape shape;
  // By GGUF name, but with rows in transformers' order. BF16 holds every value exactly.
  std::map<std::string, Matrix> tensors;
  std::map<std::string, std::string> config;  // Each value as JSON.
  std::map<std::string, float> gguf_numbers;  // More keys, without the architecture's name.
};

std::vector<uint32_t> random_tokens(uint32_t count, uint32_t vocabulary, uint32_t seed = 1);

// What ft-convert does. It gives the artifact's path.
Result<std::string> convert_model(const std::string& source, const std::string& artifact,
                                  const convert::Options& options);

}  // namespace fttt::test
