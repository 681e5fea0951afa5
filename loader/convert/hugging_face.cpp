// A model as the Hugging Face hub stores it: config.json, and safetensors shards with or without an index.
#include <algorithm>
#include <set>

#include "loader/convert/container.hpp"
#include "loader/convert/gguf_names.hpp"
#include "loader/convert/json_tree.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

struct Family {
  std::string_view model_type, class_prefix, gguf_architecture;
};

constexpr Family families[] = {{"llama", "Llama", "llama"},     {"mistral", "Mistral", "llama"},
                               {"mixtral", "Mixtral", "llama"}, {"qwen2_moe", "Qwen2Moe", "qwen2moe"},
                               {"qwen2", "Qwen2", "qwen2"},     {"qwen3_moe", "Qwen3Moe", "qwen3moe"},
                               {"qwen3", "Qwen3", "qwen3"}};

// Empty if the configuration does not say.
Result<std::string> configured_architecture(const JsonTree& config, const std::string& chosen_family) {
  const std::string& type = chosen_family.empty() ? config["model_type"].text : chosen_family;
  const auto& classes = config["architectures"].items;
  const std::string class_name = classes.empty() ? "" : classes.front().text;
  if (type.empty() && class_name.empty()) return "";
  for (const Family& family : families) {
    if (type.empty() ? class_name == fmt::format("{}ForCausalLM", family.class_prefix)
                     : type == family.model_type) {
      return std::string{family.gguf_architecture};
    }
  }
  return fail(Errc::unsupported,
              "the model type {} is not of the Llama, Mistral, Qwen2 or Qwen3 family; convert "
              "the model's GGUF, or give --family if its tensors mean the same as in one of those",
              quote(type.empty() ? class_name : type));
}

bool has_stored_name_with(const Checkpoint& checkpoint, std::string_view part) {
  return std::any_of(checkpoint.tensors.begin(), checkpoint.tensors.end(),
                     [&](const SourceTensor& tensor) { return tensor.stored_name.find(part) != part.npos; });
}

// Among the families, only Qwen3 has head norms, and only Qwen2 biases the query but not the output.
std::string evident_architecture(const Checkpoint& checkpoint) {
  if (has_stored_name_with(checkpoint, "self_attn.q_norm.")) return "qwen3";
  const bool qwen2 =
      has_stored_name_with(checkpoint, "q_proj.bias") && !has_stored_name_with(checkpoint, "o_proj.bias");
  return qwen2 ? "qwen2" : "llama";
}

// Mistral's own releases have params.json instead. A file may also come with neither.
Result<JsonTree> read_configuration(Checkpoint& checkpoint, const std::string& folder) {
  for (const char* name : {"config.json", "params.json"}) {
    if (!is_present(folder + name)) continue;
    checkpoint.description_paths.push_back(folder + name);
    JsonTree config = FT_TRY(read_json_object(folder + name));
    if (const JsonTree& scheme = config["quantization_config"]; !scheme.items.empty()) {
      const std::string& method = scheme["quant_method"].text;
      return fail(Errc::unsupported,
                  "{}: the model is quantised{}; use its F32, F16 or BF16 weights, or a GGUF",
                  printable(folder + name), method.empty() ? "" : " with " + quote(method));
    }
    return config;
  }
  return JsonTree{};
}

Result<void> load_shards(Checkpoint& checkpoint, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const size_t index = checkpoint.files.size();
    WatchedFile file = FT_TRY(open_part(path, FileKind::safetensors, index + 1, paths.size()));
    auto tensors = read_safetensors(file, index);
    if (!tensors) return in_context(printable(path), tensors.error());
    FT_TRY(add_part(checkpoint, std::move(file), std::move(*tensors)));
  }
  return {};
}

Result<void> load_indexed(Checkpoint& checkpoint, const std::string& index_path, const JsonTree& shard_of) {
  if (shard_of.kind != JsonTree::Kind::object || shard_of.items.empty()) {
    return fail(Errc::invalid, "{} has no weight_map; download it again", printable(index_path));
  }
  std::set<std::string> paths;
  for (const JsonTree& item : shard_of.items) {
    if (item.text.empty() || item.text.size() > limits::name_bytes ||
        item.text.find_first_of({'/', '\0'}) != item.text.npos) {
      return fail(Errc::invalid, "{} puts tensor {} in {}, which is not a file name in its folder",
                  printable(index_path), quote(item.key), quote(item.text));
    }
    paths.insert(folder_of(index_path) + item.text);
    if (paths.size() > limits::files) {
      return fail(Errc::invalid, "{} names more shards than the limit of {}", printable(index_path),
                  limits::files);
    }
  }
  FT_TRY(load_shards(checkpoint, {paths.begin(), paths.end()}));

  std::set<std::string_view> found;
  for (const SourceTensor& tensor : checkpoint.tensors) found.insert(tensor.stored_name);
  for (const JsonTree& item : shard_of.items) {
    if (!found.contains(item.key)) {
      return fail(Errc::invalid, "{} promises tensor {}, which is missing from {}; download both again",
                  printable(index_path), quote(item.key), quote(item.text));
    }
  }
  return {};
}

Result<void> load_by_name(Checkpoint& checkpoint, const std::string& path) {
  const auto part = PartName::parse(path);
  if (!part) return load_shards(checkpoint, {path});
  if (part->count > limits::files) return too_many_parts(path, part->count);
  std::vector<std::string> paths;
  for (uint64_t number = 1; number <= part->count; ++number) paths.push_back(part->path_of(number));
  return load_shards(checkpoint, paths);
}

// A file that the index does not name may be the whole model in another form, or a shard that was renamed.
bool is_part_of_index(const Checkpoint& checkpoint, const JsonTree& shard_of) {
  std::set<std::string_view> listed;
  for (const JsonTree& item : shard_of.items) listed.insert(item.key);
  return checkpoint.tensors.size() < listed.size() &&
         std::ranges::all_of(checkpoint.tensors,
                             [&](const SourceTensor& tensor) { return listed.contains(tensor.stored_name); });
}

// Any one shard stands for the model: its index names the others or, with none, its own name does.
Result<void> load_weights(Checkpoint& checkpoint, const std::string& path) {
  const bool is_index = path.ends_with(".index.json");
  const std::string index_path = is_index ? path : folder_of(path) + "model.safetensors.index.json";
  if (!is_index && !is_present(index_path)) return load_by_name(checkpoint, path);

  checkpoint.description_paths.push_back(index_path);
  const JsonTree index = FT_TRY(read_json_object(index_path));
  const JsonTree& shard_of = index["weight_map"];
  const std::string name = path.substr(folder_of(path).size());
  const auto is_this_file = [&](const JsonTree& item) { return item.text == name; };
  if (is_index || std::ranges::any_of(shard_of.items, is_this_file))
    return load_indexed(checkpoint, index_path, shard_of);

  FT_TRY(load_by_name(checkpoint, path));
  if (checkpoint.tensors.empty() || !is_part_of_index(checkpoint, shard_of)) return {};
  return fail(Errc::invalid,
              "{} holds only {} of the {} tensors that {} lists; if it is a shard, name it {} again",
              printable(path), checkpoint.tensors.size(), shard_of.items.size(), printable(index_path),
              quote(shard_of[checkpoint.tensors.front().stored_name].text));
}

// The value under any of a setting's names; 0 if it is absent.
Result<uint64_t> configured_count(const JsonTree& config, std::initializer_list<std::string_view> keys) {
  uint64_t count = 0;
  for (const std::string_view key : keys) {
    const JsonTree& value = config[key];
    if (value.kind != JsonTree::Kind::null && value.kind != JsonTree::Kind::natural)
      return fail(Errc::invalid,
                  "the model's configuration must give {} as a whole number, with no quotes or point",
                  quote(key));
    count = std::max(count, value.number);
  }
  return count;
}

void warn_of_missing_layers(const Checkpoint& checkpoint, uint64_t configured) {
  std::set<std::string_view> layers;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    const std::string_view name = tensor.name, prefix = "blk.";
    if (name.starts_with(prefix)) layers.insert(name.substr(0, name.find('.', prefix.size())));
  }
  if (layers.size() < configured)
    warn(fmt::format(
        "the model's configuration has {} layers, but its weights only {}; a shard may be missing",
        configured, layers.size()));
}

}  // namespace

Result<Checkpoint> open_hugging_face(const std::string& path, const std::string& family) {
  Checkpoint checkpoint;
  const JsonTree config = FT_TRY(read_configuration(checkpoint, folder_of(path)));
  const auto architecture = configured_architecture(config, family);
  if (!architecture) return in_context(printable(path), architecture.error());
  FT_TRY(load_weights(checkpoint, path));

  const uint64_t query_heads = FT_TRY(configured_count(config, {"num_attention_heads", "n_heads"}));
  const uint64_t key_heads = FT_TRY(configured_count(config, {"num_key_value_heads", "n_kv_heads"}));
  const uint64_t head_rows = FT_TRY(configured_count(config, {"head_dim"}));
  const uint64_t width = FT_TRY(configured_count(config, {"hidden_size", "dim"}));
  const uint64_t experts = FT_TRY(configured_count(config, {"num_experts", "num_local_experts"}));
  const uint64_t layers = FT_TRY(configured_count(config, {"num_hidden_layers", "n_layers"}));
  checkpoint.architecture = architecture->empty() ? evident_architecture(checkpoint) : *architecture;
  checkpoint.heads = Heads{.queries = query_heads, .keys = key_heads, .rows = head_rows}.with_defaults(width);
  // transformers holds every family split-half, but GGUF interleaves only Llama's rows, as Mistral's own
  // files do.
  checkpoint.reordered_to_split_half =
      checkpoint.architecture == "llama" && has_stored_name_with(checkpoint, "self_attn.");
  const JsonTree& tied = config["tie_word_embeddings"];
  checkpoint.head_is_untied = tied.kind == JsonTree::Kind::boolean && tied.number == 0;

  const auto renamed = adopt_gguf_names(checkpoint.tensors, experts);
  if (!renamed) return in_context(printable(path), renamed.error());
  warn_of_missing_layers(checkpoint, layers);
  return checkpoint;
}

}  // namespace fttt::convert
