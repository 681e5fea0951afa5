#include "tests/cli/convert/folder.hpp"

#include <algorithm>
#include <cstdio>

#include "runtime/base/log.hpp"

namespace fttt::convert {

Folder Folder::decoder(const std::string& model_type) {
  const bool sparse = model_type == "mixtral" || model_type.ends_with("_moe");
  Folder folder;
  folder.config = {{"model_type", model_type}, {"hidden_size", 96},        {"num_hidden_layers", 2},
                   {"num_attention_heads", 2}, {"num_key_value_heads", 1}, {"head_dim", 8},
                   {"vocab_size", 10},         {"intermediate_size", 40},  {"tie_word_embeddings", false}};
  if (sparse) folder.config["num_experts"] = 2;
  if (sparse) folder.config[model_type == "mixtral" ? "intermediate_size" : "moe_intermediate_size"] = 32;
  if (model_type == "qwen2_moe") folder.config["shared_expert_intermediate_size"] = 40;

  std::string prefix;
  const auto add = [&](const std::string& name, std::vector<uint64_t> dims) {
    folder.tensors.emplace_back(prefix + name, std::move(dims), static_cast<int>(folder.tensors.size()));
  };
  const auto add_ffn = [&](const std::string& start, uint64_t width) {
    const bool numbered = model_type == "mixtral";
    add(start + (numbered ? "w1" : "gate_proj") + ".weight", {96, width});
    add(start + (numbered ? "w3" : "up_proj") + ".weight", {96, width});
    add(start + (numbered ? "w2" : "down_proj") + ".weight", {width, 96});
  };
  add("model.embed_tokens.weight", {96, 10});
  add("model.norm.weight", {96});
  add("lm_head.weight", {96, 10});
  for (const int layer : {0, 1}) {
    prefix = fmt::format("model.layers.{}.", layer);
    add("input_layernorm.weight", {96});
    add("post_attention_layernorm.weight", {96});
    for (const auto& [letter, rows] : {std::pair{'q', 16U}, {'k', 8U}, {'v', 8U}}) {
      add(fmt::format("self_attn.{}_proj.weight", letter), {96, rows});
      if (model_type.starts_with("qwen2")) add(fmt::format("self_attn.{}_proj.bias", letter), {rows});
      if (model_type.starts_with("qwen3") && letter != 'v')
        add(fmt::format("self_attn.{}_norm.weight", letter), {8});
    }
    add("self_attn.o_proj.weight", {16, 96});
    const std::string ffn = model_type == "mixtral" ? "block_sparse_moe." : "mlp.";
    if (!sparse) {
      add_ffn(ffn, 40);
      continue;
    }
    add(ffn + "gate.weight", {96, 2});
    for (const int expert : {0, 1}) add_ffn(fmt::format("{}experts.{}.", ffn, expert), 32);
    if (model_type != "qwen2_moe") continue;
    add_ffn("mlp.shared_expert.", 40);
    add("mlp.shared_expert_gate.weight", {96, 1});
  }
  return folder;
}

TestTensor& Folder::at(const std::string& name) {
  const auto found = std::ranges::find(tensors, name, &TestTensor::name);
  REQUIRE_MESSAGE(found != tensors.end(), name);
  return *found;
}

Folder& Folder::drop(const std::string& name) {
  tensors.erase(tensors.begin() + (&at(name) - tensors.data()));
  return *this;
}

Folder& Folder::fuse_experts() {
  std::map<std::string, std::vector<float>> fused;
  std::erase_if(tensors, [&](const TestTensor& tensor) {
    if (!test::contains(tensor.name, ".experts.")) return false;
    // decoder() lists them by expert, each gate before its up projection.
    auto& values = fused[tensor.name.substr(0, std::string_view{"model.layers.0."}.size()) + "mlp.experts." +
                         (tensor.dims[0] == 32 ? "down_proj" : "gate_up_proj")];
    values.insert(values.end(), tensor.values.begin(), tensor.values.end());
    return true;
  });
  for (const auto& [name, values] : fused) {
    const std::vector<uint64_t> down{32, 96, 2}, gate_up{96, 64, 2};
    tensors.emplace_back(name, name.ends_with("down_proj") ? down : gate_up).values = values;
  }
  return *this;
}

std::string Folder::save(const Workshop& workshop) const {
  std::remove((workshop.scratch / "config.json").c_str());
  if (!config.is_null()) workshop.put("config.json", config.dump());
  workshop.put("model.safetensors", safetensors_bytes(tensors));
  return workshop.scratch.path();
}

TestTensor transposed(const TestTensor& tensor) {
  TestTensor turned = tensor;
  const uint64_t columns = tensor.dims[0], rows = tensor.dims[1];
  std::swap(turned.dims[0], turned.dims[1]);
  for (size_t i = 0; i < tensor.values.size(); ++i) {
    const size_t inner = i % (rows * columns);
    turned.values[i - inner + inner % columns * rows + inner / columns] = tensor.values[i];
  }
  return turned;
}

std::string messages_of(const Workshop& workshop, const std::string& source, const Options& options) {
  std::string messages;
  set_log_callback(
      [](void* text, const char* message) { static_cast<std::string*>(text)->append(message) += '\n'; },
      &messages);
  const auto result = workshop.try_convert(source, options);
  set_log_callback(nullptr, nullptr);
  return result ? messages : messages + result.error().message + "\n";
}

}  // namespace fttt::convert
