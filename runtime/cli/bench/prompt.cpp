#include "runtime/cli/bench/prompt.hpp"

#include <bit>

#include "runtime/base/text.hpp"
#include "runtime/cli/common/choices.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"
#include "runtime/library/steps.hpp"

namespace fttt::bench {
namespace {

// From the first access to the card to the likeliest next id in host memory.
Result<double> time_prompt(Rig& rig, const PromptSettings& settings, const ModelShape& shape,
                           ft_tt_trace** trace) {
  const auto fidelity =
      static_cast<ft_tt_fidelity>(cli::choice_number(cli::fidelity_names, settings.fidelity));
  RandomModel model =
      FT_TRY(RandomModel::make(rig, shape, settings.weight_format(), settings.cached + settings.tokens,
                               {.fidelity = fidelity, .prompt_fidelity = fidelity}));
  std::vector<uint32_t> tokens(settings.tokens);
  for (uint64_t index = 0; index < tokens.size(); index++)
    tokens[index] = (index + 1) * 7919 % shape.vocabulary;
  uint32_t next = 0;
  ft_tt_batch batch{sizeof batch, settings.tokens, tokens.data(), nullptr, nullptr, &next, nullptr, 1,
                    nullptr};
  const auto read = [&] {
    model.decoder.assume_length(0, settings.cached);
    return model.decoder.feed(batch);
  };
  // Compiling takes none of the fake's time, but booting the cores and uploading the plan would.
  FT_TRY(model.decoder.prepare_prompt(settings.tokens));
  if (!rig.modelled()) FT_TRY(read());
  const cli::Timing timing = FT_TRY(cli::time_at_once(rig.device(), read));
  batch.trace = trace;
  if (trace != nullptr) FT_TRY(read());
  return timing.modelled_cycles ? *timing.modelled_cycles / (1e6 * rig.device().topology().clock_mhz)
                                : timing.seconds;
}

// The layers' matmuls alone, at the peak of every core's matrix unit.
double limit_of(Rig& rig, const PromptSettings& settings, const ModelShape& shape) {
  constexpr double products_per_cycle = 8 * 16 * 16;
  const auto fidelity = graph::Fidelity{cli::choice_number(cli::fidelity_names, settings.fidelity)};
  const int phases = std::popcount(library::phases_of(fidelity, settings.weight_format()));
  const double columns = 2.0 * (shape.heads + shape.kv_heads) * shape.head_size + 3.0 * shape.feed_forward;
  double rate = 0;
  for (Device* card : cards::cards_of(rig.device()))
    rate += card->workers().size() * products_per_cycle * 1e6 * card->topology().clock_mhz;
  return rate / phases / (columns * shape.hidden * shape.layers);
}

}  // namespace

void PromptSettings::declare(CLI::App& command) {
  ModelOptions::declare(
      command,
      "How many layers to run. By default a card runs all of --model's, and the fake extrapolates from "
      "1 and 3; with --shape it is 2");
  add_count(command, "--tokens", tokens, "The prompt's length; 512 by default", 2, 1 << 20);
  add_count(command, "--cached", cached, "How many tokens come before it; none by default", 0, 1 << 20);
  command.add_option("--fidelity", fidelity, "Of the matmuls; the accurate one by default")
      ->check(CLI::IsMember(cli::fidelity_names));
}

Result<void> run_prompt(const PromptSettings& settings, bool json) {
  const ModelShape shape = FT_TRY(settings.resolve());
  const std::unique_ptr<Rig> rig = FT_TRY(Rig::open(settings.device));
  const bool extrapolates = rig->modelled() && !settings.layers && settings.shape.empty();
  ModelShape run = shape;
  double shorter_seconds = 0;
  if (extrapolates) {
    run.layers = 1;
    shorter_seconds = FT_TRY(time_prompt(*rig, settings, run, nullptr));
    run.layers += 2;
  }
  ft_tt_trace* trace = nullptr;
  double seconds = FT_TRY(time_prompt(*rig, settings, run, settings.trace_path.empty() ? nullptr : &trace));
  if (extrapolates) seconds += (shape.layers - run.layers) * (seconds - shorter_seconds) / 2;

  const double rate = settings.tokens / seconds, limit = limit_of(*rig, settings, shape);
  const std::string fidelity = settings.fidelity.empty() ? "default" : settings.fidelity;
  const std::string_view format = format_label(settings.weight_format());
  const std::string title = fmt::format("{} in {} at the {} fidelity, {} layers, a prompt of {} after {}",
                                        printable(settings.name()), format, fidelity, shape.layers,
                                        settings.tokens, settings.cached);
  const std::string board = rig->board();
  cli::Json report = {{"board", board},
                      {"basis", rig->basis()},
                      {"model", settings.name()},
                      {"weights", format},
                      {"fidelity", fidelity},
                      {"tokens", settings.tokens},
                      {"cached", settings.cached},
                      {"layers", shape.layers},
                      {"layers_run", run.layers},
                      {"tokens_per_second", rate},
                      {"limit_tokens_per_second", limit},
                      {"prompt_seconds", seconds}};
  std::string summary;
  if (trace != nullptr) {
    summary = FT_TRY(settings.save_trace(
        trace, fmt::format("{}, of which {} layers ran ({} time)", title, run.layers, rig->basis()), report));
  }
  if (json) {
    cli::print(std::move(report));
    return {};
  }
  fmt::print("{}, on {}\n{:.0f} tokens/s ({}{}), {} in all\n", title, board, rate, rig->basis(),
             extrapolates ? ", and extrapolated from 1 and 3 layers" : "", format_seconds(seconds));
  fmt::print(
      "that is {:.1f}% of the limit of {:.0f}, at which the layers' matmuls would keep every matrix unit "
      "busy\n{}",
      100 * rate / limit, limit, summary);
  return {};
}

}  // namespace fttt::bench
