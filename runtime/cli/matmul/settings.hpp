// What ft-matmul was asked to do.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/exec/plan.hpp"

namespace CLI {
class App;
}

namespace fttt::cli {

struct MatmulSettings {
  std::string device, model, tensor;
  std::string x_path, y_path, bias_path, addend_path, trace_path;
  std::optional<uint32_t> random_rows;
  std::optional<uint32_t> expert;
  std::optional<library::GroupRequest> group;
  std::optional<uint32_t> leader;
  std::string fidelity, sharing;
  uint32_t repeat = 1;
  double timeout_seconds = 30;
  bool relu = false, bf16_output = false, explain = false, check = false;

  void declare(CLI::App& command);
  Result<void> validate() const;
  Result<void> check_outputs() const;
  exec::PlanOptions plan_options() const;
};

}  // namespace fttt::cli
