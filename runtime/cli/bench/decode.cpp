#include "runtime/cli/bench/decode.hpp"

#include <numeric>

#include "runtime/base/text.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"

namespace fttt::bench {
namespace {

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
// The first also fetches the executable. That adds under 0.3% to a long token, so the fake then runs only
// that one.
Result<cli::Timing> time_token(Rig& rig, Stepper& stepper, uint32_t context, uint64_t weight_bytes) {
  constexpr uint64_t long_token_bytes = uint64_t{3} << 30;
  constexpr size_t samples_on_a_card = 15;
  constexpr double enough_seconds = 5;
  if (!rig.modelled() || weight_bytes < long_token_bytes) FT_TRY(stepper.step(1));
  std::vector<cli::Timing> samples;
  for (double spent = 0; samples.size() < samples_on_a_card && spent < enough_seconds;
       spent += samples.back().seconds) {
    samples.push_back(FT_TRY(cli::time_at_once(rig.device(), [&] { return stepper.step(context); })));
    if (rig.modelled()) break;
  }
  std::ranges::sort(samples, {}, &cli::Timing::seconds);
  return samples[samples.size() / 2];
}

}  // namespace

void DecodeSettings::declare(CLI::App& command) {
  ModelOptions::declare(command, "How many layers to run; by default all of --model's, or 2 with --shape");
  add_count(command, "--context", context, "How many positions the token attends to; 128 by default", 1,
            1 << 21);
  add_count(command, "--sequences", sequences, "How many sequences each get a token; 1 by default", 1,
            decoder::Decoder::max_sequences)
      ->type_name("S");
  command.add_flag("--logits", logits, "Return all logits to the host, and not just the likeliest id");
}

Result<void> run_decode(const DecodeSettings& settings, bool json) {
  const ModelShape shape = FT_TRY(settings.resolve());
  const tile::Format format = settings.weight_format();
  const std::unique_ptr<Rig> rig = FT_TRY(Rig::open(settings.device));
  RandomModel model = FT_TRY(RandomModel::make(*rig, shape, format, settings.context, {settings.sequences}));
  Stepper stepper{model.decoder, settings.logits};
  const cli::Timing timing =
      FT_TRY(time_token(*rig, stepper, settings.context, shape.layers * model.layer_bytes));

  const Topology& topology = rig->device().topology();
  const double seconds =
      timing.modelled_cycles ? *timing.modelled_cycles / (1e6 * topology.clock_mhz) : timing.seconds;
  const uint64_t cache_bytes =
      2 * sizeof(uint16_t) * shape.kv_heads * shape.head_size * settings.context * settings.sequences;
  const uint64_t bytes = shape.layers * (model.layer_bytes + cache_bytes) + model.head_bytes;
  const double rate = settings.sequences / seconds;
  const double limit = settings.sequences * rig->peak_bytes_per_second() / bytes;
  const bool fits = bytes <= rig->dram_bytes();
  const std::string& name = settings.name();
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
  if (!settings.trace_path.empty()) {
    ft_tt_trace* trace = nullptr;
    FT_TRY(stepper.step(settings.context, &trace));
    summary = FT_TRY(settings.save_trace(trace, fmt::format("{} ({} time)", title, rig->basis()), report));
  }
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
