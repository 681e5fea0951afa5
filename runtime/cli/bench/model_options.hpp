// The options with which ft-bench decode and ft-bench prompt choose a model, and the trace that both can
// save.
#pragma once

#include <optional>
#include <string>

#include "runtime/cli/bench/random_model.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::bench {

struct ModelOptions {
  void declare(CLI::App& command, const std::string& layers_meaning);

  // It also checks that the trace can be saved.
  Result<ModelShape> resolve() const;
  const std::string& name() const { return shape.empty() ? model : shape; }
  tile::Format weight_format() const;

  // Saves the trace, adds its summary to the report, and gives that as text.
  Result<std::string> save_trace(ft_tt_trace* made, const std::string& title, cli::Json& report) const;

  std::string device, model, shape, format = "bfp8_b", trace_path;
  std::optional<uint32_t> layers;
};

template <class Count>
CLI::Option* add_count(CLI::App& command, const std::string& name, Count& value, const std::string& meaning,
                       uint64_t least, uint64_t most) {
  return command.add_option(name, value, meaning)
      ->type_name("N")
      ->transform(cli::decimal())
      ->check(CLI::Range(least, most));
}

}  // namespace fttt::bench
