#include "runtime/decoder/settings.hpp"

#include <fmt/format.h>
#include <fttt/fttw.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <span>

#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/decoder/status.hpp"

namespace fttt::decoder {
namespace {

constexpr uint32_t default_context = 4096;
constexpr uint32_t largest_head = 256;
constexpr uint32_t most_layers = 128;  // Each adds 2 KiB or more to a plan, which every member holds in L1.
constexpr uint32_t largest_size = 1U << 24;  // Ids come from the card as FP32, which is exact up to here.

// The keys of the model's architecture. Reading one crosses it off, so what is left would be ignored.
class UnreadSettings {
 public:
  static Result<UnreadSettings> of(const ft_tt_model* model) {
    ft_tt_setting setting{};
    setting.size = sizeof setting;
    if (const int status = ft_tt_model_get_setting(model, "general.architecture", &setting);
        status != FT_TT_OK)
      return fail(status == FT_TT_ENOTFOUND ? Errc::unsupported : Errc{status}, "{}", ft_tt_last_error());
    UnreadSettings all;
    all.architecture_ = setting.text != nullptr ? setting.text : "";
    const std::string prefix = all.full_key("");
    for (uint32_t index = 0;; index++) {
      const int status = ft_tt_model_get_setting_at(model, index, &setting);
      if (status == FT_TT_ENOTFOUND) return all;
      FT_TRY(own(status));
      const std::string_view key = setting.key;
      if (key.starts_with(prefix)) all.unread_.emplace(key.substr(prefix.size()), setting);
    }
  }

  const std::string& architecture() const { return architecture_; }
  std::string full_key(std::string_view key) const { return fmt::format("{}.{}", architecture_, key); }

  std::optional<ft_tt_setting> take(std::string_view key) {
    const auto found = unread_.extract(key);
    return found ? std::optional{found.mapped()} : std::nullopt;
  }

  // A list with a number for each layer counts as one, if they are all equal.
  Result<double> number(std::string_view key, std::optional<double> otherwise = {}) {
    const std::optional<ft_tt_setting> setting = take(key);
    if (!setting && otherwise) return *otherwise;
    if (!setting) return fail(Errc::not_found, "the model lacks the setting {}", quote(full_key(key)));
    const std::span numbers{setting->numbers, setting->count};
    if (numbers.empty() || std::ranges::count(numbers, numbers[0]) != setting->count ||
        !std::isfinite(numbers[0]) || numbers[0] < 0)
      return refuse(*setting, "it takes one number that is not negative");
    return numbers[0];
  }

  Result<uint32_t> count(std::string_view key, std::optional<double> otherwise = {},
                         uint32_t most = largest_size) {
    const double value = FT_TRY(number(key, otherwise));
    if (value >= 1 && value <= most && value == std::floor(value)) return static_cast<uint32_t>(value);
    return refuse(key, value, fmt::format("it takes a whole number from 1 to {}", most));
  }

  // For a key that must be absent or have this value.
  Result<void> require(std::string_view key, double wanted, std::string_view reason) {
    const double value = FT_TRY(number(key, wanted));
    if (value != wanted) return refuse(key, value, reason);
    return {};
  }

  // The first of the choices is the default.
  Result<std::string_view> choice(std::string_view key, std::initializer_list<std::string_view> choices) {
    const std::optional<ft_tt_setting> setting = take(key);
    if (!setting) return *choices.begin();
    if (setting->text != nullptr && std::ranges::count(choices, setting->text) != 0) return setting->text;
    return refuse(*setting, fmt::format("it implements only {}", fmt::join(choices, ", ")));
  }

  Result<void> check_all_read() const {
    if (unread_.empty()) return {};
    return refuse(unread_.begin()->second, "it does not implement that setting");
  }

  Failure refuse(std::string_view key, double value, std::string_view reason) const {
    const std::string name = full_key(key);
    return refuse({sizeof(ft_tt_setting), 1, name.c_str(), &value, nullptr}, reason);
  }

  static Failure refuse(const ft_tt_setting& setting, std::string_view reason) {
    const std::string value =
        setting.text != nullptr
            ? setting.text
            : fmt::format("{}", fmt::join(std::span{setting.numbers, setting.count}, ", "));
    return fail(Errc::unsupported, "the decoder cannot run a model whose {} is {}: {}", quote(setting.key),
                quote(value), reason);
  }

 private:
  std::string architecture_;
  std::map<std::string_view, ft_tt_setting> unread_;
};

Result<void> read_family(const ft_tt_model* model, UnreadSettings& given, Settings& settings) {
  const std::string& architecture = given.architecture();
  FT_TRY(given.require("expert_count", 0, "it does not implement experts"));
  FT_TRY(given.require("expert_used_count", 0, "it does not implement experts"));
  settings.qkv_biases = architecture == "qwen2";
  settings.head_norms = architecture == "qwen3";
  const bool is_llama = architecture == "llama";
  if (!is_llama && !settings.qkv_biases && !settings.head_norms) {
    return fail(Errc::unsupported,
                "the decoder cannot run a model whose 'general.architecture' is {}: it runs llama (which "
                "includes Mistral), qwen2 and qwen3",
                quote(architecture));
  }
  FT_TRY(given.choice("hidden_activation", {"silu", "swish"}));
  for (const char* key : {"attention.bias", "feed_forward.bias"}) {
    if (const std::optional<ft_tt_setting> conflict = given.take(key))
      return UnreadSettings::refuse(
          *conflict, "the checkpoint's configuration and its tensors disagree on those biases");
  }
  FT_TRY(given.require("attention.causal", 1, "its attention is causal"));

  // The flags are relative to the model's GGUF, where Llama turns neighbours and Qwen turns halves.
  const uint32_t flags =
      FT_TRY(own(ft_tt::detail::query<ft_tt_model_info>(ft_tt_model_get_info, model))).artifact_flags;
  if (flags != 0 && (flags != FT_TT_ARTIFACT_SPLIT_HALF || !is_llama)) {
    return fail(Errc::unsupported,
                "the decoder does not know the rotary order of a {} artifact with flags {}", architecture,
                flags);
  }
  settings.pairing = is_llama && flags == 0 ? FT_TT_PAIRING_NEIGHBOURS : FT_TT_PAIRING_HALVES;
  return {};
}

Result<void> read_sizes(UnreadSettings& given, Settings& settings) {
  settings.layers = FT_TRY(given.count("block_count", {}, most_layers));
  settings.hidden = FT_TRY(given.count("embedding_length"));
  settings.feed_forward = FT_TRY(given.count("feed_forward_length"));
  settings.vocabulary = FT_TRY(given.count("vocab_size"));
  settings.heads = FT_TRY(given.count("attention.head_count", {}, largest_size / largest_head));
  settings.kv_heads = FT_TRY(given.count("attention.head_count_kv", settings.heads));
  if (settings.heads % settings.kv_heads != 0)
    return given.refuse("attention.head_count_kv", settings.kv_heads,
                        "it must divide the number of query heads");
  settings.head_size =
      FT_TRY(given.count("attention.key_length", settings.hidden / settings.heads, largest_head));
  if (settings.head_size % 2 != 0)
    return given.refuse("attention.key_length", settings.head_size, "rotation needs an even size");
  FT_TRY(given.require("attention.value_length", settings.head_size, "values must be as long as keys"));
  settings.epsilon = static_cast<float>(FT_TRY(given.number("attention.layer_norm_rms_epsilon")));
  const double scale = FT_TRY(given.number("attention.scale", 0));
  settings.attention_scale = static_cast<float>(scale != 0 ? scale : 1 / std::sqrt(settings.head_size));
  return {};
}

Result<void> read_rotation(UnreadSettings& given, Settings& settings) {
  FT_TRY(given.require("rope.dimension_count", settings.head_size, "it turns whole heads only"));
  const double base = FT_TRY(given.number("rope.freq_base"));
  if (base == 0) return given.refuse("rope.freq_base", base, "it must be above 0");
  settings.frequencies = rotary_frequencies(base, settings.head_size);

  const bool is_linear = FT_TRY(given.choice("rope.scaling.type", {"none", "linear"})) == "linear";
  const double factor = FT_TRY(given.number("rope.scaling.factor", 1));
  if (is_linear && factor != 0) {
    for (double& frequency : settings.frequencies) frequency /= factor;
  }
  // Only the scalings that were just refused compute with these.
  given.take("rope.scaling.original_context_length");
  given.take("rope.scaling.finetuned");

  const std::optional<ft_tt_setting> factors = given.take("rope.freq_factors");
  if (!factors) return {};
  return settings.slow_down({factors->numbers, factors->numbers + factors->count}, factors->key);
}

// A window that holds the whole context hides nothing.
Result<void> read_context(UnreadSettings& given, Settings& settings, uint32_t wanted) {
  const uint32_t trained = FT_TRY(given.count("context_length", UINT32_MAX, UINT32_MAX));
  const double window = FT_TRY(given.number("attention.sliding_window", 0));
  given.take("attention.sliding_window_pattern");
  settings.context = wanted != 0 ? wanted : std::min(default_context, trained);
  if (window != 0 && window < settings.context) {
    if (wanted != 0 || window < 1) {
      return given.refuse(
          "attention.sliding_window", window,
          fmt::format("it has no sliding window, so the context cannot be {}", settings.context));
    }
    settings.context = static_cast<uint32_t>(window);
  }
  if (settings.context > trained) {
    warn(fmt::format(
        "the context of {} exceeds the model's {} of {}, so its predictions past that may be poor",
        settings.context, given.full_key("context_length"), trained));
  }
  return {};
}

}  // namespace

Result<void> Settings::slow_down(const std::vector<double>& factors, std::string_view source) {
  if (std::exchange(has_frequency_factors, true))
    return fail(Errc::invalid, "the model has rotary factors in its settings, and also in {}", quote(source));
  const auto is_usable = [](double factor) { return std::isfinite(factor) && factor > 0; };
  if (factors.size() != frequencies.size() || !std::ranges::all_of(factors, is_usable))
    return fail(Errc::invalid, "{} must be {} finite numbers above 0", quote(source), frequencies.size());
  for (size_t pair = 0; pair < factors.size(); pair++) frequencies[pair] /= factors[pair];
  return {};
}

std::vector<double> rotary_frequencies(double base, uint32_t head_size) {
  std::vector<double> frequencies(head_size / 2);
  for (uint32_t pair = 0; pair < frequencies.size(); pair++)
    frequencies[pair] = std::pow(base, -2.0 * pair / head_size);
  return frequencies;
}

Result<Settings> read_settings(const ft_tt_model* model, uint32_t context) {
  UnreadSettings given = FT_TRY(UnreadSettings::of(model));
  Settings settings;
  FT_TRY(read_family(model, given, settings));
  FT_TRY(read_sizes(given, settings));
  FT_TRY(read_rotation(given, settings));
  FT_TRY(read_context(given, settings, context));
  FT_TRY(given.check_all_read());
  return settings;
}

}  // namespace fttt::decoder
