#include "runtime/cli/bench/random_model.hpp"

#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/cli/common/choices.hpp"
#include "runtime/cli/common/usage.hpp"
#include "runtime/cli/matmul/operands.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::bench {
namespace {

// Source: each model's config.json.
constexpr std::pair<std::string_view, ModelShape> named_models[] = {
    {"llama3-8b", {32, 4096, 14336, 32, 8, 128, 128256}},
    {"llama3.2-1b", {16, 2048, 8192, 32, 8, 64, 128256}},
    {"llama3-70b", {80, 8192, 28672, 64, 8, 128, 128256}}};

decoder::Settings decoder_settings(const ModelShape& shape, uint32_t context) {
  return {.layers = shape.layers,
          .hidden = shape.hidden,
          .feed_forward = shape.feed_forward,
          .vocabulary = shape.vocabulary,
          .heads = shape.heads,
          .kv_heads = shape.kv_heads,
          .head_size = shape.head_size,
          .context = context,
          .qkv_biases = shape.biases,
          .head_norms = shape.head_norms,
          .epsilon = 1e-5F,
          .attention_scale = 1 / std::sqrt(static_cast<float>(shape.head_size)),
          .pairing = FT_TT_PAIRING_HALVES,
          .frequencies = decoder::rotary_frequencies(5e5, shape.head_size)};
}

Result<Tensor> random_row(Device& device, uint32_t columns) {
  Tensor row = FT_TRY(cards::create_tensor(device, 1, columns, tile::Format::fp32));
  FT_TRY(cards::write_tensor(device, row, cli::random_values(columns, 4)));
  row.read_only = true;  // As a staged model's are.
  return row;
}

// Any BF16 values make a valid cache, so its layout does not matter here.
Result<void> fill_cache(Device& device, const Tensor& cache) {
  if (cache.parts) {
    const std::vector<Device*> cards = cards::cards_of(device);
    for (size_t card = 0; card < cards.size(); card++) {
      if (const Tensor& part = (*cache.parts)[card]; part.keep) FT_TRY(fill_cache(*cards[card], part));
    }
    return {};
  }
  std::vector<uint16_t> block;
  for (const float value : cli::random_values(1 << 17, 5)) block.push_back(tile::to_bf16(value));
  const auto bytes = std::as_bytes(std::span{block});
  const uint64_t size = cache.bytes_per_bank();
  for (const Bank& bank : device.topology().banks) {
    FT_TRY(check_interrupt());
    for (uint64_t offset = 0; offset < size; offset += bytes.size()) {
      FT_TRY(device.card().write_unsettled(bank.noc0, cache.address + offset,
                                           bytes.first(std::min<uint64_t>(bytes.size(), size - offset))));
    }
  }
  return device.card().settle();
}

}  // namespace

std::vector<std::string> model_names() {
  std::vector<std::string> names;
  for (const auto& [name, shape] : named_models) names.emplace_back(name);
  return names;
}

Result<ModelShape> ModelShape::named(std::string_view name) {
  for (const auto& [known, shape] : named_models) {
    if (known == name) return shape;
  }
  return fail(cli::wrong_usage, "name a model with --model, or give its --shape");
}

Result<ModelShape> ModelShape::parse(const std::string& text) {
  constexpr uint32_t largest = 1 << 20, largest_head = 256;
  ModelShape shape{.layers = 2};
  const std::vector<std::string_view> words = cli::split_list(text);
  const std::array sizes{&shape.hidden,   &shape.feed_forward, &shape.heads,
                         &shape.kv_heads, &shape.head_size,    &shape.vocabulary};
  bool understood = words.size() >= sizes.size();
  for (size_t index = 0; understood && index < words.size(); index++) {
    if (index < sizes.size()) {
      *sizes[index] = cli::whole_number(words[index]).value_or(0);
      understood = *sizes[index] != 0 && *sizes[index] <= largest;
    } else {
      understood = words[index] == "biases" || words[index] == "head-norms";
      (words[index] == "biases" ? shape.biases : shape.head_norms) = true;
    }
  }
  if (!understood) {
    return fail(
        cli::wrong_usage,
        "--shape takes six sizes from 1 to {}, as in 3584,18944,28,4,128,152064,biases; {} is not that",
        largest, quote(text));
  }
  if (shape.heads % shape.kv_heads != 0 || shape.head_size % 2 != 0 || shape.head_size > largest_head) {
    return fail(cli::wrong_usage,
                "the KV heads must divide the heads, and a head's size must be even and at most {}",
                largest_head);
  }
  return shape;
}

Result<RandomModel> RandomModel::make(Rig& rig, const ModelShape& shape, tile::Format format,
                                      uint32_t context, decoder::Decoder::Options options) {
  std::map<std::string, Tensor> made;
  uint64_t layer_bytes = 0, head_bytes = 0;
  const auto open = [&](const std::string& name,
                        decoder::TensorSource::Wanted wanted) -> Result<ft_tt::Tensor> {
    const bool in_layer = name.starts_with("blk.");
    const std::string role = in_layer                      ? name.substr(name.find('.', 4))
                             : name == "token_embd.weight" ? "output.weight"
                                                           : name;
    if (!made.contains(role)) {
      Tensor tensor = FT_TRY(wanted.inputs == 0 ? random_row(rig.device(), wanted.outputs)
                                                : rig.random_weight(format, wanted.inputs, wanted.outputs));
      (in_layer ? layer_bytes : head_bytes) += tensor.shape.bytes();
      made.emplace(role, std::move(tensor));
    }
    return ft_tt::Tensor{new ft_tt_tensor{rig.shared_device(), made.at(role)}};
  };
  const decoder::TensorSource source{[](const std::string&) { return false; }, open};
  decoder::Network network = FT_TRY(decoder::Network::gather(decoder_settings(shape, context), source));
  options.one_cache = true;
  ft_tt::Device device{new ft_tt_device{rig.shared_device()}};
  decoder::Decoder decoder = FT_TRY(decoder::Decoder::open(std::move(device), std::move(network), options));
  FT_TRY(fill_cache(rig.device(), decoder.caches().front().get()->tensor));
  return RandomModel{std::move(decoder), layer_bytes, head_bytes};
}

}  // namespace fttt::bench
