// Whole decoders as transformers saves them, and running the command on them.
#pragma once

#include <nlohmann/json.hpp>

#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {

struct Folder {
  // Two layers of width 96, with 2 query heads and 1 key head of 8 rows, an FFN of 40, and 2 experts of 32.
  static Folder decoder(const std::string& model_type);

  TestTensor& at(const std::string& name);
  Folder& drop(const std::string& name);
  // Replaces the experts with the two tensors of transformers 5.
  Folder& fuse_experts();
  // Writes config.json, unless `config` is null, and model.safetensors. Gives the folder's path.
  std::string save(const Workshop& workshop) const;

  nlohmann::json config;
  std::vector<TestTensor> tensors;
};

// With its two fastest axes exchanged.
TestTensor transposed(const TestTensor& tensor);

// Converts in this process, and gives the warnings and any refusal, one to a line.
std::string messages_of(const Workshop& workshop, const std::string& source, const Options& options = {});

}  // namespace fttt::convert
