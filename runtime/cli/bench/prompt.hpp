// ft-bench prompt: the real decoder reads a prompt, with random weights.
#pragma once

#include "runtime/cli/bench/model_options.hpp"

namespace fttt::bench {

struct PromptSettings : ModelOptions {
  void declare(CLI::App& command);

  uint32_t tokens = 512, cached = 0;
  std::string fidelity;
};

Result<void> run_prompt(const PromptSettings& settings, bool json);

}  // namespace fttt::bench
