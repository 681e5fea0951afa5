#include "runtime/cli/matmul/settings.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/choices.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"

namespace fttt::cli {
namespace {

// In the order of its enum, after the default.
const std::vector<std::string> sharing_names = {"multicast", "read"};

library::GroupRequest parse_group(const std::string& text) {
  library::GroupRequest group;
  const char* const end = text.data() + text.size();
  const auto rows = std::from_chars(text.data(), end, group.rows);
  if (rows.ec == std::errc{} && rows.ptr != end && (*rows.ptr == 'x' || *rows.ptr == 'X')) {
    const auto columns = std::from_chars(rows.ptr + 1, end, group.columns);
    if (columns.ec == std::errc{} && columns.ptr == end && group.rows != 0 && group.columns != 0)
      return group;
  }
  throw CLI::ValidationError{quote(text) + " is not ROWSxCOLUMNS, such as 2x4"};
}

}  // namespace

void MatmulSettings::declare(CLI::App& command) {
  command.add_option("MODEL", model, "An artifact's path, or the name of a staged model")->required();
  command.add_option("TENSOR", tensor, "The weight's name; ft-load --list shows them")->required();
  CLI::Option* x =
      command
          .add_option(
              "-x,--input", x_path,
              "Activations, [M, K], [1, M, K] or [K], as float16, float32 or float64; it may be a pipe")
          ->type_name("X.npy");
  command.add_option("--rows", random_rows, "Use M rows of seeded random activations instead")
      ->type_name("M")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{1}, uint64_t{1 << 20}))
      ->excludes(x);
  command.add_option("-o,--output", y_path, "Where to write the result, as float32 [M, N]")
      ->type_name("Y.npy");
  add_device_option(command, device);
  command.add_option("--expert", expert, "Which matrix of an expert stack, from 0")
      ->type_name("E")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{0}, uint64_t{UINT32_MAX}));
  CLI::Option* bias =
      command.add_option("--bias", bias_path, "Add these N values to every row")->type_name("B.npy");
  command.add_option("--accumulate", addend_path, "Add these [M, N] values")
      ->type_name("C.npy")
      ->excludes(bias);
  command.add_flag("--relu", relu, "Make negative results zero");
  command.add_flag("--bf16-output", bf16_output, "Round results to bf16 on the card");
  CLI::Option* shape = command.add_option("--group")
                           ->description("Run on one group of this shape, not on the planner's choice")
                           ->type_name("ROWSxCOLUMNS")
                           ->each([this](const std::string& text) { group = parse_group(text); });
  command
      .add_option("--leader", leader, "The member that multicasts, row by row from 0; the last by default")
      ->type_name("INDEX")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{0}, uint64_t{max_group_members - 1}))
      ->needs(shape);
  command.add_option("--sharing", sharing, "How activations reach the members")
      ->check(CLI::IsMember(sharing_names));
  command
      .add_option("--fidelity", fidelity,
                  "Passes of the matrix unit; by default the fewest that are as accurate as hifi4")
      ->check(CLI::IsMember(fidelity_names));
  command.add_option("--repeat", repeat, "Launch N times")
      ->type_name("N")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{1}, uint64_t{UINT32_MAX}));
  command
      .add_option("--timeout", timeout_seconds,
                  "Give up on a launch, or on one transfer of a large one, after this long; 30 by default")
      ->type_name("SECONDS")
      ->check(finite_positive());
  command.add_option("--trace", trace_path, "Trace the last launch into a .json, .svg, .csv or .npy file")
      ->type_name("FILE");
  command.add_flag("--explain", explain, "Print the PTO program and the plan");
  command.add_flag("--check", check,
                   "Print the error against a double-precision product of the stored weight");
}

Result<void> MatmulSettings::validate() const {
  if (x_path.empty() && !random_rows)
    return fail(wrong_usage, "give activations with -x X.npy, or --rows M for random ones");
  if (!x_path.empty() && y_path.empty() && !explain && !check && trace_path.empty()) {
    return fail(wrong_usage, "say where the result goes with -o Y.npy");
  }
  if (!trace_path.empty()) FT_TRY(check_trace_path(trace_path));
  return check_outputs();
}

// The result may replace the addend, which is how one accumulates in place.
Result<void> MatmulSettings::check_outputs() const {
  std::vector<std::string> taken = state_files_of(device, {model, x_path, bias_path});
  FT_TRY(cli::check_outputs({y_path}, taken));
  taken.insert(taken.end(), {y_path, addend_path});
  return cli::check_outputs(files_of_trace(trace_path), taken);
}

exec::PlanOptions MatmulSettings::plan_options() const {
  exec::PlanOptions options{graph::Fidelity{choice_number(fidelity_names, fidelity)},
                            exec::Sharing{choice_number(sharing_names, sharing)}, group};
  if (group) options.group->leader = leader;
  return options;
}

}  // namespace fttt::cli
