#include "loader/convert/gguf_shapes.hpp"

#include <array>
#include <set>

#include "loader/convert/container.hpp"
#include "loader/convert/gguf_roles.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Architectures that llama.cpp builds with just the shapes below. Others give the same names other shapes.
constexpr std::string_view plain_transformers =
    "llama mistral3 granite granitemoe minicpm smollm3 ernie4_5 internlm2 command-r cohere2 olmo olmo2 qwen2 "
    "qwen2moe qwen2vl qwen3 qwen3moe qwen3vl qwen3vlmoe gemma gemma2 gemma3 gpt2 bert phi2 phi3 starcoder2 "
    "falcon glm4";
// These have the same shapes, but not the same tensors in every layer.
constexpr std::string_view plain_in_part = "deci lfm2 mamba mamba2 t5 t5encoder";

enum class GgufAxis : uint8_t {
  none,
  any,
  width,
  vocabulary,
  queries,
  keys,
  values,
  fused,
  attended,
  hidden,
  up,
  expert_hidden,
  experts
};

struct ModuleShape {
  std::string_view modules;
  std::array<GgufAxis, 3> axes;  // Of the weight, fastest axis first. A bias lacks the first of several.
};

constexpr ModuleShape module_shapes[] = {
    {"token_embd output", {GgufAxis::width, GgufAxis::vocabulary}},
    {"output_norm attn_norm ffn_norm post_attention_norm post_ffw_norm attn_output_norm layer_output_norm",
     {GgufAxis::width}},
    {"attn_q cross_attn_q", {GgufAxis::width, GgufAxis::queries}},
    {"attn_k cross_attn_k", {GgufAxis::width, GgufAxis::keys}},
    {"attn_v cross_attn_v", {GgufAxis::width, GgufAxis::values}},
    {"attn_qkv", {GgufAxis::width, GgufAxis::fused}},
    {"attn_output attn_o cross_attn_o", {GgufAxis::attended, GgufAxis::width}},
    {"ffn_gate", {GgufAxis::width, GgufAxis::hidden}},
    {"ffn_up", {GgufAxis::width, GgufAxis::up}},
    {"ffn_down", {GgufAxis::hidden, GgufAxis::width}},
    {"ffn_gate_inp", {GgufAxis::width, GgufAxis::experts}},
    {"ffn_gate_exps ffn_up_exps", {GgufAxis::width, GgufAxis::expert_hidden, GgufAxis::experts}},
    {"ffn_down_exps", {GgufAxis::expert_hidden, GgufAxis::width, GgufAxis::experts}},
    {"position_embd ffn_gate_shexp ffn_up_shexp ssm_in shortconv.in_proj", {GgufAxis::width, GgufAxis::any}},
    {"ffn_down_shexp ssm_out shortconv.out_proj", {GgufAxis::any, GgufAxis::width}},
};

// Empty for a tensor that the table lacks.
std::vector<GgufAxis> gguf_axes_of(const GgufName& name) {
  std::vector<GgufAxis> axes;
  if (!is_listed(name.parameter, "weight bias") ||
      (!name.stack.empty() && !is_listed(name.stack, "enc. dec.")))
    return axes;
  for (const ModuleShape& shape : module_shapes) {
    if (is_listed(name.module, shape.modules))
      axes.assign(shape.axes.begin(), std::ranges::find(shape.axes, GgufAxis::none));
  }
  if (name.parameter == "bias" && axes.size() > 1) axes.erase(axes.begin());
  return axes;
}

// The setting that decides the size of an axis, or does so together with the size of a head.
std::string_view setting_behind(GgufAxis axis) {
  switch (axis) {
    case GgufAxis::vocabulary:
      return "vocab_size";
    case GgufAxis::queries:
    case GgufAxis::attended:
    case GgufAxis::fused:
      return "attention.head_count";
    case GgufAxis::keys:
    case GgufAxis::values:
      return "attention.head_count_kv";
    case GgufAxis::hidden:
    case GgufAxis::up:
      return "feed_forward_length";
    case GgufAxis::expert_hidden:
      return "expert_feed_forward_length";
    case GgufAxis::experts:
      return "expert_count";
    default:
      return "embedding_length";
  }
}

// To ggml, [n] and [n, 1] are one shape.
uint64_t extent_at(const SourceTensor& tensor, size_t axis) {
  return axis < tensor.dims.size() ? tensor.dims[axis] : 1;
}

class GgufShapeCheck {
 public:
  GgufShapeCheck(std::span<SourceTensor> tensors, const GgufMetadata& metadata)
      : tensors_{tensors}, metadata_{metadata} {
    for (SourceTensor& tensor : tensors) by_name_.emplace(tensor.name, &tensor);
  }

  void run() {
    const bool is_regular = is_listed(metadata_.architecture(), plain_transformers);
    const bool has_width = setting("embedding_length") != 0;
    const bool is_plain = has_width && (is_regular || is_listed(metadata_.architecture(), plain_in_part));
    for (SourceTensor& tensor : tensors_) {
      const GgufName name = GgufName::parse(tensor.name);
      const std::vector<GgufAxis> axes = gguf_axes_of(name);
      if (axes.empty()) continue;
      if (axes[0] == GgufAxis::width && tensor.dims[0] == setting("embedding_length"))
        borne_out_.insert("embedding_length");
      if (is_plain) compare_with_settings(tensor, name, axes);
      if (name.parameter == "weight" && axes.size() == 2) compare_with_bias(tensor);
    }
    judge();
    if (has_width && is_regular) warn_of_missing_tensors();
    if (has_width && !is_regular) warn_of_missing_layers();
  }

 private:
  struct Objection {
    SourceTensor* tensor;
    std::string_view setting;  // It stands if other tensors bear this out.
    std::string text;
  };

  uint64_t setting(std::string_view name, uint64_t layer = 0) const {
    return metadata_.item(metadata_.key_of(name), layer);
  }

  // 0 if the settings leave it open.
  uint64_t size_of(GgufAxis axis, uint64_t layer) const {
    const uint64_t stated = setting(setting_behind(axis), layer);
    switch (axis) {
      case GgufAxis::any:
        return 0;
      case GgufAxis::vocabulary:
        return stated != 0 ? stated : metadata_.length("tokenizer.ggml.tokens");
      case GgufAxis::expert_hidden:
        return stated == 0 && metadata_.architecture() == "llama" ? size_of(GgufAxis::hidden, layer) : stated;
      case GgufAxis::width:
      case GgufAxis::hidden:
      case GgufAxis::up:
      case GgufAxis::experts:
        return stated;
      default:
        return attention_rows(axis, metadata_.heads(layer));
    }
  }

  uint64_t attention_rows(GgufAxis axis, const Heads& heads) const {
    uint64_t value_rows = setting("attention.value_length");
    if (value_rows == 0 && setting("attention.key_length") == 0) value_rows = heads.rows;
    if (heads.keys == 0) return 0;  // Where a layer has no attention, its tensors serve something else.
    if (axis == GgufAxis::queries) return heads.queries * heads.rows;
    if (axis == GgufAxis::keys) return heads.keys * heads.rows;
    if (axis == GgufAxis::values) return heads.keys * value_rows;
    if (axis == GgufAxis::attended) return heads.queries * value_rows;
    return value_rows == 0 ? 0 : (heads.queries + heads.keys) * heads.rows + heads.keys * value_rows;
  }

  void compare_with_settings(SourceTensor& tensor, const GgufName& name, std::span<const GgufAxis> axes) {
    const uint64_t layer = name.layer.value_or(0);
    std::vector<uint64_t> expected;
    std::vector<std::string_view> contradicted;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const uint64_t found = extent_at(tensor, axis);
      uint64_t size = size_of(axes[axis], layer);
      // With no gate beside it, ffn_up may hold the gate too.
      if (axes[axis] == GgufAxis::up && found == 2 * size &&
          !by_name_.contains(fmt::format("{}blk.{}.ffn_gate.weight", name.stack, layer)))
        size = found;
      expected.push_back(size != 0 ? size : found);
      if (size == found) borne_out_.insert(setting_behind(axes[axis]));
      if (expected.back() != found) contradicted.push_back(setting_behind(axes[axis]));
    }
    if (contradicted.empty() && element_count(tensor.dims) != element_count(expected))
      contradicted.push_back(setting_behind(GgufAxis::width));
    for (const std::string_view setting : contradicted) {
      objections_.push_back(
          {&tensor, setting,
           fmt::format("tensor {} has shape {}, but {} and the file's other settings make it {}",
                       quote(tensor.name), numpy_shape(tensor.dims), printable(metadata_.key_of(setting)),
                       numpy_shape(expected))});
    }
  }

  void compare_with_bias(SourceTensor& weight) {
    const auto found = by_name_.find(weight.name.substr(0, weight.name.rfind('.')) + ".bias");
    if (found == by_name_.end() || weight.dims.size() != 2) return;
    const SourceTensor& bias = *found->second;
    if (element_count(bias.dims) == weight.dims[1]) return;
    objections_.push_back(
        {&weight, setting_behind(GgufAxis::width),
         fmt::format("tensor {}, of shape {}, does not have the outputs of its bias {}, of shape {}",
                     quote(weight.name), numpy_shape(weight.dims), quote(bias.name),
                     numpy_shape(bias.dims))});
  }

  void judge() {
    std::set<std::string_view> doubted;
    for (const auto& [tensor, setting, text] : objections_) {
      if (!borne_out_.contains(setting)) {
        if (doubted.insert(setting).second) warn(text + "; its shape is kept");
      } else if (tensor->fault.empty()) {
        tensor->fault = text + "; the file is damaged or was written wrongly, so download or make it again";
      }
    }
  }

  // A limit keeps a damaged count from costing time.
  uint64_t layers() const { return std::min(setting("block_count"), limits::tensors); }

  void warn_of_missing_tensors() const {
    // A layer needs the first module of each list, or any other of that list in its place.
    static constexpr std::string_view needs[] = {"attn_q attn_qkv",
                                                 "attn_k attn_qkv",
                                                 "attn_v attn_qkv",
                                                 "attn_output",
                                                 "ffn_up ffn_up_exps ffn_gate_up_exps ffn_up.0",
                                                 "ffn_down ffn_down_exps ffn_down.0"};
    std::set<std::pair<uint64_t, std::string_view>> met;
    for (const SourceTensor& tensor : tensors_) {
      const GgufName name = GgufName::parse(tensor.name);
      if (!name.layer || !name.stack.empty() || name.parameter != "weight") continue;
      for (const std::string_view need : needs) {
        if (is_listed(name.module, need)) met.emplace(*name.layer, need);
      }
    }
    std::string first = layers() == 0 || by_name_.contains("token_embd.weight") ? "" : "token_embd.weight";
    uint64_t missing = first.empty() ? 0 : 1;
    for (uint64_t layer = 0; layer < layers(); ++layer) {
      for (const std::string_view need : needs) {
        if (!met.contains({layer, need}) && missing++ == 0)
          first = fmt::format("blk.{}.{}.weight", layer, need.substr(0, need.find(' ')));
      }
    }
    if (missing != 0)
      warn(fmt::format("the model lacks {}{}", quote(first),
                       missing == 1 ? "" : fmt::format(" and {} more matrices", missing - 1)));
  }

  void warn_of_missing_layers() const {
    std::set<uint64_t> present;
    for (const SourceTensor& tensor : tensors_) {
      if (const auto layer = GgufName::parse(tensor.name).layer) present.insert(*layer);
    }
    // Some architectures leave a layer empty, so only a missing end shows anything.
    if (layers() != 0 && present.lower_bound(layers() - 1) == present.end())
      warn(fmt::format("the model has {} layers, but no tensor of the last", setting("block_count")));
  }

  std::span<SourceTensor> tensors_;
  const GgufMetadata& metadata_;
  std::map<std::string_view, SourceTensor*> by_name_;
  std::set<std::string_view> borne_out_;  // Settings that some tensor agrees with.
  std::vector<Objection> objections_;
};

}  // namespace

void check_gguf_shapes(std::span<SourceTensor> tensors, const GgufMetadata& metadata) {
  GgufShapeCheck{tensors, metadata}.run();
}

}  // namespace fttt::convert
