#include <fmt/format.h>
#include <unistd.h>

#include <fttt/trace.hpp>
#include <numeric>

#include "loader/npy/npy.hpp"
#include "runtime/backend/fake.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/trace_handle.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/progress.hpp"
#include "runtime/cli/common/trace_file.hpp"
#include "runtime/cli/generate/settings.hpp"
#include "runtime/cli/matmul/operands.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"
#include "runtime/decoder/status.hpp"

namespace fttt::cli {
namespace {

using decoder::own;

struct Step {
  uint64_t launches;
  Timing timing;
};

struct Generated {
  std::vector<std::vector<uint32_t>> sequences;
  std::vector<Step> steps{};  // The first reads the prompts.
  size_t prompt_tokens = 0;
  double clock_mhz = 0;
  ft_tt::Trace trace{nullptr};
};

Result<ft_tt::Model> open_model(const ft_tt::Device& device, const std::string& name) {
  if (!names_a_file(*device.get()->device, name)) return own(ft_tt::Model::attach(device, name));
  Progress bar{"loading"};
  ft_tt_load_options options{};
  options.flags = FT_TT_LOAD_TRANSIENT;
  options.user = &bar;
  options.progress = [](void* user, uint32_t /*phase*/, uint64_t done, uint64_t total) {
    static_cast<Progress*>(user)->update(done, total);
    return interrupted() ? 1 : 0;
  };
  return own(ft_tt::Model::load(device, name, options));
}

// Each step gives one row for each sequence, and the file has each sequence's rows together.
class LogitsFile {
 public:
  LogitsFile(const OutputFile& file, const std::array<uint64_t, 3>& shape)
      : file_{file}, shape_{shape}, header_{npy::header_for("<f4", shape)} {}

  Result<void> write(uint32_t step, std::span<const float> logits) const {
    if (step == 0) FT_TRY(file_.write_at(0, std::as_bytes(std::span{header_})));
    const auto [sequences, steps, vocabulary] = shape_;
    for (uint64_t sequence = 0; sequence < sequences; sequence++) {
      const auto row = std::as_bytes(logits.subspan(sequence * vocabulary, vocabulary));
      FT_TRY(file_.write_at(header_.size() + (sequence * steps + step) * row.size(), row));
    }
    return {};
  }

 private:
  const OutputFile& file_;
  std::array<uint64_t, 3> shape_;
  std::string header_;
};

Result<Generated> generate(const GenerateSettings& settings, const std::optional<OutputFile>& logits_file) {
  const ft_tt::Device handle = FT_TRY(own(ft_tt::Device::open(settings.device.c_str())));
  Device& device = *handle.get()->device;
  const InterruptScope while_open{[](void* user) { static_cast<Device*>(user)->interrupt(); }, &device};
  const ft_tt::Model model = FT_TRY(open_model(handle, settings.model));
  const ft_tt::Decoder decoder = FT_TRY(own(ft_tt::Decoder::open(model, settings.decoder_options())));
  const size_t count = settings.prompts.size();
  const size_t vocabulary = FT_TRY(own(decoder.info())).vocabulary;

  std::vector<uint32_t> tokens, sequences, ids(count);
  for (uint32_t sequence = 0; sequence < count; sequence++) {
    tokens.insert(tokens.end(), settings.prompts[sequence].begin(), settings.prompts[sequence].end());
    sequences.resize(tokens.size(), sequence);
  }
  std::vector<float> logits(logits_file ? count * vocabulary : 0);
  Generated generated{.sequences = std::vector<std::vector<uint32_t>>(count),
                      .prompt_tokens = tokens.size(),
                      .clock_mhz = static_cast<double>(device.topology().clock_mhz)};
  Progress bar{"generating", Progress::Counts::items};
  for (uint32_t step = 0; step < settings.count; step++) {
    FT_TRY(check_interrupt());
    bar.update(step, settings.count);
    ft_tt_trace* trace = nullptr;
    const bool traced = !settings.trace_path.empty() && step + 1 == settings.count;
    const ft_tt::Batch batch{tokens, sequences, {}, ids, logits, traced ? &trace : nullptr};
    const uint64_t launches = cards::launches(device);
    const Timing timing = FT_TRY(time_at_once(device, [&] { return own(decoder.feed(batch)); }));
    generated.trace = ft_tt::Trace{trace};
    generated.steps.push_back({cards::launches(device) - launches, timing});
    if (logits_file)
      FT_TRY(LogitsFile{*logits_file, {count, settings.count, vocabulary}}.write(step, logits));
    for (uint32_t sequence = 0; sequence < count; sequence++)
      generated.sequences[sequence].push_back(ids[sequence]);
    tokens = ids;
    sequences.resize(count);
    std::iota(sequences.begin(), sequences.end(), 0);
  }
  if (ft_tt_trace* trace = generated.trace.get(); trace != nullptr) {
    trace->recording.names.title = trace->timeline.names.title =
        fmt::format("A token of {}, on {}{}", settings.model, settings.device,
                    fake_behind(device.card().slot()) != nullptr ? " (modelled time)" : "");
  }
  return generated;
}

std::string json_report(const Generated& generated) {
  const auto json_of = [](const Step& step) {
    return Json{{"launches", step.launches},
                {"seconds", step.timing.seconds},
                {"modelled_cycles", step.timing.modelled_cycles}};
  };
  Json json = {{"sequences", Json::array()},
               {"prompt", {{"tokens", generated.prompt_tokens}}},
               {"steps", Json::array()}};
  for (const std::vector<uint32_t>& tokens : generated.sequences)
    json["sequences"].push_back({{"tokens", tokens}});
  json["prompt"].update(json_of(generated.steps.front()));
  for (const Step& step : std::span{generated.steps}.subspan(1)) {
    json["steps"].push_back(json_of(step));
    json["steps"].back()["dram_read_bytes"] = step.timing.dram_read_bytes;
  }
  if (generated.trace.get() != nullptr) json["trace"] = trace_summary_json(generated.trace.get()->timeline);
  return json_line(std::move(json));
}

std::string text_report(const Generated& generated) {
  std::string text;
  for (const std::vector<uint32_t>& tokens : generated.sequences)
    text += fmt::format("{}\n", fmt::join(tokens, ","));
  std::vector<double> seconds;
  seconds.reserve(generated.steps.size());
  for (const auto& [launches, timing] : generated.steps)
    seconds.push_back(timing.modelled_cycles ? *timing.modelled_cycles / (1e6 * generated.clock_mhz)
                                             : timing.seconds);
  const std::string_view basis =
      generated.steps.front().timing.modelled_cycles ? "modelled on a card" : "on the host's clock";
  text += fmt::format("\n{}: {} prompt token{} took {}", basis, generated.prompt_tokens,
                      generated.prompt_tokens == 1 ? "" : "s", format_seconds(seconds.front()));
  if (seconds.size() > 1) {
    std::sort(seconds.begin() + 1, seconds.end());
    const double typical = seconds[(seconds.size() + 1) / 2];
    text += fmt::format(", and a typical step {}, which is {:.1f} tokens/s", format_seconds(typical),
                        generated.sequences.size() / typical);
  }
  text += "\n";
  if (generated.trace.get() != nullptr) text += "\n" + trace::to_summary(generated.trace.get()->timeline);
  return text;
}

// The logits are renamed into place last, so a trace that cannot be written leaves none behind.
Result<void> run(const GenerateSettings& settings, bool json) {
  FT_TRY(settings.validate());
  if (access(settings.model.c_str(), F_OK) != 0) {
    const Result<void> staged = require_state_file(settings.device);
    if (!staged) return in_context(quote(settings.model) + " is not a file", staged.error());
  }
  const InterruptScope interrupts;
  std::optional<OutputFile> logits;
  if (!settings.logits_path.empty()) logits.emplace(FT_TRY(OutputFile::create(settings.logits_path)));
  const Generated generated = FT_TRY(generate(settings, logits));
  FT_TRY(check_interrupt());
  if (const ft_tt_trace* trace = generated.trace.get(); trace != nullptr)
    FT_TRY(save_trace(settings.trace_path, trace->recording, trace->timeline));
  if (logits) FT_TRY(logits->commit());
  if (same_file(settings.logits_path, "/dev/stdout")) return {};  // A report would spoil the array.
  fmt::print("{}", (json ? json_report : text_report)(generated));
  return {};
}

}  // namespace
}  // namespace fttt::cli

int main(int argc, char** argv) {
  fttt::cli::Command command{
      "ft-generate",
      "Continue prompts with a language model, on the card.\n\n"
      "It takes token ids, always picks the likeliest next one, and prints one line of ids for each prompt. "
      "It "
      "does not stop at an end-of-text token. It runs Llama, Mistral, Qwen2 and Qwen3 models. Given an "
      "artifact's path, it uploads the weights for this run, and stages nothing."};
  command.example("ft-generate smollm2.fttw --tokens 504,3575,282,4649,314 --count 3",
                  "Continue \"The capital of France is\" with SmolLM2.");
  command.example("ft-generate model --tokens 1,2,3 --tokens 1,7 --logits logits.npy",
                  "Run two sequences of a staged model at once, and keep their logits.");
  fttt::cli::GenerateSettings settings;
  settings.declare(command);
  return command.run(argc, argv, [&] { return fttt::cli::run(settings, command.json()); });
}
