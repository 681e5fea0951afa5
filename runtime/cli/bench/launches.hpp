// The benchmarks that launch matmuls. They run on any device: the fake's figures are modelled, and a card's
// are measured on the host's clock.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace CLI {
class App;
}

namespace fttt::bench {

struct PrefillSettings {
  void declare(CLI::App& command);

  std::string device, format = "bfp8_b", fidelity;
  std::vector<std::string> shapes;  // The usual table, if there are none.
  bool from_host = false;
};

// Decoding at several shapes, then the cost of queued launches and of tracing.
Result<void> run_matmuls(const std::string& spec, bool json);
Result<void> run_prefill(const PrefillSettings& settings, bool json);
// The weight matmuls of one token of Llama 3 8B.
Result<void> run_token(const std::string& spec, bool json);
// The host's time for the same launches on the fake and, if given, on ttsim; and the cost of opening the
// fake.
Result<void> run_simulators(const std::string& ttsim_path, bool json);

}  // namespace fttt::bench
