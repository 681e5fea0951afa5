// What ft-load prints: a table for people, or one JSON object.
#pragma once

#include "loader/artifact/artifact.hpp"
#include "loader/cli/load/observed.hpp"
#include "loader/stage/load.hpp"

namespace fttt::cli {

struct StagingSummary {
  stage::Loaded loaded;
  double seconds = 0;
  bool verified = false;
};

void print_artifact(const fttw::Artifact& artifact, bool json);
void print_staging(const stage::Stores& stores, const std::string& device, const StagingSummary& summary,
                   bool json);
Result<void> print_status(Observed& observed, const std::string& device, bool json);

// `done` is "unloaded" or "verified".
void print_models_done(const stage::Stores& stores, const std::string& done,
                       const std::vector<std::string>& names, bool json);

}  // namespace fttt::cli
