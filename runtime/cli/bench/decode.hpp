// ft-bench decode: whole tokens of the real decoder, with random weights.
#pragma once

#include "runtime/cli/bench/model_options.hpp"

namespace fttt::bench {

struct DecodeSettings : ModelOptions {
  void declare(CLI::App& command);

  uint32_t context = 128, sequences = 1;
  bool logits = false;
};

Result<void> run_decode(const DecodeSettings& settings, bool json);

}  // namespace fttt::bench
