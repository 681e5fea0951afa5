#include "runtime/cli/generate/settings.hpp"

#include "runtime/base/text.hpp"
#include "runtime/cli/common/choices.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"

namespace fttt::cli {
namespace {

constexpr size_t max_prompts = 32;
constexpr uint64_t max_context = 1 << 21;

std::vector<uint32_t> parse_prompt(const std::string& text) {
  std::vector<uint32_t> ids;
  for (const std::string_view item : split_list(text)) {
    const std::optional<uint32_t> id = whole_number(item);
    if (!id)
      throw CLI::ValidationError{quote(item) + " is not a token id; give whole numbers, such as 1,2,3"};
    ids.push_back(*id);
  }
  if (ids.empty()) throw CLI::ValidationError{"a prompt needs at least one token id"};
  return ids;
}

}  // namespace

void GenerateSettings::declare(CLI::App& command) {
  command.add_option("MODEL", model, "An artifact's path, or the name of a staged model")->required();
  command.add_option("--tokens")
      ->description("One sequence's prompt, as token ids; repeat it for a batch of up to 32")
      ->type_name("1,2,3")
      ->required()
      ->take_all()
      ->each([this](const std::string& text) { prompts.push_back(parse_prompt(text)); });
  command.add_option("--count", count, "How many tokens to generate for each sequence; 16 by default")
      ->type_name("N")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{1}, max_context));
  command
      .add_option(
          "--context", context,
          "Room for each sequence, in tokens; by default just what the longest prompt and the count need")
      ->type_name("N")
      ->transform(decimal())
      ->check(CLI::Range(uint64_t{1}, max_context));
  command
      .add_option(
          "--logits", logits_path,
          "Write the logits from which each token was chosen, as float32 [sequences, count, vocabulary]")
      ->type_name("OUT.npy");
  command
      .add_option("--fidelity", fidelity,
                  "Passes of the matrix unit for generated tokens; by default the fewest that are as "
                  "accurate as hifi4")
      ->check(CLI::IsMember(fidelity_names));
  command.add_option("--prompt-fidelity", prompt_fidelity, "The same for prompts of more than one token")
      ->check(CLI::IsMember(fidelity_names));
  command.add_option("--trace", trace_path, "Trace the last launch into a .json, .svg, .csv or .npy file")
      ->type_name("FILE");
  add_device_option(command, device);
}

uint64_t GenerateSettings::longest_prompt() const {
  return std::ranges::max_element(prompts, {}, &std::vector<uint32_t>::size)->size();
}

Result<void> GenerateSettings::validate() const {
  if (prompts.size() > max_prompts)
    return fail(wrong_usage, "a batch has at most {} sequences, not {}", max_prompts, prompts.size());
  // The last token is generated, but never fed.
  if (const uint64_t needed = longest_prompt() + count - 1; context && *context < needed) {
    return fail(Errc::invalid, "a context of {} would be full: a prompt of {} and a count of {} need {}",
                *context, longest_prompt(), count, needed);
  }
  std::vector<std::string> outputs = files_of_trace(trace_path);
  outputs.push_back(logits_path);
  if (!trace_path.empty()) FT_TRY(check_trace_path(trace_path));
  return check_outputs(outputs, state_files_of(device, {model}));
}

ft_tt::DecoderOptions GenerateSettings::decoder_options() const {
  const auto chosen = [](const std::string& name) {
    return static_cast<ft_tt_fidelity>(choice_number(fidelity_names, name));
  };
  return {context.value_or(longest_prompt() + count - 1), static_cast<uint32_t>(prompts.size()),
          chosen(fidelity), chosen(prompt_fidelity)};
}

}  // namespace fttt::cli
