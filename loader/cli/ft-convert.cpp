#include <algorithm>
#include <chrono>
#include <numeric>

#include "loader/cli/show_settings.hpp"
#include "loader/convert/convert.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/cli/common/progress.hpp"

namespace fttt::convert {
namespace {

// In the order of their enumerations.
const std::vector<std::string> preset_names = {"fp32", "bf16", "production", "bfp8", "bfp4", "moe_bfp6"};
const std::vector<std::string> rope_names = {"source", "split-half", "gguf"};

struct Settings {
  std::string source, output, family;
  std::string preset = "production", rope = "source";
  bool generic = false;
  unsigned threads = default_threads();
  Options options;
};

template <class Enum>
Enum numbered_by(const std::vector<std::string>& names, const std::string& name) {
  return static_cast<Enum>(std::find(names.begin(), names.end(), name) - names.begin());
}

// PATTERN=VALUE, where the value names one of the enumerators from `first` up to `end`.
template <class Value>
void add_override(std::vector<Override<Value>>& overrides, const std::string& text, uint32_t first,
                  uint32_t end) {
  const size_t equals = text.rfind('=');
  std::string value = equals == text.npos || equals == 0 ? "" : text.substr(equals + 1);
  std::transform(value.begin(), value.end(), value.begin(), [](unsigned char c) { return std::tolower(c); });
  std::string choices;
  for (uint32_t number = first; number < end; ++number) {
    const std::string_view name = fttw::to_string(Value{number});
    // The presets say bfp8 for bfp8_b, so that is understood too.
    if (name == value || name == value + "_b") {
      overrides.push_back({text.substr(0, equals), Value{number}});
      return;
    }
    choices.append(choices.empty() ? "" : ", ").append(name);
  }
  throw CLI::ValidationError{fmt::format("{} is not a pattern, '=' and one of {}", quote(text), choices)};
}

struct Outcome {
  const Settings& settings;
  const Checkpoint& checkpoint;
  const Plan& plan;
  std::vector<double> errors;
  double seconds;

  std::vector<size_t> worst_first() const {
    std::vector<size_t> order(errors.size());
    std::iota(order.begin(), order.end(), 0);
    std::stable_sort(order.begin(), order.end(), [&](size_t a, size_t b) { return errors[a] > errors[b]; });
    return order;
  }

  uint64_t source_bytes() const {
    uint64_t bytes = 0;
    for (const InputFile& file : checkpoint.files) bytes += file.size();
    return bytes;
  }

  const char* row_order() const {
    if (checkpoint.naming == Naming::generic) return "source";
    return plan.header.flags == 0 ? "gguf" : "split-half";
  }
};

void print_json(const Outcome& outcome) {
  cli::Json tensors = cli::Json::array();
  for (const size_t i : outcome.worst_first()) {
    const fttw::Entry& entry = outcome.plan.entries[i];
    const SourceTensor& source = *outcome.plan.origins[i].tensor;
    tensors.push_back({{"name", fttw::name_of(entry)},
                       {"source_name", source.stored_name},
                       {"source_type", source.type->name},
                       {"dims", std::vector(entry.dims, entry.dims + entry.n_dims)},
                       {"role", fttw::to_string(fttw::role_of(entry))},
                       {"format", fttw::to_string(fttw::format_of(entry))},
                       {"layout", entry.layout},
                       {"bytes", entry.byte_count},
                       {"relative_rms_error", outcome.errors[i]}});
  }
  cli::print({{"source", outcome.settings.source},
              {"source_files", outcome.checkpoint.files.size()},
              {"source_bytes", outcome.source_bytes()},
              {"architecture", outcome.checkpoint.architecture},
              {"output", outcome.settings.output},
              {"bytes", outcome.plan.file_bytes()},
              {"fttw_version", outcome.plan.header.version},
              {"flags", outcome.plan.header.flags},
              {"preset", outcome.settings.preset},
              {"rope", outcome.row_order()},
              {"threads", outcome.settings.threads},
              {"seconds", outcome.seconds},
              {"settings", cli::settings_json(outcome.plan.trailer)},
              {"tensors", tensors}});
}

void print_table(const Outcome& outcome) {
  constexpr std::string_view row = "{:>9}  {:<6}  {:<6}  {:<18}  {}\n";
  fmt::print(row, "RMS error", "from", "to", "inputs x outputs", "tensor");
  for (const size_t i : outcome.worst_first()) {
    const fttw::Entry& entry = outcome.plan.entries[i];
    fmt::print(row, fmt::format("{:.3f}%", 100 * outcome.errors[i]),
               outcome.plan.origins[i].tensor->type->name, fttw::to_string(fttw::format_of(entry)),
               fttw::dims_to_string(fttw::dims_of(entry)), printable(fttw::name_of(entry)));
  }
  cli::print_settings(outcome.plan.trailer);
  fmt::print("Wrote {}: {} tensors, {} from {} in {}. Preset {}, {} rotary order, worst error {:.3f}%.\n",
             printable(outcome.settings.output), outcome.plan.entries.size(),
             format_bytes(outcome.plan.file_bytes()), format_bytes(outcome.source_bytes()),
             format_seconds(outcome.seconds), outcome.settings.preset, outcome.row_order(),
             100 * *std::max_element(outcome.errors.begin(), outcome.errors.end()));
}

Result<void> run(Settings& settings, bool json) {
  const auto start = std::chrono::steady_clock::now();
  settings.options.preset = numbered_by<Preset>(preset_names, settings.preset);
  settings.options.rope = numbered_by<Rope>(rope_names, settings.rope);
  const Checkpoint checkpoint =
      FT_TRY(open_checkpoint(settings.source, settings.generic ? no_family : settings.family));
  const auto plan = make_plan(checkpoint, settings.options);
  if (!plan) return in_context(printable(settings.source), plan.error());

  const cli::InterruptScope interrupts;
  cli::Progress bar{"converting"};
  auto errors = FT_TRY(write_artifact(checkpoint, *plan, settings.output, settings.threads,
                                      [&](uint64_t done, uint64_t total) {
                                        bar.update(done, total);
                                        return check_interrupt();
                                      }));

  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const Outcome outcome{settings, checkpoint, *plan, std::move(errors), elapsed.count()};
  if (same_file(settings.output, "/dev/stdout")) return {};  // A report would spoil the artifact.
  (json ? print_json : print_table)(outcome);
  return {};
}

void declare_overrides(cli::Command& command, Options& options) {
  constexpr uint32_t format_count = 5;
  command.add_option("--format")
      ->description(
          "Store the matching matrices as fp32, bf16, bfp8_b, bfp6_b or bfp4_b, whatever the preset")
      ->type_name("PATTERN=FORMAT")
      ->take_all()
      ->each([&](const std::string& text) { add_override(options.formats, text, 0, format_count); });
  command.add_option("--role")
      ->description(
          "Say what the matching matrices are for, which sets their layout: projection if inputs are "
          "multiplied by them, embedding if their rows are looked up, or any other FTTW role")
      ->type_name("PATTERN=ROLE")
      ->take_all()
      ->each([&](const std::string& text) { add_override(options.roles, text, 1, fttw::role_count); });
  command.add_option("--skip")
      ->description("Leave the matching tensors out, whatever their element type")
      ->type_name("PATTERN")
      ->take_all()
      ->each([&](const std::string& text) {
        options.skips.push_back({text, true});
      });
  command.add_option("--transpose")
      ->description("Transpose the matching matrices, which are stored [inputs, outputs] as GPT-2's are")
      ->type_name("PATTERN")
      ->take_all()
      ->each([&](const std::string& text) {
        options.transposes.push_back({text, true});
      });
}

}  // namespace
}  // namespace fttt::convert

int main(int argc, char** argv) {
  using namespace fttt;
  constexpr uint64_t max_threads = 1024;
  convert::Settings settings;
  cli::Command command{"ft-convert",
                       "Convert a GGUF or Hugging Face checkpoint into an FTTW artifact.\n\n"
                       "It lists each tensor's quantisation error, worst first. An existing output is "
                       "replaced only once the new "
                       "one is whole, and never if it is a checkpoint.\n\n"
                       "A PATTERN is a shell pattern for a tensor's whole name, in the artifact or in the "
                       "checkpoint. The options "
                       "that take one may be repeated, and the last match wins."};
  command.example("ft-convert model-Q4_K_M.gguf -o model.fttw",
                  "Convert a GGUF file with the default preset.");
  command.example("ft-convert Qwen3-8B -o qwen3.fttw --preset bfp4 --format '*.attn_*=bfp8_b'",
                  "Convert a Hugging Face folder to 4 bits, but keep attention at 8.");
  command.example("ft-convert gpt2 -o gpt2.fttw --generic --transpose '*.c_*.weight' --skip '*.attn.bias'",
                  "Convert a folder of another family under its own names.");
  command
      .add_option("SOURCE", settings.source,
                  "A GGUF or safetensors file, any one part of a split model, or a model's folder")
      ->required();
  command.add_option("-o,--output", settings.output, "The artifact to write")
      ->type_name("OUT.fttw")
      ->required();
  command
      .add_option("--preset", settings.preset,
                  "Which format each matrix gets; production, the default, is mostly bfp8_b")
      ->check(CLI::IsMember(convert::preset_names));
  command
      .add_option(
          "--rope", settings.rope,
          "Order of the query and key rows: as the source has them (the default), as transformers has "
          "them, or as the model's GGUF has them")
      ->check(CLI::IsMember(convert::rope_names));
  command.add_option("--threads", settings.threads, "How many threads; by default one for each processor")
      ->type_name("N")
      ->transform(cli::decimal())
      ->check(CLI::Range(uint64_t{1}, uint64_t{max_threads}));
  convert::declare_overrides(command, settings.options);
  command
      .add_option("--family", settings.family, "Treat safetensors as this family, whatever config.json says")
      ->check(CLI::IsMember({"llama", "mistral", "qwen2", "qwen3"}));
  command
      .add_flag("--generic", settings.generic,
                "Convert safetensors of any family: keep the tensors' names, and add and reorder nothing")
      ->excludes("--family");
  command.add_flag("--mtp", settings.options.prediction_block,
                   "Convert only the multi-token-prediction block, which is otherwise left out");
  return command.run(argc, argv, [&] { return convert::run(settings, command.json()); });
}
