#include "loader/convert/model_settings.hpp"

#include <algorithm>
#include <cmath>

#include "loader/convert/container.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Typed access to the members of one object. A null counts as absent.
class SettingReader {
 public:
  using Kind = JsonTree::Kind;

  SettingReader(const JsonTree& object, std::string& problem) : object_{object}, problem_{problem} {}

  SettingReader inside(std::string_view key) const { return {object_[key], problem_}; }

  // The value under any of a setting's names. Meta's files write -1 for a size that they leave open.
  uint64_t count(std::initializer_list<std::string_view> keys) const {
    constexpr double largest_exact = 0x1p53;
    uint64_t count = 0;
    for (const std::string_view key : keys) {
      const JsonTree& value = object_[key];
      if (value.kind == Kind::natural) {
        count = std::max(count, value.number);
      } else if (value.kind == Kind::other_number && value.real == std::floor(value.real) &&
                 value.real >= -1 && value.real <= largest_exact) {
        count = std::max(count, static_cast<uint64_t>(std::max(value.real, 0.0)));
      } else {
        reject(key, "a whole number, with no quotes");
      }
    }
    return count;
  }

  std::optional<double> fraction(std::string_view key) const {
    const JsonTree& value = object_[key];
    if (value.real > 0 && value.real <= 1) return value.real;
    reject(key, "a number above 0 and at most 1");
    return std::nullopt;
  }

  std::optional<bool> flag(std::string_view key) const {
    const JsonTree& value = object_[key];
    if (value.kind == Kind::boolean || (value.kind == Kind::natural && value.number <= 1))
      return value.number != 0;
    reject(key, "true or false, with no quotes");
    return std::nullopt;
  }

 private:
  void reject(std::string_view key, std::string_view wanted) const {
    if (object_[key].kind != Kind::null && problem_.empty())
      problem_ = fmt::format("the model's configuration must give {} as {}", quote(key), wanted);
  }

  const JsonTree& object_;
  std::string& problem_;
};

const JsonTree& language_part(const JsonTree& config) {
  for (const char* key : {"text_config", "llm_config", "language_config"}) {
    if (config[key].kind == JsonTree::Kind::object && !config[key].items.empty()) return config[key];
  }
  return config;
}

void read_identity(ModelSettings& settings, const JsonTree& part) {
  const auto& classes = part["architectures"].items;
  settings.model_type = part["model_type"].text;
  settings.class_name = classes.empty() ? "" : classes.front().text;
}

void read_geometry(ModelSettings& settings, const SettingReader& model) {
  settings.layers = model.count({"num_hidden_layers", "n_layers"});
  settings.width = model.count({"hidden_size", "dim"});
  settings.vocabulary = model.count({"vocab_size"});
  settings.query_heads = model.count({"num_attention_heads", "n_heads"});
  settings.key_heads = model.count({"num_key_value_heads", "n_kv_heads"});
  settings.head_rows = model.count({"head_dim"});
  settings.ffn_width = model.count({"intermediate_size", "hidden_dim"});
  settings.expert_width = model.count({"moe_intermediate_size"});
  settings.shared_expert_width = model.count({"shared_expert_intermediate_size"});
  settings.experts =
      std::max(model.count({"num_experts", "num_local_experts"}), model.inside("moe").count({"num_experts"}));
  settings.attention_bias = model.flag("attention_bias");
  settings.qkv_bias = model.flag("qkv_bias");
  settings.ffn_bias = model.flag("mlp_bias");
  // transformers 5 keeps the rotary settings in rope_parameters; version 4 has this one at the top.
  for (const SettingReader& place : {model, model.inside("rope_parameters")})
    settings.rotary_fraction = place.fraction("partial_rotary_factor").value_or(settings.rotary_fraction);
}

void read_quantisation(ModelSettings& settings, const JsonTree& scheme) {
  if (scheme.items.empty()) return;
  settings.labelled_quantised = true;
  settings.quantisation_method = scheme["quant_method"].text;
  const auto take_block = [&](const JsonTree& pair) {
    if (pair.items.size() != 2 || pair.items[0].number == 0 || pair.items[1].number == 0) return;
    settings.scale_block_rows = pair.items[0].number;
    settings.scale_block_columns = pair.items[1].number;
  };
  take_block(scheme["weight_block_size"]);
  for (const JsonTree& group : scheme["config_groups"].items) take_block(group["weights"]["block_structure"]);
}

ModelSettings settings_in(const JsonTree& config) {
  ModelSettings settings;
  const JsonTree& language = language_part(config);
  read_identity(settings, language);
  if (settings.model_type.empty() && settings.class_name.empty()) read_identity(settings, config);
  settings.weights_file = config["transformers_weights"].text;
  settings.multimodal = &language != &config || !config["vision_config"].items.empty() ||
                        !config["vision_encoder"].items.empty();

  const SettingReader outer{config, settings.problem}, inner{language, settings.problem};
  read_geometry(settings, inner);
  // Versions of transformers disagree on which of the two counts, so a conflict says nothing.
  const auto outer_tied = outer.flag("tie_word_embeddings"), inner_tied = inner.flag("tie_word_embeddings");
  if (!outer_tied || !inner_tied || outer_tied == inner_tied)
    settings.tied = inner_tied ? inner_tied : outer_tied;

  for (const JsonTree* part : {&language, &config}) {
    for (const char* key : {"quantization", "compression_config", "quantization_config"})
      read_quantisation(settings, (*part)[key]);
  }
  return settings;
}

}  // namespace

Result<ModelSettings> read_settings(const std::string& folder) {
  for (const char* name : {"config.json", "params.json"}) {
    if (!is_present(folder + name)) continue;
    const auto whole = std::make_shared<const JsonTree>(FT_TRY(read_json_object(folder + name)));
    ModelSettings settings = settings_in(*whole);
    settings.whole = whole;
    settings.language = {whole, &language_part(*whole)};
    settings.path = folder + name;
    return settings;
  }
  return ModelSettings{};
}

}  // namespace fttt::convert
