#include "loader/convert/config_settings.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "loader/convert/family.hpp"
#include "loader/convert/gguf_roles.hpp"
#include "loader/convert/recorded_settings.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

using JsonKind = JsonTree::Kind;

// What an absent key means. A 0 is no value.
struct ConfigDefaults {
  std::string_view model_type;
  uint64_t heads, context;
  double epsilon, rotary_base;
  uint64_t window, experts_used, first_token, last_token;
};

// Source: each model type's configuration class in transformers.
constexpr ConfigDefaults config_defaults[] = {
    {"llama", 32, 2048, 1e-6, 1e4, 0, 0, 1, 2},          {"mistral", 32, 131'072, 1e-6, 1e4, 4096, 0, 1, 2},
    {"mixtral", 32, 131'072, 1e-5, 1e6, 0, 2, 1, 2},     {"qwen2", 32, 32'768, 1e-6, 1e4, 4096, 0, 0, 0},
    {"qwen2_moe", 16, 32'768, 1e-6, 1e4, 4096, 4, 0, 0}, {"qwen3", 32, 32'768, 1e-6, 1e4, 4096, 0, 0, 0},
    {"qwen3_moe", 32, 32'768, 1e-6, 1e4, 4096, 8, 0, 0}};
constexpr uint64_t qwen_layers_without_window = 28;

// Keys by which relatives of these families change the arithmetic, and the value that changes nothing.
struct ArithmeticKey {
  std::string_view in_config, recorded_as;
  std::optional<double> neutral = {};
};
constexpr ArithmeticKey arithmetic_keys[] = {{"attention_chunk_size", "attention.chunk_size"},
                                             {"attention_multiplier", "attention.scale"},
                                             {"attn_logit_softcapping", "attn_logit_softcapping", 0},
                                             {"attn_temperature_tuning", "attention.temperature_tuning", 0},
                                             {"alibi", "attention.alibi", 0},
                                             {"clip_qkv", "attention.clamp_kqv", 0},
                                             {"dim_model_base", "dim_model_base"},
                                             {"dual_chunk_attention_config", "attention.dual_chunk"},
                                             {"embedding_multiplier", "embedding_scale", 1},
                                             {"final_logit_softcapping", "final_logit_softcapping", 0},
                                             {"is_causal", "attention.causal", 1},
                                             {"layer_norm_eps", "attention.layer_norm_epsilon"},
                                             {"llama_4_scaling", "attention.llama_4_scaling"},
                                             {"logit_scale", "logit_scale", 1},
                                             {"logits_scaling", "logit_scale", 1},
                                             {"no_rope_layers", "rope.layers"},
                                             {"query_pre_attn_scalar", "attention.query_pre_attn_scalar"},
                                             {"residual_multiplier", "residual_scale", 1},
                                             {"rope_interleaved", "rope.interleaved", 0},
                                             {"rope_local_base_freq", "rope.freq_base_swa"},
                                             {"rope_pct", "rope.fraction", 1},
                                             {"rope_traditional", "rope.interleaved", 0},
                                             {"rotary_pct", "rope.fraction", 1},
                                             {"scale_depth", "scale_depth"},
                                             {"scale_emb", "embedding_scale", 1},
                                             {"use_bidirectional_attention", "attention.bidirectional", 0},
                                             {"use_dynamic_ntk", "rope.dynamic_ntk", 0},
                                             {"use_logn_attn", "attention.logn", 0},
                                             {"use_parallel_residual", "use_parallel_residual", 0},
                                             {"use_scaled_rope", "rope.use_scaled_rope", 0},
                                             {"yarn", "rope.scaling.yarn"}};

// Members of the rotary settings that GGUF names otherwise.
constexpr std::pair<std::string_view, std::string_view> rotary_key_names[] = {
    {"attention_factor", "rope.scaling.yarn_attn_factor"},
    {"beta_fast", "rope.scaling.yarn_beta_fast"},
    {"beta_slow", "rope.scaling.yarn_beta_slow"},
    {"extrapolation_factor", "rope.scaling.yarn_ext_factor"},
    {"mrope_section", "rope.dimension_sections"},
    {"original_max_position_embeddings", "rope.scaling.original_context_length"}};

bool is_given(const JsonTree& value) { return value.kind != JsonKind::null; }

bool is_json_number(const JsonTree& value) {
  return value.kind == JsonKind::natural || value.kind == JsonKind::other_number;
}

bool is_positive(const JsonTree& value) { return is_json_number(value) && value.real > 0; }

// GGUF holds real numbers in fp32, and a folder must give the same.
double as_in_gguf(double value) { return static_cast<float>(value); }

std::optional<double> json_number(const JsonTree& value) {
  if (value.kind == JsonKind::boolean) return value.number;
  if (!is_json_number(value)) return std::nullopt;
  return value.real == std::floor(value.real) ? value.real : as_in_gguf(value.real);
}

// For people; it is not JSON.
std::string json_in_words(const JsonTree& value) {
  if (value.kind == JsonKind::string) return value.text;
  if (value.kind == JsonKind::boolean) return value.number != 0 ? "true" : "false";
  if (is_json_number(value)) return fmt::format("{}", value.real);
  if (!is_given(value)) return "null";
  const bool is_object = value.kind == JsonKind::object;
  std::string text;
  for (const JsonTree& item : value.items)
    text += (text.empty() ? "" : ", ") + (is_object ? item.key + ": " : "") + json_in_words(item);
  return is_object ? "{" + text + "}" : "[" + text + "]";
}

class ConfigRecorder {
 public:
  explicit ConfigRecorder(Checkpoint& checkpoint)
      : checkpoint_{checkpoint},
        given_{checkpoint.settings},
        config_{*given_.language},
        out_{checkpoint.recorded, checkpoint.architecture},
        defaults_{choose_defaults()} {}

  void record() {
    record_sizes();
    record_heads();
    record_experts();
    record_real("attention.layer_norm_rms_epsilon", first_of({"rms_norm_eps", "norm_eps"}),
                defaults_.epsilon);
    record_activation();
    record_bias_conflict("attention.bias", given_.attention_bias, "blk.0.attn_q.bias");
    record_bias_conflict("feed_forward.bias", given_.ffn_bias, "blk.0.ffn_up.bias");
    record_rotation();
    record_window();
    record_token("bos_token_id", defaults_.first_token);
    record_token("eos_token_id", defaults_.last_token);
    for (const auto& [name, key, neutral] : arithmetic_keys) {
      const JsonTree& value = config_[name];
      if (is_given(value) && (!neutral || json_number(value) != neutral)) record_as_given(key, value);
    }
  }

 private:
  // Mistral's params.json gives the FFN's width and Meta's does not. Sources: mistral-inference; Meta's
  // llama.
  ConfigDefaults choose_defaults() const {
    if (!given_.path.ends_with("params.json"))
      return *std::ranges::find(config_defaults, checkpoint_.family->model_type, &ConfigDefaults::model_type);
    if (!is_given(config_["hidden_dim"])) return {"", 32, 2048, 1e-5, 1e4, 0, 0, 0, 0};
    return {"", 32, 128'000, 1e-5, is_given(config_["sliding_window"]) ? 1e4 : 1e6, 0, 2, 0, 0};
  }

  const JsonTree& first_of(std::initializer_list<std::string_view> names) const {
    const auto* found = std::ranges::find_if(names, [&](auto name) { return is_given(config_[name]); });
    return config_[found == names.end() ? *names.begin() : *found];
  }

  static bool has_member(const JsonTree& object, std::string_view name) {
    return std::ranges::count(object.items, name, &JsonTree::key) != 0;
  }

  void record_as_given(std::string_view key, const JsonTree& value) {
    std::vector<double> numbers;
    const bool is_array = value.kind == JsonKind::array;
    for (const JsonTree& item : is_array ? std::span{value.items} : std::span{&value, 1}) {
      if (const auto number = json_number(item)) numbers.push_back(*number);
    }
    if (!numbers.empty() && (!is_array || numbers.size() == value.items.size()))
      return out_.numbers(key, std::move(numbers));
    out_.text(key, json_in_words(value));
  }

  void record_unusable(std::string_view key, const JsonTree& value, std::string_view wanted) {
    const std::string text = json_in_words(value);
    out_.text(key, text);
    checkpoint_.warnings.push_back(fmt::format(
        "the model's configuration must give {} as {}, not as {}; a decoder will refuse the artifact",
        quote(value.key), wanted, quote(text)));
  }

  // These give what they recorded, or 0 for a value that makes no sense.
  double record_real(std::string_view key, const JsonTree& value, double otherwise) {
    if (is_given(value) && !(is_json_number(value) && value.real >= 0)) {
      record_unusable(key, value, "a number that is not negative, with no quotes");
      return 0;
    }
    const double number = is_given(value) ? value.real : otherwise;
    out_.numbers(key, {as_in_gguf(number)});
    return number;
  }

  double record_count(std::string_view key, const JsonTree& value, uint64_t otherwise) {
    if (is_given(value) &&
        !(is_json_number(value) && value.real >= 0 && value.real == std::floor(value.real))) {
      record_unusable(key, value, "a whole number, with no quotes");
      return 0;
    }
    const double number = is_given(value) ? value.real : static_cast<double>(otherwise);
    if (number != 0) out_.numbers(key, {number});
    return number;
  }

  // A size that the configuration leaves out has transformers' default, which the tensors then show.
  uint64_t size_of(Axis axis) const {
    if (const uint64_t size = configured_size(axis, given_, *checkpoint_.family); size != 0) return size;
    for (const SourceTensor& tensor : checkpoint_.tensors) {
      const auto name = tensor.standing == Standing::member ? parse_name(tensor.name) : std::nullopt;
      if (!name || name->is_bias) continue;
      for (size_t i = 0; i < std::min(tensor.dims.size(), std::size(name->module->axes)); ++i) {
        if (name->module->axes[i] == axis) return tensor.dims[i];
      }
    }
    return 0;
  }

  void record_sizes() {
    layers_ = given_.layers;
    for (const SourceTensor& tensor : checkpoint_.tensors) {
      const auto name = tensor.standing == Standing::member ? parse_name(tensor.name) : std::nullopt;
      if (name && name->module->in_layer) layers_ = std::max(layers_, uint64_t{name->layer} + 1);
    }
    out_.count("block_count", layers_);
    out_.count("embedding_length", size_of(Axis::width));
    out_.count("feed_forward_length", size_of(Axis::ffn_width));
    out_.count("vocab_size", size_of(Axis::vocabulary));
    record_count("context_length", first_of({"max_position_embeddings", "max_seq_len"}), defaults_.context);
  }

  void record_heads() {
    const uint64_t query_rows = size_of(Axis::query_rows);
    uint64_t rows = size_of(Axis::head_rows), queries = given_.query_heads;
    if (queries == 0) queries = rows != 0 && query_rows != 0 ? query_rows / rows : defaults_.heads;
    if (rows == 0 && queries != 0) rows = query_rows / queries;
    rotary_rows_ = rows;
    if (given_.rotary_fraction < 1)
      rotary_rows_ = static_cast<uint64_t>(static_cast<double>(rows) * given_.rotary_fraction);
    out_.count("attention.head_count", queries);
    out_.count("attention.head_count_kv", rows == 0 ? given_.key_heads : size_of(Axis::key_rows) / rows);
    out_.count("attention.key_length", rows);
    out_.count("attention.value_length", rows);
    if (rows != 0) out_.numbers("rope.dimension_count", {static_cast<double>(rotary_rows_)});
  }

  void record_experts() {
    const uint64_t experts = size_of(Axis::experts);
    if (experts == 0) return;
    out_.count("expert_count", experts);
    const JsonTree& part = config_["moe"].kind == JsonKind::object ? config_["moe"] : config_;
    record_count("expert_used_count", part["num_experts_per_tok"], defaults_.experts_used);
    if (!checkpoint_.architecture.ends_with("moe")) return;
    out_.count("expert_feed_forward_length", size_of(Axis::expert_width));
    out_.count("expert_shared_feed_forward_length", size_of(Axis::shared_expert_width));
    // A GGUF of these leaves this to its architecture.
    const bool normalised = json_number(config_["norm_topk_prob"]).value_or(0) != 0;
    if (normalised != (checkpoint_.architecture == "qwen3moe"))
      out_.numbers("expert_weights_norm", {normalised ? 1.0 : 0.0});
  }

  // A GGUF has a bias if it has the tensor. So a claim is recorded only where the tensors contradict it.
  void record_bias_conflict(std::string_view key, std::optional<bool> claimed, std::string_view tensor) {
    // Qwen2's configuration class has neither key.
    if (!claimed || checkpoint_.architecture.starts_with("qwen2")) return;
    if (*claimed != (std::ranges::count(checkpoint_.tensors, tensor, &SourceTensor::name) != 0))
      out_.numbers(key, {*claimed ? 1.0 : 0.0});
  }

  void record_activation() {
    out_.text("hidden_activation", "silu");
    for (const char* name : {"hidden_activation", "hidden_act"}) {
      const JsonTree& value = config_[name];
      if (is_given(value) && !is_listed(value.text, "silu swish"))
        out_.text("hidden_activation", json_in_words(value));
    }
  }

  // transformers 4 has rope_theta and rope_scaling. Version 5 has both in rope_parameters, and lets a
  // rope_scaling that was added to the file take its place.
  void record_rotation() {
    const JsonTree &older = config_["rope_scaling"], &newer = config_["rope_parameters"];
    const JsonTree* base = &config_["rope_theta"];
    for (const JsonTree* place : {&newer, &older}) {
      if (is_given((*place)["rope_theta"])) base = &(*place)["rope_theta"];
    }
    const double rotary_base = record_real("rope.freq_base", *base, defaults_.rotary_base);

    const bool has_older = is_given(older) && (older.kind != JsonKind::object || !older.items.empty());
    const JsonTree& scaling = has_older ? older : newer;
    if (!is_given(scaling)) return;
    if (scaling.kind != JsonKind::object || scaling.items.size() > max_rotary_members)
      return record_unusable("rope.scaling.type", scaling, "an object of a few members");

    const JsonTree& named = is_given(scaling["rope_type"]) ? scaling["rope_type"] : scaling["type"];
    const std::string type = is_given(named)               ? json_in_words(named)
                             : is_given(scaling["factor"]) ? "unnamed"
                                                           : "default";
    std::string settled = "rope_type type rope_theta";
    if (scaling["partial_rotary_factor"].real == given_.rotary_fraction) settled += " partial_rotary_factor";
    if (type == "default") {
      settled += " factor original_max_position_embeddings";
    } else if (type == "llama3" && record_llama3_factors(scaling, rotary_base)) {
      settled += " factor low_freq_factor high_freq_factor original_max_position_embeddings";
    } else {
      out_.text("rope.scaling.type", type);
      if (type == "linear") settled += " original_max_position_embeddings";
    }
    for (const JsonTree& member : scaling.items) {
      if (!is_given(member) || is_listed(member.key, settled)) continue;
      const auto* renamed =
          std::ranges::find(rotary_key_names, member.key, [](auto& pair) { return pair.first; });
      record_as_given(
          renamed != std::end(rotary_key_names) ? std::string{renamed->second} : "rope.scaling." + member.key,
          member);
    }
  }

  // A pair that turns often within the original context keeps its frequency, one that turns seldom is slowed
  // by the whole factor, and between the two the frequencies are blended.
  bool record_llama3_factors(const JsonTree& scaling, double base) {
    const JsonTree &factor = scaling["factor"], &context = scaling["original_max_position_embeddings"];
    const JsonTree &low = scaling["low_freq_factor"], &high = scaling["high_freq_factor"];
    if (!is_positive(factor) || !is_positive(context) || !is_positive(low) || !is_positive(high) ||
        high.real < low.real || base == 0 || rotary_rows_ < 2 || rotary_rows_ / 2 > limits::setting_numbers) {
      checkpoint_.warnings.emplace_back(
          "Llama 3's rotary scaling needs a positive factor, low_freq_factor, high_freq_factor and "
          "original_max_position_embeddings; a decoder will refuse the artifact");
      return false;
    }
    std::vector<double> factors(rotary_rows_ / 2);
    for (size_t pair = 0; pair < factors.size(); ++pair) {
      const double frequency =
          std::pow(base, -2 * static_cast<double>(pair) / static_cast<double>(rotary_rows_));
      const double turns = context.real * frequency / (2 * std::numbers::pi);
      const double kept = turns >= high.real  ? 1
                          : turns <= low.real ? 0
                                              : (turns - low.real) / (high.real - low.real);
      factors[pair] = as_in_gguf(1 / (kept + (1 - kept) / factor.real));
    }
    out_.numbers("rope.freq_factors", std::move(factors));
    return true;
  }

  // For each layer, 1 if it attends through the window. One number stands for them all.
  std::vector<double> windowed_layers() {
    std::vector<double> windowed;
    const JsonTree& types = config_["layer_types"];
    if (is_given(types) && types.kind != JsonKind::array)
      record_unusable("attention.layer_type", types, "a list");
    for (const JsonTree& type : types.items) {
      windowed.push_back(type.text == "sliding_attention" ? 1 : 0);
      if (!is_listed(type.text, "sliding_attention full_attention"))
        out_.text("attention.layer_type", json_in_words(type));
    }
    if (!windowed.empty()) return windowed;
    if (!checkpoint_.architecture.starts_with("qwen")) return {1};

    const JsonTree& used = config_["use_sliding_window"];
    if (!is_given(used) || json_number(used) == 0) return {0};
    if (!json_number(used)) {
      record_unusable("attention.use_sliding_window", used, "true or false, with no quotes");
      return {0};
    }
    if (checkpoint_.architecture == "qwen3moe" || layers_ > limits::setting_numbers) return {1};
    const JsonTree& bound = config_["max_window_layers"];
    const double first = is_given(bound) ? bound.real : qwen_layers_without_window;
    for (uint64_t layer = 0; layer < layers_; ++layer) {
      const bool is_late = static_cast<double>(layer) >= first;
      windowed.push_back((checkpoint_.architecture == "qwen2moe" ? !is_late && layer % 2 == 0 : is_late) ? 1
                                                                                                         : 0);
    }
    return windowed;
  }

  void record_window() {
    const std::vector<double> windowed = windowed_layers();
    if (std::ranges::count(windowed, 1) == 0) return;
    // Here a null is not the default, but no window.
    const uint64_t otherwise = has_member(config_, "sliding_window") ? 0 : defaults_.window;
    const double window = record_count("attention.sliding_window", config_["sliding_window"], otherwise);
    if (window != 0 && std::ranges::count(windowed, 0) != 0)
      out_.numbers("attention.sliding_window_pattern", windowed);
  }

  void record_token(std::string_view name, uint64_t otherwise) {
    const JsonTree& part = is_given(config_[name]) ? config_ : *given_.whole;
    const JsonTree& value = part[name];
    std::vector<double> ids;
    for (const JsonTree& id : value.kind == JsonKind::array ? std::span{value.items} : std::span{&value, 1}) {
      if (id.kind == JsonKind::natural) ids.push_back(id.real);
    }
    if (otherwise != 0 && !has_member(config_, name) && !has_member(part, name))
      ids.push_back(static_cast<double>(otherwise));
    if (!ids.empty()) out_.add({fmt::format("tokenizer.ggml.{}", name), std::move(ids)});
  }

  static constexpr size_t max_rotary_members = 64;

  Checkpoint& checkpoint_;
  const ModelSettings& given_;
  const JsonTree& config_;
  SettingsWriter out_;
  const ConfigDefaults defaults_;
  uint64_t layers_ = 0, rotary_rows_ = 0;
};

}  // namespace

void record_configuration(Checkpoint& checkpoint) { ConfigRecorder{checkpoint}.record(); }

}  // namespace fttt::convert
