#include "runtime/cli/bench/model_options.hpp"

#include "runtime/capi/trace_handle.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"

namespace fttt::bench {

void ModelOptions::declare(CLI::App& command, const std::string& layers_meaning) {
  CLI::Option* named =
      command.add_option("--model", model, "Whose shapes to use")->check(CLI::IsMember(model_names()));
  command
      .add_option(
          "--shape", shape,
          "Or any other model's: HIDDEN,FEED_FORWARD,HEADS,KV_HEADS,HEAD_SIZE,VOCABULARY, followed by "
          ",biases for Qwen2's or ,head-norms for Qwen3's")
      ->type_name("SIZES")
      ->excludes(named);
  add_count(command, "--layers", layers, layers_meaning, 1, 1024);
  command.add_option("--format", format, "Of the weights; bfp8_b by default")
      ->check(CLI::IsMember({"bf16", "bfp8_b", "bfp4_b"}));
  command.add_option("--trace", trace_path, "Trace one more launch into a .json, .svg, .csv or .npy file")
      ->type_name("FILE");
  cli::add_device_option(command, device);
}

Result<ModelShape> ModelOptions::resolve() const {
  ModelShape chosen = FT_TRY(shape.empty() ? ModelShape::named(model) : ModelShape::parse(shape));
  chosen.layers = layers.value_or(chosen.layers);
  if (!trace_path.empty()) {
    FT_TRY(cli::check_trace_path(trace_path));
    FT_TRY(cli::check_outputs(cli::files_of_trace(trace_path), cli::state_files_of(device)));
  }
  return chosen;
}

tile::Format ModelOptions::weight_format() const {
  return format == "bf16" ? tile::Format::bf16 : format == "bfp4_b" ? tile::Format::bfp4 : tile::Format::bfp8;
}

Result<std::string> ModelOptions::save_trace(ft_tt_trace* made, const std::string& title,
                                             cli::Json& report) const {
  const ft_tt::detail::Handle<ft_tt_trace, ft_tt_trace_close> trace{made};
  trace->recording.names.title = trace->timeline.names.title = title;
  FT_TRY(cli::save_trace(trace_path, trace->recording, trace->timeline));
  report["trace"] = cli::trace_summary_json(trace->timeline);
  return "\n" + trace::to_summary(trace->timeline);
}

}  // namespace fttt::bench
