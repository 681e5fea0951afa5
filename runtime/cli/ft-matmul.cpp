#include <unistd.h>

#include "loader/npy/npy.hpp"
#include "runtime/backend/fake.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/cards/plan.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/trace_file.hpp"
#include "runtime/cli/matmul/operands.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"

namespace fttt::cli {
namespace {

struct Outcome {
  std::vector<float> y;
  std::array<uint64_t, 2> shape{};
  Timing first_launch;
  std::optional<trace::Recording> recording;
  std::optional<trace::Timeline> timeline;
  std::optional<double> error;
  std::string report;
};

Result<Outcome> multiply(cards::Plan& plan, const MatmulSettings& settings, const MatmulInputs& inputs) {
  Outcome outcome;
  outcome.shape = {inputs.matmul.m, inputs.weight.shape.columns};
  outcome.y.resize(size_t{inputs.matmul.m} * inputs.weight.shape.columns);
  std::vector operands = {exec::Operand::in(inputs.x), exec::Operand::on_card(inputs.weight, inputs.expert),
                          exec::Operand::out(outcome.y)};
  if (!inputs.addend.empty()) operands.push_back(exec::Operand::in(inputs.addend));
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(
      std::chrono::duration<double>{std::min(settings.timeout_seconds, 1e6)});

  Device& device = plan.device();
  cards::set_command_timeout(device, timeout);
  for (uint32_t count = 0; count < settings.repeat; count++) {
    const auto launch = [&]() -> Result<void> {
      if (count + 1 == settings.repeat && !settings.trace_path.empty()) {
        outcome.recording = FT_TRY(plan.run_traced(operands));
        return {};
      }
      Result<void> waited = cards::wait(device, FT_TRY(plan.launch(operands)), timeout);
      if (!waited) static_cast<void>(cards::abort(device));
      return waited;
    };
    FT_TRY(check_interrupt());
    if (count == 0) {
      outcome.first_launch = FT_TRY(time_launches(device, launch));
    } else {
      FT_TRY(launch());
    }
  }
  cards::set_command_timeout(device, default_timeout);
  if (outcome.recording) {
    outcome.recording->names.title =
        fmt::format("{}, M = {}, on {}{}", settings.tensor, inputs.matmul.m, settings.device,
                    fake_behind(device.card().slot()) != nullptr ? " (modelled time)" : "");
    outcome.timeline = FT_TRY(trace::decode(*outcome.recording));
  }
  if (settings.check) outcome.error = FT_TRY(relative_rms_error(device, settings, inputs, outcome.y));
  return outcome;
}

// The result is renamed into place last, so a trace that cannot be written leaves no result behind.
Result<void> save(const MatmulSettings& settings, const Outcome& outcome) {
  FT_TRY(check_interrupt());
  std::optional<OutputFile> result;
  if (!settings.y_path.empty()) {
    const std::string header = npy::header_for("<f4", outcome.shape);
    result.emplace(FT_TRY(OutputFile::create(settings.y_path)));
    FT_TRY(result->write(header));
    FT_TRY(result->write(std::as_bytes(std::span{outcome.y})));
  }
  if (outcome.recording) FT_TRY(save_trace(settings.trace_path, *outcome.recording, *outcome.timeline));
  if (result) FT_TRY(result->commit());
  return {};
}

Json json_of(NocCoord core) { return {core.x, core.y}; }

Json json_of(const Rect& box) { return {{"low", json_of(box.low)}, {"high", json_of(box.high)}}; }

std::string json_report(const cards::Plan& plan, const MatmulSettings& settings, const MatmulInputs& inputs,
                        const Outcome& outcome) {
  const compiler::Executable& executable = *plan.executables().front();
  Json groups = Json::array();
  for (const library::Group& group : executable.placement().groups) {
    if (!executable.multicasts()) break;
    Json rectangles = Json::array();
    for (const Rect& piece : group.pieces) rectangles.push_back(json_of(piece));
    groups.push_back(json_of(group.box));
    groups.back().update({{"leader", json_of(group.leader)}, {"rectangles", rectangles}});
  }
  Json json = {{"tensor", settings.tensor},
               {"device", settings.device},
               {"m", inputs.matmul.m},
               {"k", inputs.weight.shape.rows},
               {"n", inputs.weight.shape.columns},
               {"cores", plan.computing_cores()},
               {"boots", cards::boots(plan.device())},
               {"launches", cards::launches(plan.device())},
               {"max_destinations", executable.max_destinations()},
               {"multicast_groups", groups},
               {"seconds", outcome.first_launch.seconds},
               {"modelled_cycles", outcome.first_launch.modelled_cycles},
               {"dram_read_bytes", outcome.first_launch.dram_read_bytes}};
  if (outcome.error) json["relative_rms_error"] = *outcome.error;
  if (settings.explain) json["explanation"] = plan.explain();
  if (outcome.timeline) json["trace"] = trace_summary_json(*outcome.timeline);
  return json_line(std::move(json));
}

std::string text_report(const cards::Plan& plan, const MatmulSettings& settings, const MatmulInputs& inputs,
                        const Outcome& outcome) {
  const compiler::Executable& executable = *plan.executables().front();
  const uint32_t cores = plan.computing_cores();
  std::string text =
      fmt::format("{}: {} x {} activations times {}, on {} core{} of {}\n", printable(settings.tensor),
                  inputs.matmul.m, inputs.weight.shape.rows, describe(inputs.weight.shape), cores,
                  cores == 1 ? "" : "s", printable(settings.device));
  if (settings.explain) {
    text += fmt::format("\n{}\n", plan.explain());
  } else if (executable.multicasts()) {
    for (const library::Group& group : executable.placement().groups)
      text += fmt::format("{}\n", describe(group));
  }
  const Timing& timing = outcome.first_launch;
  text += fmt::format("one launch took {} on the host's clock\n", format_seconds(timing.seconds));
  if (timing.modelled_cycles) {
    const double seconds = *timing.modelled_cycles / (1e6 * plan.device().topology().clock_mhz);
    text += fmt::format("modelled on a card: {} cycles, {}, reading DRAM at {:.1f} GB/s\n",
                        *timing.modelled_cycles, format_seconds(seconds),
                        *timing.dram_read_bytes / seconds / 1e9);
  }
  if (outcome.error)
    text +=
        fmt::format("relative RMS error against a double-precision host product: {:.2e}\n", *outcome.error);
  if (outcome.timeline) text += fmt::format("\n{}", trace::to_summary(*outcome.timeline));
  return text;
}

Result<Outcome> work_on_card(const MatmulSettings& settings, MatmulArrays arrays, bool json) {
  const std::shared_ptr<Device> device = FT_TRY(cards::open(settings.device));
  const InterruptScope while_open{[](void* user) { static_cast<Device*>(user)->interrupt(); }, device.get()};
  const MatmulInputs inputs = FT_TRY(gather_inputs(*device, settings, std::move(arrays)));
  const exec::PlanOptions options = settings.plan_options();
  const auto plan =
      FT_TRY(cards::Plan::of(device, graph_of(inputs.matmul, options.fidelity), options.placement()));
  Outcome outcome = FT_TRY(multiply(*plan, settings, inputs));
  outcome.report = (json ? json_report : text_report)(*plan, settings, inputs, outcome);
  return outcome;
}

// The card is owned neither while arrays are read nor while they are written. So a stalled pipe keeps nobody
// from it, and the commands at both ends of a pipe can use the same card.
Result<void> run(const MatmulSettings& settings, bool json) {
  FT_TRY(settings.validate());
  if (access(settings.model.c_str(), F_OK) != 0) {
    const Result<void> staged = require_state_file(settings.device);
    if (!staged) return in_context(quote(settings.model) + " is not a file", staged.error());
  }
  MatmulArrays arrays = FT_TRY(read_arrays(settings));
  const InterruptScope interrupts;
  const Outcome outcome = FT_TRY(work_on_card(settings, std::move(arrays), json));
  FT_TRY(save(settings, outcome));
  if (same_file(settings.y_path, "/dev/stdout")) return {};  // A report would spoil the array.
  fmt::print("{}", outcome.report);
  return {};
}

}  // namespace
}  // namespace fttt::cli

int main(int argc, char** argv) {
  fttt::cli::Command command{
      "ft-matmul",
      "Multiply activations by one weight of a model, on the card.\n\n"
      "It computes y = x W. Activations round to bf16, ties to even, and sums are kept in fp32. "
      "One fidelity gives the same bits on every device and group. Given an artifact's path, it "
      "uploads only that weight, and stages nothing."};
  command.example("ft-matmul model.fttw blk.0.attn_q.weight -x x.npy -o y.npy",
                  "Multiply by a weight of an artifact.");
  command.example("ft-matmul model blk.0.attn_q.weight --rows 4 --group 2x4 --check",
                  "Try a staged model on eight cores, and compare with the host.");
  fttt::cli::MatmulSettings settings;
  settings.declare(command);
  return command.run(argc, argv, [&] { return fttt::cli::run(settings, command.json()); });
}
