#include "runtime/cli/matmul/settings.hpp"

#include <algorithm>
#include <charconv>

#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"

namespace fttt::cli {
namespace {

// In the order of their enums, after the default.
const std::vector<std::string> fidelity_names = {"lofi", "hifi2", "hifi3", "hifi4"};
const std::vector<std::string> sharing_names = {"multicast", "read"};

uint32_t choice_number(const std::vector<std::string>& names, const std::string& name) {
  return name.empty() ? 0 : 1 + (std::ranges::find(names, name) - names.begin());
}

Result<ops::GroupRequest> parse_group(const std::string& text) {
  ops::GroupRequest group;
  const char* const end = text.data() + text.size();
  const auto rows = std::from_chars(text.data(), end, group.rows);
  if (rows.ec == std::errc{} && rows.ptr != end && (*rows.ptr == 'x' || *rows.ptr == 'X')) {
    const auto columns = std::from_chars(rows.ptr + 1, end, group.columns);
    if (columns.ec == std::errc{} && columns.ptr == end && group.rows != 0 && group.columns != 0)
      return group;
  }
  return fail(wrong_usage, "{} is not ROWSxCOLUMNS, such as 2x4", quote(text));
}

}  // namespace

void MatmulSettings::declare(Command& command) {
  command.positional("MODEL", model, "An artifact's path, or the name of a staged model").required();
  command.positional("TENSOR", tensor, "The weight's name; ft-load --list shows them").required();
  const Option x = command.option(
      "-x,--input", "X.npy", x_path,
      "Activations, [M, K], [1, M, K] or [K], as float16, float32 or float64; it may be a pipe");
  command.number("--rows", "M", random_rows, {1, 1 << 20}, "Use M rows of seeded random activations instead")
      .excludes(x);
  command.option("-o,--output", "Y.npy", y_path, "Where to write the result, as float32 [M, N]");
  command.device(device);
  command.number("--expert", "E", expert, {0, UINT32_MAX}, "Which matrix of an expert stack, from 0");
  const Option bias = command.option("--bias", "B.npy", bias_path, "Add these N values to every row");
  command.option("--accumulate", "C.npy", addend_path, "Add these [M, N] values").excludes(bias);
  command.flag("--relu", relu, "Make negative results zero");
  command.flag("--bf16-output", bf16_output, "Round results to bf16 on the card");
  const Option shape =
      command.parsed("--group", "ROWSxCOLUMNS", "Run on one group of this shape, not on the planner's choice",
                     [this](const std::string& text) -> Result<void> {
                       group = FT_TRY(parse_group(text));
                       return {};
                     });
  command
      .number("--leader", "INDEX", leader, {0, max_group_members - 1},
              "The member that multicasts, row by row from 0; the last by default")
      .needs(shape);
  command.choice("--sharing", sharing, sharing_names, "How activations reach the members");
  command.choice("--fidelity", fidelity, fidelity_names,
                 "Passes of the matrix unit; by default the fewest that are as accurate as hifi4");
  command.number("--repeat", "N", repeat, {1, UINT32_MAX}, "Launch N times");
  command.positive("--timeout", "SECONDS", timeout_seconds,
                   "Give up on a launch, or on one transfer of a large one, after this long; 30 by default");
  command.option("--trace", "FILE", trace_path,
                 "Trace the last launch into a .json, .svg, .csv or .npy file");
  command.flag("--explain", explain, "Print the PTO program and the plan");
  command.flag("--check", check, "Print the error against a double-precision product of the stored weight");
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
  std::vector<std::string> taken = {model, x_path, bias_path, state_file_of(device)};
  FT_TRY(cli::check_outputs({y_path}, taken));
  taken.insert(taken.end(), {y_path, addend_path});
  return cli::check_outputs(files_of_trace(trace_path), taken);
}

ops::PlanOptions MatmulSettings::plan_options() const {
  ops::PlanOptions options{ops::Fidelity{choice_number(fidelity_names, fidelity)},
                           ops::Sharing{choice_number(sharing_names, sharing)}, group};
  if (group) options.group->leader = leader;
  return options;
}

}  // namespace fttt::cli
