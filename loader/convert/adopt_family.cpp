#include "loader/convert/adopt_family.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "loader/convert/experts.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

using Spelling = ParsedName::Spelling;

// Model types that use Llama's names, but whose rotary rows transformers holds interleaved.
constexpr std::string_view interleaved_in_transformers[] = {"cohere", "cohere2", "ernie4_5", "ernie4_5_moe",
                                                            "glm",    "glm4",    "helium"};

// What the language model's names show.
struct Census {
  uint32_t features = 0;
  std::map<uint32_t, uint32_t> layer_features;
  std::string layer_prefix = "model.";  // What comes before "layers.", and so before the embedding.
  std::string head_prefix;
  std::string expert_list = "mlp.";
  bool fused = false, mistral_experts = false;
  std::map<Spelling, std::string> attention_example;

  Spelling spelling() const {
    return attention_example.empty() ? Spelling::transformers : attention_example.begin()->first;
  }

  // The name that this checkpoint would give a tensor.
  std::string stored_name(const ParsedName& name) const {
    if (spelling() == Spelling::gguf) return name.gguf_name();
    const Module& module = *name.module;
    const bool native = module.is_expert() ? mistral_experts : spelling() == Spelling::mistral;
    std::string part{native && !module.mistral.empty() ? module.mistral : module.transformers};
    const std::string_view ending = name.is_bias ? ".bias" : ".weight";
    if (!module.in_layer) return (module.gguf == "output" ? head_prefix : layer_prefix) + part.append(ending);
    const std::string layer = fmt::format("{}layers.{}.", layer_prefix, name.layer);
    if (module.is_expert() && fused)
      return layer + expert_list + "experts." + (part == "down_proj" ? part : "gate_up_proj");
    if (module.is_expert()) part = expert_list + "experts.0." + part;
    if (module.gguf == "ffn_gate_inp" && !native) part = expert_list + "gate";
    return layer + part.append(ending);
  }
};

void set_other_parts_aside(Checkpoint& checkpoint) {
  const bool prefixed = std::ranges::any_of(checkpoint.tensors, [](const SourceTensor& tensor) {
    return !language_prefix(tensor.name).empty() && parse_name(tensor.name);
  });
  if (!prefixed && !checkpoint.settings.multimodal) return;
  for (SourceTensor& tensor : checkpoint.tensors) {
    const std::string& name = tensor.name;
    const bool belongs =
        prefixed ? !language_prefix(name).empty()
                 : parse_name(name) || name.starts_with("layers.") || name.starts_with("model.layers.");
    if (!belongs && !name.starts_with("lm_head.")) tensor.standing = Standing::other_part;
  }
}

Census take_census(const Checkpoint& checkpoint) {
  Census census;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    const std::string& name = tensor.stored_name;
    const auto parsed = tensor.standing == Standing::other_part ? std::nullopt : parse_name(name);
    if (!parsed) continue;
    census.features |= parsed->feature();
    if (!parsed->module->in_layer) continue;
    census.layer_features[parsed->layer] |= parsed->feature();
    if (parsed->module->bias_feature == qkv_biases || parsed->module->bias_feature == output_biases)
      census.attention_example.try_emplace(parsed->spelling, name);
    if (parsed->spelling == Spelling::gguf) continue;
    census.layer_prefix = name.substr(0, name.find("layers."));
    if (name.starts_with("language_model.")) census.head_prefix = "language_model.";
    if (!parsed->module->is_expert()) continue;
    const size_t list_end = name.rfind("experts."), list_start = name.rfind('.', list_end - 2) + 1;
    census.expert_list = name.substr(list_start, list_end - list_start);
    census.fused = parsed->is_fused;
    census.mistral_experts = parsed->spelling == Spelling::mistral;
  }
  return census;
}

// Who said which family the model is of.
enum class Authority { settings, user, guess };

// Why a tensor is not the family's; empty if it is.
std::string why_foreign(const std::optional<ParsedName>& parsed, const Checkpoint& checkpoint,
                        Authority authority) {
  // --family names only the dense families, and stands for their sparse relatives too.
  const uint32_t relatives = authority == Authority::user ? routed_experts | shared_expert : 0;
  if (!parsed || (parsed->feature() & (checkpoint.family->features | relatives)) == 0) {
    return fmt::format("the {} family{} has no such tensor", checkpoint.family->model_type,
                       authority == Authority::guess ? ", which was guessed," : "");
  }
  const uint64_t layers = checkpoint.settings.layers;
  if (parsed->module->in_layer && layers != 0 && parsed->layer >= layers)
    return fmt::format("the model's configuration has only {} layers", layers);
  return "";
}

// An unknown tensor inside a layer suggests another family, whose other tensors may mean something else too.
// So leaving it out is offered only for an addition to a model whose settings name the family.
void rename_members(Checkpoint& checkpoint, Authority authority) {
  for (SourceTensor& tensor : checkpoint.tensors) {
    if (tensor.standing == Standing::other_part) continue;
    const auto parsed = parse_name(tensor.stored_name);
    if (parsed) tensor.name = parsed->gguf_name();
    const std::string reason = why_foreign(parsed, checkpoint, authority);
    if (reason.empty()) continue;
    const bool is_addition =
        authority == Authority::settings && !parsed && tensor.name.find("layers.") == std::string::npos;
    tensor.standing = Standing::foreign;
    if (!tensor.fault.empty()) continue;  // That is reported first.
    tensor.objection = fmt::format(
        "tensor {} does not belong: {}; {}, or give --generic to keep the tensors' own names and values",
        quote(tensor.stored_name), reason,
        is_addition ? fmt::format("give --skip {} to leave it out", quote(tensor.stored_name))
                    : "put the model's own config.json beside it, convert its GGUF");
  }
}

// The features that every layer should have, judged by the settings and by the other layers.
uint32_t required_features(const Checkpoint& checkpoint, const Census& census) {
  const ModelSettings& settings = checkpoint.settings;
  const Family& family = *checkpoint.family;
  uint32_t required = backbone | head_norms | (census.features & (qkv_biases | output_biases | ffn_biases));
  if (settings.attention_bias == true) required |= qkv_biases | output_biases;
  if (settings.ffn_bias == true) required |= ffn_biases;
  if (family.gguf_architecture.starts_with("qwen2") && settings.qkv_bias != false) required |= qkv_biases;
  return required & family.features;
}

void warn_of_missing_layers(Checkpoint& checkpoint, const Census& census) {
  const auto& layers = census.layer_features;
  uint64_t first_missing = 0;
  for (const auto& [layer, features] : layers) first_missing += layer == first_missing ? 1 : 0;
  const uint64_t configured = checkpoint.settings.layers;
  if (first_missing < configured) {
    checkpoint.warnings.push_back(
        fmt::format("the model's configuration has {} layers, but its weights only {}, and not layer {}; a "
                    "shard may be missing",
                    configured, layers.size(), first_missing));
  } else if (configured == 0 && first_missing < layers.size()) {
    checkpoint.warnings.push_back(
        fmt::format("the weights lack layer {}; a shard may be missing", first_missing));
  }
}

void warn_of_missing_tensors(Checkpoint& checkpoint, const Census& census) {
  constexpr size_t most_named = 8;
  std::set<std::string_view> present;
  for (const SourceTensor& tensor : checkpoint.tensors) present.insert(tensor.name);
  std::string names;
  size_t count = 0;
  const auto expect = [&](const ParsedName& name) {
    if (present.contains(name.gguf_name()) || ++count > most_named) return;
    names +=
        fmt::format("{}{} ({})", count == 1 ? "" : ", ", quote(census.stored_name(name)), name.gguf_name());
  };

  // Either of the head and the embedding may stand for the other.
  const bool has_embedding = present.contains("token_embd.weight"),
             has_head = present.contains("output.weight");
  if (has_embedding && !has_head && !checkpoint.settings.tied.has_value()) {
    const ParsedName head = parse_name("lm_head.weight").value();
    checkpoint.warnings.push_back(fmt::format(
        "there is no {}, and no setting says whether it is tied; guessed that it is the embedding",
        quote(census.stored_name(head))));
  }
  if (has_embedding && !checkpoint.head_is_untied) present.insert("output.weight");
  if (has_head && checkpoint.settings.tied == true) present.insert("token_embd.weight");
  for (const Module& module : decoder_modules()) {
    if (!module.in_layer) expect({&module, census.spelling()});
  }

  const uint32_t in_all = required_features(checkpoint, census), offered = checkpoint.family->features;
  for (const auto& [layer, features] : census.layer_features) {
    const bool sparse = (features & (routed_experts | shared_expert)) != 0 ||
                        ((features & dense_ffn) == 0 && (offered & routed_experts) != 0);
    const uint32_t required = in_all | (sparse ? routed_experts | (offered & shared_expert) : dense_ffn);
    for (const Module& module : decoder_modules()) {
      if (!module.in_layer || (module.feature & required) == 0) continue;
      expect({&module, census.spelling(), false, layer});
      if ((module.bias_feature & required) != 0) expect({&module, census.spelling(), true, layer});
    }
  }
  if (count == 0) return;
  checkpoint.warnings.push_back(
      fmt::format("the checkpoint lacks {}{}; the artifact will be incomplete", names,
                  count > most_named ? fmt::format(" and {} more", count - most_named) : ""));
}

Result<void> describe_heads(Checkpoint& checkpoint, const Census& census) {
  const auto& examples = census.attention_example;
  if (examples.size() > 1) {
    return fail(Errc::invalid,
                "{} and {} follow different conventions, so the order of the rotary rows is unknown",
                quote(examples.begin()->second), quote(examples.rbegin()->second));
  }
  const ModelSettings& settings = checkpoint.settings;
  Heads& heads = checkpoint.heads;
  heads.queries = settings.query_heads;
  heads.keys = settings.key_heads;
  heads.rows = settings.head_rows;
  heads = heads.with_defaults(settings.width);
  if (settings.rotary_fraction < 1)
    heads.rotary_rows = static_cast<uint64_t>(static_cast<double>(heads.rows) * settings.rotary_fraction);
  // transformers holds every family split-half, but GGUF interleaves only Llama's rows, as Mistral's own
  // files do.
  checkpoint.reordered_to_split_half =
      checkpoint.architecture == "llama" && examples.contains(Spelling::transformers) &&
      std::ranges::count(interleaved_in_transformers, settings.model_type) == 0;
  return {};
}

}  // namespace

Result<void> adopt_family(Checkpoint& checkpoint, const Family* stated, bool chosen) {
  const ModelSettings& settings = checkpoint.settings;
  // Older versions of transformers saved this table, which follows from the configuration.
  std::erase_if(checkpoint.tensors,
                [](const SourceTensor& tensor) { return tensor.name.ends_with("rotary_emb.inv_freq"); });
  set_other_parts_aside(checkpoint);
  const Census census = take_census(checkpoint);
  const Family& family = stated != nullptr ? *stated : evident_family(census.features);
  checkpoint.family = &family;
  checkpoint.architecture = family.gguf_architecture;
  checkpoint.head_is_untied = settings.tied == false;

  const bool is_mistrals_own =
      settings.path.ends_with("params.json") && census.spelling() == Spelling::mistral;
  if (stated == nullptr && !is_mistrals_own) {
    checkpoint.warnings.push_back(fmt::format(
        "no config.json names the model's family; guessed {} from its tensors' names", family.model_type));
  }
  if (chosen && !settings.model_type.empty() && settings.model_type != family.model_type) {
    checkpoint.warnings.push_back(fmt::format(
        "reading a model of type {} as {}; the artifact is wrong if its tensors mean something else",
        quote(settings.model_type), family.model_type));
  }

  rename_members(checkpoint, chosen              ? Authority::user
                             : stated != nullptr ? Authority::settings
                                                 : Authority::guess);
  FT_TRY(stack_experts(checkpoint));
  FT_TRY(describe_heads(checkpoint, census));
  warn_of_missing_layers(checkpoint, census);
  warn_of_missing_tensors(checkpoint, census);
  return {};
}

}  // namespace fttt::convert
