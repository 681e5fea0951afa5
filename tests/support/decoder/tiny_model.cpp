#include "tests/support/decoder/tiny_model.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>
#include <random>

#include "loader/convert/convert.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/file.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::test {
namespace {

using Scaling = TinyShape::Scaling;

std::string transformers_name(const std::string& name) {
  static const std::map<std::string, std::string> modules = {{"token_embd", "model.embed_tokens"},
                                                             {"output_norm", "model.norm"},
                                                             {"output", "lm_head"},
                                                             {"attn_norm", "input_layernorm"},
                                                             {"attn_q", "self_attn.q_proj"},
                                                             {"attn_k", "self_attn.k_proj"},
                                                             {"attn_v", "self_attn.v_proj"},
                                                             {"attn_output", "self_attn.o_proj"},
                                                             {"attn_q_norm", "self_attn.q_norm"},
                                                             {"attn_k_norm", "self_attn.k_norm"},
                                                             {"ffn_gate", "mlp.gate_proj"},
                                                             {"ffn_norm", "post_attention_layernorm"},
                                                             {"ffn_up", "mlp.up_proj"},
                                                             {"ffn_down", "mlp.down_proj"}};
  const size_t end = name.rfind('.');
  const size_t start = name.rfind('.', end - 1) + 1;
  const std::string layer = start == 0 ? "" : "model.layers" + name.substr(3, start - 3);
  return layer + modules.at(name.substr(start, end - start)) + name.substr(end);
}

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string bytes_of(const std::vector<float>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
}

std::string gguf_string(const std::string& text) { return bytes_of<uint64_t>(text.size()) + text; }

// A Llama GGUF makes neighbours of the rows that transformers has half a head apart.
void interleave_heads(TinyModel::Matrix& matrix, uint32_t head_size) {
  const size_t width = matrix.rows == 0 ? 1 : matrix.columns;
  const std::vector<float> halves = matrix.values;
  for (size_t row = 0; row < halves.size() / width; row++) {
    const size_t slot = row % head_size;
    const size_t from = row - slot + slot % 2 * (head_size / 2) + slot / 2;
    std::copy_n(&halves[from * width], width, &matrix.values[row * width]);
  }
}

}  // namespace

const std::vector<TinyShape>& tiny_shapes() {
  static const std::vector<TinyShape> shapes = {
      {"plain"},
      {.name = "llama3",
       .heads = 4,
       .kv_heads = 2,
       .head_size = 64,
       .tied = true,
       .scaling = Scaling::llama3,
       .tokens = 70},
      {.name = "long", .heads = 2, .head_size = 64, .layers = 1, .tokens = 530},
      {"biased", "llama", 72, 100, 3, 3, 100, 77, 2, false, true, Scaling::linear},
      {.name = "mistral",
       .family = "mistral",
       .hidden = 200,
       .feed_forward = 136,
       .heads = 9,
       .head_size = 128,
       .tokens = 34},
      {.name = "qwen2",
       .family = "qwen2",
       .hidden = 160,
       .heads = 2,
       .head_size = 80,
       .vocabulary = 1100,
       .tied = true},
      {.name = "qwen3",
       .family = "qwen3",
       .hidden = 88,
       .heads = 2,
       .kv_heads = 2,
       .head_size = 256,
       .tokens = 36},
      {.name = "qwen3-odd",
       .family = "qwen3",
       .hidden = 50,
       .feed_forward = 33,
       .head_size = 120,
       .tokens = 135}};
  return shapes;
}

const TinyShape& tiny_shape(std::string_view name) {
  return tiny_shapes().at(std::ranges::find(tiny_shapes(), name, &TinyShape::name) - tiny_shapes().begin());
}

TinyModel::TinyModel(TinyShape given) : shape{std::move(given)} {
  std::mt19937 random{shape.hidden + shape.head_size};
  const auto add = [&](const std::string& name, uint32_t rows, uint32_t columns, double mean,
                       double deviation) {
    Matrix& matrix =
        tensors[name] = {rows, columns, std::vector<float>(size_t{std::max(rows, 1U)} * columns)};
    for (float& value : matrix.values) {
      const double even = 2.0 * random() / std::mt19937::max() - 1;
      value =
          tile::from_bf16(tile::to_bf16(static_cast<float>(mean + even * std::numbers::sqrt3 * deviation)));
    }
  };
  const auto add_gain = [&](const std::string& name, uint32_t size) {
    add(name + ".weight", 0, size, 1, 0.3);
  };
  const auto add_projection = [&](const std::string& name, uint32_t outputs, uint32_t inputs, bool biased) {
    add(name + ".weight", outputs, inputs, 0, 1 / std::sqrt(inputs));
    if (biased || shape.all_biases) add(name + ".bias", 0, outputs, 0, 0.3);
  };
  // The embedding is small, so that the layers decide the logits and a fault in them shows.
  add("token_embd.weight", shape.vocabulary, shape.hidden, 0, 1 / std::sqrt(shape.hidden));
  const uint32_t queries = shape.heads * shape.head_size, keys = shape.kv_heads * shape.head_size;
  for (uint32_t layer = 0; layer < shape.layers; layer++) {
    const std::string prefix = fmt::format("blk.{}.", layer);
    add_gain(prefix + "attn_norm", shape.hidden);
    add_projection(prefix + "attn_q", queries, shape.hidden, shape.family == "qwen2");
    add_projection(prefix + "attn_k", keys, shape.hidden, shape.family == "qwen2");
    add_projection(prefix + "attn_v", keys, shape.hidden, shape.family == "qwen2");
    if (shape.family == "qwen3") {
      add_gain(prefix + "attn_q_norm", shape.head_size);
      add_gain(prefix + "attn_k_norm", shape.head_size);
    }
    add_projection(prefix + "attn_output", shape.hidden, queries, false);
    add_gain(prefix + "ffn_norm", shape.hidden);
    add_projection(prefix + "ffn_gate", shape.feed_forward, shape.hidden, false);
    add_projection(prefix + "ffn_up", shape.feed_forward, shape.hidden, false);
    add_projection(prefix + "ffn_down", shape.hidden, shape.feed_forward, false);
  }
  add_gain("output_norm", shape.hidden);
  if (!shape.tied) add("output.weight", shape.vocabulary, shape.hidden, 0, 1 / std::sqrt(shape.hidden));

  const auto set = [&](const std::string& key, auto value) { config[key] = fmt::format("{}", value); };
  set("model_type", '"' + shape.family + '"');
  set("hidden_size", shape.hidden);
  set("intermediate_size", shape.feed_forward);
  set("num_attention_heads", shape.heads);
  set("num_key_value_heads", shape.kv_heads);
  set("head_dim", shape.head_size);
  set("vocab_size", shape.vocabulary);
  set("num_hidden_layers", shape.layers);
  set("tie_word_embeddings", shape.tied);
  set("rms_norm_eps", epsilon);
  set("rope_theta", rotary_base);
  set("max_position_embeddings", 1024);
  if (shape.all_biases) config["attention_bias"] = config["mlp_bias"] = "true";
  if (shape.scaling == Scaling::linear)
    set("rope_scaling", fmt::format(R"({{"rope_type": "linear", "factor": {:.1f}}})", scaling_factor));
  if (shape.scaling == Scaling::llama3) {
    set("rope_scaling",
        fmt::format(R"({{"rope_type": "llama3", "factor": {:.1f}, "low_freq_factor": {:.1f}, )"
                    R"("high_freq_factor": {:.1f}, "original_max_position_embeddings": {}}})",
                    scaling_factor, llama3_low, llama3_high, llama3_context));
  }
}

std::vector<double> TinyModel::llama3_factors() const {
  std::vector<double> factors;
  for (uint32_t pair = 0; pair < shape.head_size / 2; pair++) {
    const double wavelength = 2 * std::numbers::pi * std::pow(rotary_base, 2.0 * pair / shape.head_size);
    const double kept =
        std::clamp((llama3_context / wavelength - llama3_low) / (llama3_high - llama3_low), 0.0, 1.0);
    factors.push_back(1 / (kept + (1 - kept) / scaling_factor));
  }
  return factors;
}

Result<std::string> TinyModel::save_folder(const std::string& folder) const {
  std::vector<std::string> members;
  std::string data;
  for (const auto& [name, matrix] : tensors) {
    const size_t start = data.size();
    data += bytes_of(matrix.values);
    members.push_back(fmt::format(
        R"("{}": {{"dtype": "F32", "shape": [{}{}], "data_offsets": [{}, {}]}})", transformers_name(name),
        matrix.rows == 0 ? "" : fmt::format("{}, ", matrix.rows), matrix.columns, start, data.size()));
  }
  const std::string header =
      fmt::format(R"({{"__metadata__": {{"format": "pt"}}, {}}})", fmt::join(members, ", "));
  FT_TRY(write_whole_file(folder + "/model.safetensors", gguf_string(header) + data));
  members.clear();
  for (const auto& [key, value] : config) members.push_back(fmt::format(R"("{}": {})", key, value));
  FT_TRY(write_whole_file(folder + "/config.json", fmt::format("{{{}}}", fmt::join(members, ", "))));
  return folder;
}

Result<std::string> TinyModel::save_gguf(const std::string& path) const {
  constexpr uint32_t version = 3, type_uint32 = 4, type_float = 6, type_string = 8;
  constexpr size_t alignment = 32;
  const std::string architecture = shape.family == "mistral" ? "llama" : shape.family;
  const std::map<std::string, uint32_t> counts = {{"block_count", shape.layers},
                                                  {"embedding_length", shape.hidden},
                                                  {"feed_forward_length", shape.feed_forward},
                                                  {"attention.head_count", shape.heads},
                                                  {"attention.head_count_kv", shape.kv_heads},
                                                  {"attention.key_length", shape.head_size},
                                                  {"attention.value_length", shape.head_size},
                                                  {"context_length", 1024}};
  std::map<std::string, float> numbers = gguf_numbers;
  numbers.insert({{"attention.layer_norm_rms_epsilon", epsilon}, {"rope.freq_base", rotary_base}});
  if (shape.scaling == Scaling::linear) numbers["rope.scaling.factor"] = scaling_factor;
  std::map<std::string, Matrix> stored = tensors;
  if (shape.scaling == Scaling::llama3) {
    const std::vector<double> factors = llama3_factors();
    stored["rope_freqs.weight"] = {0, shape.head_size / 2, {factors.begin(), factors.end()}};
  }

  std::string head = "GGUF" + bytes_of(version) + bytes_of<uint64_t>(stored.size()) +
                     bytes_of<uint64_t>(1 + counts.size() + numbers.size());
  head += gguf_string("general.architecture") + bytes_of(type_string) + gguf_string(architecture);
  const auto add_key = [&](const std::string& key, uint32_t type, auto value) {
    head += gguf_string(architecture + "." + key) + bytes_of(type) + bytes_of(value);
  };
  for (const auto& [key, count] : counts) add_key(key, type_uint32, count);
  for (const auto& [key, number] : numbers) add_key(key, type_float, number);
  std::string data;
  for (auto& [name, matrix] : stored) {
    if (architecture == "llama" && (name.find("attn_q.") != name.npos || name.find("attn_k.") != name.npos))
      interleave_heads(matrix, shape.head_size);
    head +=
        gguf_string(name) + bytes_of<uint32_t>(matrix.rows == 0 ? 1 : 2) + bytes_of<uint64_t>(matrix.columns);
    if (matrix.rows != 0) head += bytes_of<uint64_t>(matrix.rows);
    head += bytes_of<uint32_t>(0) + bytes_of<uint64_t>(data.size());  // F32, and where it starts.
    data += bytes_of(matrix.values);
    data.resize(round_up(data.size(), alignment));
  }
  head.resize(round_up(head.size(), alignment));
  FT_TRY(write_whole_file(path, head + data));
  return path;
}

std::vector<uint32_t> random_tokens(uint32_t count, uint32_t vocabulary, uint32_t seed) {
  std::mt19937 random{seed};
  std::vector<uint32_t> tokens(count);
  for (uint32_t& token : tokens) token = random() % vocabulary;
  return tokens;
}

Result<std::string> convert_model(const std::string& source, const std::string& artifact,
                                  const convert::Options& options) {
  const convert::Checkpoint checkpoint = FT_TRY(convert::open_checkpoint(source));
  const convert::Plan plan = FT_TRY(convert::make_plan(checkpoint, options));
  FT_TRY(convert::write_artifact(checkpoint, plan, artifact, 1));
  return artifact;
}

}  // namespace fttt::test
