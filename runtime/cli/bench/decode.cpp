#include "runtime/cli/bench/decode.hpp"

#include <numeric>

#include "runtime/base/text.hpp"
#include "runtime/capi/trace_handle.hpp"
#include "runtime/cli/bench/random_model.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"

namespace fttt::bench {
namespace {

const std::map<std::string, tile::Format> weight_formats = {
    {"bf16", tile::Format::bf16}, {"bfp8_b", tile::Format::bfp8}, {"bfp4_b", tile::Format::bfp4}};

// One token for every sequence, each of which then has `length`.
class Stepper {
 public:
  Stepper(decoder::Decoder& decoder, bool logits)
      : decoder_{decoder},
        tokens_(decoder.info().sequences),
        sequences_(tokens_.size()),
        logits_(logits ? tokens_.size() * decoder.info().vocabulary : 0),
        ids_(tokens_.size()) {
    std::iota(sequences_.begin(), sequences_.end(), 0);
    for (const uint32_t sequence : sequences_)
      tokens_[sequence] = (sequence + 1) * 7919 % decoder.info().vocabulary;
  }

  Result<void> step(uint32_t length, ft_tt_trace** trace = nullptr) {
    for (const uint32_t sequence : sequences_) decoder_.assume_length(sequence, length - 1);
    const auto count = static_cast<uint32_t>(tokens_.size());
    return decoder_.feed({sizeof(ft_tt_batch), count, tokens_.data(), sequences_.data(), nullptr,
                          logits_.empty() ? ids_.data() : nullptr, logits_.empty() ? nullptr : logits_.data(),
                          count, trace});
  }

 private:
  decoder::Decoder& decoder_;
  std::vector<uint32_t> tokens_, sequences_;
  std::vector<float> logits_;
  std::vector<uint32_t> ids_;
};

// The fake's tokens all take the same time once the first has run. A card's is the median of several.
Result<cli::Timing> time_token(Rig& rig, Stepper& stepper, uint32_t context) {
  constexpr size_t samples_on_a_card = 15;
  constexpr double enough_seconds = 5;
  FT_TRY(stepper.step(1));
  std::vector<cli::Timing> samples;
  for (double spent = 0; samples.size() < samples_on_a_card && spent < enough_seconds;
       spent += samples.back().seconds) {
    samples.push_back(FT_TRY(cli::time_at_once(rig.device(), [&] { return stepper.step(context); })));
    if (rig.modelled()) break;
  }
  std::ranges::sort(samples, {}, &cli::Timing::seconds);
  return samples[samples.size() / 2];
}

Result<cli::Json> trace_token(Stepper& stepper, const DecodeSettings& settings, const std::string& title,
                              std::string& summary) {
  ft_tt_trace* made = nullptr;
  FT_TRY(stepper.step(settings.context, &made));
  const ft_tt::detail::Handle<ft_tt_trace, ft_tt_trace_close> trace{made};
  trace->recording.names.title = trace->timeline.names.title = title;
  FT_TRY(cli::save_trace(settings.trace_path, trace->recording, trace->timeline));
  summary = "\n" + trace::to_summary(trace->timeline);
  return cli::trace_summary_json(trace->timeline);
}

}  // namespace

void DecodeSettings::declare(CLI::App& command) {
  const auto add_count = [&](const std::string& name, auto& value, const std::string& meaning,
                             uint64_t most) {
    return command.add_option(name, value, meaning)
        ->type_name("N")
        ->transform(cli::decimal())
        ->check(CLI::Range(uint64_t{1}, most));
  };
  CLI::Option* named =
      command.add_option("--model", model, "Whose shapes to use")->check(CLI::IsMember(model_names()));
  command
      .add_option(
          "--shape", shape,
          "Or any other model's: HIDDEN,FEED_FORWARD,HEADS,KV_HEADS,HEAD_SIZE,VOCABULARY, followed by "
          ",biases for Qwen2's or ,head-norms for Qwen3's")
      ->type_name("SIZES")
      ->excludes(named);
  add_count("--layers", layers, "How many layers to run; by default all of --model's, or 2 with --shape",
            1024);
  command.add_option("--format", format, "Of the weights; bfp8_b by default")
      ->check(CLI::IsMember({"bf16", "bfp8_b", "bfp4_b"}));
  add_count("--context", context, "How many positions the token attends to; 128 by default", 1 << 21);
  add_count("--sequences", sequences, "How many sequences each get a token; 1 by default",
            decoder::Decoder::max_rows)
      ->type_name("S");
  command.add_flag("--logits", logits, "Return all logits to the host, and not just the likeliest id");
  command.add_option("--trace", trace_path, "Trace one more token into a .json, .svg, .csv or .npy file")
      ->type_name("FILE");
  cli::add_device_option(command, device);
}

Result<void> run_decode(const DecodeSettings& settings, bool json) {
  ModelShape shape =
      FT_TRY(settings.shape.empty() ? ModelShape::named(settings.model) : ModelShape::parse(settings.shape));
  shape.layers = settings.layers.value_or(shape.layers);
  if (!settings.trace_path.empty()) {
    FT_TRY(cli::check_trace_path(settings.trace_path));
    FT_TRY(
        cli::check_outputs(cli::files_of_trace(settings.trace_path), cli::state_files_of(settings.device)));
  }
  const tile::Format format = weight_formats.at(settings.format);
  const std::unique_ptr<Rig> rig = FT_TRY(Rig::open(settings.device));
  RandomModel model = FT_TRY(RandomModel::make(*rig, shape, format, settings.context, {settings.sequences}));
  Stepper stepper{model.decoder, settings.logits};
  const cli::Timing timing = FT_TRY(time_token(*rig, stepper, settings.context));

  const Topology& topology = rig->device().topology();
  const double seconds =
      timing.modelled_cycles ? *timing.modelled_cycles / (1e6 * topology.clock_mhz) : timing.seconds;
  const uint64_t cache_bytes =
      2 * sizeof(uint16_t) * shape.kv_heads * shape.head_size * settings.context * settings.sequences;
  const uint64_t bytes = shape.layers * (model.layer_bytes + cache_bytes) + model.head_bytes;
  const double rate = settings.sequences / seconds;
  const double limit = settings.sequences * rig->peak_bytes_per_second() / bytes;
  const bool fits = bytes <= rig->dram_bytes();
  const std::string name = settings.shape.empty() ? settings.model : settings.shape;
  const std::string title =
      fmt::format("{} in {}, {} layers, {} sequence{} at context {}", printable(name), format_label(format),
                  shape.layers, settings.sequences, settings.sequences == 1 ? "" : "s", settings.context);
  cli::Json report = {{"board", rig->board()},
                      {"basis", rig->basis()},
                      {"model", name},
                      {"weights", format_label(format)},
                      {"context", settings.context},
                      {"sequences", settings.sequences},
                      {"layers_run", shape.layers},
                      {"tokens_per_second", rate},
                      {"limit_tokens_per_second", limit},
                      {"token_seconds", seconds},
                      {"token_bytes", bytes},
                      {"fits_on_card", fits},
                      {"modelled_cycles", timing.modelled_cycles},
                      {"dram_read_bytes", timing.dram_read_bytes}};
  std::string summary;
  if (!settings.trace_path.empty())
    report["trace"] =
        FT_TRY(trace_token(stepper, settings, fmt::format("{} ({} time)", title, rig->basis()), summary));
  if (json) {
    cli::print(std::move(report));
    return {};
  }
  fmt::print("{}, on {}\n{:.1f} tokens/s ({}), {} for each step\n", title, rig->board(), rate, rig->basis(),
             format_seconds(seconds));
  fmt::print("that is {:.1f}% of the limit of {:.1f}, which reads {} at {} GB/s\n", 100 * rate / limit, limit,
             format_bytes(bytes), rig->peak_bytes_per_second() / 1e9);
  if (!fits)
    fmt::print("the real model would not fit this card; here the layers share their weights and cache\n");
  fmt::print("{}", summary);
  return {};
}

}  // namespace fttt::bench
