// An artifact's tensors onto the card. docs/staging.md says what each becomes.
#pragma once

#include <optional>
#include <string>

#include "loader/stage/progress.hpp"
#include "loader/stage/read_ahead.hpp"
#include "loader/stage/stores.hpp"

namespace fttt::stage {

struct LoadOptions {
  std::optional<std::string> name;         // The file's stem by default.
  std::optional<std::string> only_tensor;  // Leaves the others out.
  bool transient = false;                  // Stays out of the directory, and lasts while a tensor is held.
  bool skip_embeddings = false;
  bool broadcast_norms = false;
  ReadAhead::Options reading;
  ProgressCallback progress;
  // Sees the model whole in DRAM, while the directory is still as it was. An error ends the load.
  std::function<Result<void>(const Staged&)> before_commit = {};
};

struct Loaded : Staged {
  uint32_t uploaded_tensors = 0;  // The rest were on the cards already.
  uint64_t uploaded_bytes = 0;
  bool used_io_uring = false;
};

// All or nothing: after a failure the directory is as it was. What does not fit is refused before any write.
Result<Loaded> load_artifact(const Stores& stores, const std::string& path, const LoadOptions& options = {});

// One tensor, transiently.
Result<Tensor> load_tensor(const Stores& stores, const std::string& path, const std::string& name);

// "models/llama.fttw" gives "llama".
std::string default_model_name(std::string_view path);

}  // namespace fttt::stage
