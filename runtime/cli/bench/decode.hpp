// ft-bench decode: whole tokens of the real decoder, with random weights.
#pragma once

#include <optional>
#include <string>

#include "runtime/base/result.hpp"

namespace CLI {
class App;
}

namespace fttt::bench {

struct DecodeSettings {
  void declare(CLI::App& command);

  std::string device, model, shape, format = "bfp8_b", trace_path;
  std::optional<uint32_t> layers;
  uint32_t context = 128, sequences = 1;
  bool logits = false;
};

Result<void> run_decode(const DecodeSettings& settings, bool json);

}  // namespace fttt::bench
