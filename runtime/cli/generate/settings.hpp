// ft-generate's command line.
#pragma once

#include <fttt/decoder.hpp>
#include <optional>

#include "runtime/base/result.hpp"

namespace CLI {
class App;
}

namespace fttt::cli {

struct GenerateSettings {
  void declare(CLI::App& command);
  // All that can be checked without the model.
  Result<void> validate() const;
  ft_tt::DecoderOptions decoder_options() const;
  uint64_t longest_prompt() const;

  std::string model, device, logits_path, trace_path, fidelity, prompt_fidelity;
  std::vector<std::vector<uint32_t>> prompts;
  uint32_t count = 16;
  std::optional<uint32_t> context;
};

}  // namespace fttt::cli
