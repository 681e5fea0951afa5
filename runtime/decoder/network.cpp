#include "runtime/decoder/network.hpp"

#include <set>

#include "runtime/base/text.hpp"
#include "runtime/decoder/status.hpp"

namespace fttt::decoder {
namespace {

using Wanted = TensorSource::Wanted;

Result<Layer> gather_layer(const Settings& settings, const TensorSource& source, uint32_t index) {
  const auto open = [&](std::string_view module, std::string_view part, Wanted wanted) {
    return source.open(fmt::format("blk.{}.{}.{}", index, module, part), wanted);
  };
  // A bias that the first layer has is missing from any layer without it.
  const auto projection = [&](std::string_view module, Wanted wanted,
                              bool biased = false) -> Result<Projection> {
    Projection made;
    made.weight = FT_TRY(open(module, "weight", wanted));
    if (biased || source.has(fmt::format("blk.0.{}.bias", module)))
      made.bias = FT_TRY(open(module, "bias", {0, wanted.outputs}));
    return made;
  };
  const uint32_t hidden = settings.hidden, inner = settings.feed_forward;
  const uint32_t queries = settings.heads * settings.head_size, keys = settings.kv_heads * settings.head_size;
  Layer layer;
  layer.attention_norm = FT_TRY(open("attn_norm", "weight", {0, hidden}));
  layer.query = FT_TRY(projection("attn_q", {hidden, queries}, settings.qkv_biases));
  layer.key = FT_TRY(projection("attn_k", {hidden, keys}, settings.qkv_biases));
  layer.value = FT_TRY(projection("attn_v", {hidden, keys}, settings.qkv_biases));
  if (settings.head_norms) {
    layer.query_norm = FT_TRY(open("attn_q_norm", "weight", {0, settings.head_size}));
    layer.key_norm = FT_TRY(open("attn_k_norm", "weight", {0, settings.head_size}));
  }
  layer.output = FT_TRY(projection("attn_output", {queries, hidden}));
  layer.feed_forward_norm = FT_TRY(open("ffn_norm", "weight", {0, hidden}));
  layer.gate = FT_TRY(projection("ffn_gate", {hidden, inner}));
  layer.up = FT_TRY(projection("ffn_up", {hidden, inner}));
  layer.down = FT_TRY(projection("ffn_down", {inner, hidden}));
  return layer;
}

Result<ft_tt::Tensor> open_checked(const ft_tt_model* model, const std::string& name, Wanted wanted) {
  ft_tt_tensor* opened = nullptr;
  FT_TRY(own(ft_tt_model_open_tensor(model, name.c_str(), &opened)));
  ft_tt::Tensor tensor{opened};
  const ft_tt_tensor_info info = FT_TRY(own(tensor.info()));
  const Wanted given{info.is_weight != 0 ? info.rows : 0, info.columns};
  if (info.is_weight == 0 && info.rows != 1) {
    return fail(Errc::unsupported,
                "tensor {} was staged as {} equal rows; stage the model without broadcast norms", quote(name),
                info.rows);
  }
  if (info.experts != 1)
    return fail(Errc::unsupported, "tensor {} is a stack of experts, which the decoder does not implement",
                quote(name));
  if (given.inputs == wanted.inputs && given.outputs == wanted.outputs) return tensor;
  const auto words = [](Wanted shape) {
    return shape.inputs == 0 ? fmt::format("a vector of {}", shape.outputs)
                             : fmt::format("{} rows of {}", shape.outputs, shape.inputs);
  };
  return fail(Errc::invalid, "tensor {} is {}, but the model's settings call for {}", quote(name),
              words(given), words(wanted));
}

}  // namespace

Result<Network> Network::gather(Settings settings, const TensorSource& source) {
  Network network{std::move(settings)};
  const Wanted table{network.settings.hidden, network.settings.vocabulary};
  network.embedding = FT_TRY(source.open("token_embd.weight", table));
  for (uint32_t index = 0; index < network.settings.layers; index++)
    network.layers.push_back(FT_TRY(gather_layer(network.settings, source, index)));
  network.final_norm = FT_TRY(source.open("output_norm.weight", {0, table.inputs}));
  network.head.weight = FT_TRY(source.open("output.weight", table));
  if (source.has("output.bias")) network.head.bias = FT_TRY(source.open("output.bias", {0, table.outputs}));
  return network;
}

Result<Network> Network::of(const ft_tt_model* model, uint32_t context) {
  Settings settings = FT_TRY(read_settings(model, context));
  std::set<std::string> names;
  const ft_tt_model_info info =
      FT_TRY(own(ft_tt::detail::query<ft_tt_model_info>(ft_tt_model_get_info, model)));
  for (uint32_t index = 0; index < info.tensor_count; index++) {
    const char* name = nullptr;
    FT_TRY(own(ft_tt_model_get_tensor_name(model, index, &name)));
    names.insert(name);
  }
  std::set<std::string> unused = names;
  const TensorSource source{[&](const std::string& name) { return names.contains(name); },
                            [&](const std::string& name, Wanted wanted) {
                              unused.erase(name);
                              return open_checked(model, name, wanted);
                            }};
  Network network = FT_TRY(gather(std::move(settings), source));

  const std::string factors_name = "rope_freqs.weight";
  std::vector<float> factors(network.settings.frequencies.size());
  ft_tt::Tensor factors_on_card{nullptr};
  if (source.has(factors_name))
    factors_on_card = FT_TRY(source.open(factors_name, {0, static_cast<uint32_t>(factors.size())}));
  if (!unused.empty()) {
    return fail(Errc::unsupported, "the decoder cannot run a model with the tensor {}: it would ignore it",
                quote(*unused.begin()));
  }
  if (factors_on_card.get() != nullptr) {
    FT_TRY(own(factors_on_card.read(factors)));
    FT_TRY(network.settings.slow_down({factors.begin(), factors.end()}, factors_name));
  }
  return network;
}

}  // namespace fttt::decoder
