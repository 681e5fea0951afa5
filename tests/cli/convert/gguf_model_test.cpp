// What a GGUF's names and settings mean: roles, shapes and the rotary order.
#include <cmath>
#include <numeric>

#include "tests/cli/convert/fixture.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/property.hpp"

namespace fttt::convert {
namespace {

struct GgufModel {
  // One value is stored as a number, and several as an array.
  std::string bytes() const {
    GgufBuilder gguf{tensors};
    gguf.text("general.architecture", architecture);
    for (const auto& [setting, values] : settings) {
      std::string stored = values.size() == 1 ? raw(5U) : raw(9U) + raw(5U) + raw<uint64_t>(values.size());
      for (const uint64_t value : values) stored += raw(static_cast<int32_t>(value));
      gguf.keyed(architecture + "." + setting, stored);
    }
    return gguf.bytes();
  }

  std::string architecture;
  std::vector<TestTensor> tensors;
  std::map<std::string, std::vector<uint64_t>> settings = {};
};

// Two layers that differ in their head counts and hidden sizes. No matrix is square.
GgufModel uneven_llama() {
  GgufModel model{"llama",
                  {{"token_embd.weight", {10, 7}}, {"output_norm.weight", {10}}, {"output.weight", {10, 7}}},
                  {{"block_count", {2}},
                   {"embedding_length", {10}},
                   {"vocab_size", {7}},
                   {"feed_forward_length", {14, 18}},
                   {"attention.head_count", {4, 6}},
                   {"attention.head_count_kv", {2, 3}},
                   {"attention.key_length", {4}},
                   {"attention.value_length", {3}}}};
  for (uint64_t layer = 0; layer < 2; ++layer) {
    const uint64_t keys = 2 + layer, hidden = 14 + 4 * layer;
    const std::vector<TestTensor> tensors = {
        {"attn_norm.weight", {10}},        {"attn_q.weight", {10, 8 * keys}},
        {"attn_q.bias", {8 * keys}},       {"attn_k.weight", {10, 4 * keys}},
        {"attn_v.weight", {10, 3 * keys}}, {"attn_output.weight", {6 * keys, 10}},
        {"ffn_gate.weight", {10, hidden}}, {"ffn_up.weight", {10, hidden}},
        {"ffn_down.weight", {hidden, 10}}};
    for (const TestTensor& tensor : tensors)
      model.tensors.push_back({fmt::format("blk.{}.{}", layer, tensor.name), tensor.dims});
  }
  return model;
}

GgufModel two_heads_of(const std::string& architecture) {
  return {architecture,
          {{"blk.0.attn_q.weight", {8, 8}}, {"blk.0.attn_k.weight", {8, 8}}},
          {{"embedding_length", {8}}, {"attention.head_count", {2}}}};
}

TEST_CASE_FIXTURE(Workshop, "the tensors of other architectures convert with no options and no guess") {
  using enum fttw::Role;
  struct Row {
    const char *architecture, *name;
    fttw::Role role;
    tile::Format format = tile::Format::bfp8;
  };
  const Row rows[] = {{"gpt2", "position_embd.weight", embedding},
                      {"bert", "token_types.weight", embedding},
                      {"bert", "cls.output.weight", projection},
                      {"t5", "enc.blk.0.attn_rel_b.weight", embedding},
                      {"t5", "dec.blk.11.cross_attn_o.weight", attention},
                      {"mamba", "blk.0.ssm_in.weight", ssm_in},
                      {"mamba", "blk.0.ssm_x.weight", projection},
                      {"mamba2", "blk.0.ssm_d", norm, tile::Format::fp32},
                      {"lfm2", "blk.0.shortconv.in_proj.weight", projection},
                      {"lfm2", "blk.0.shortconv.conv.weight", ssm_conv, tile::Format::fp32},
                      {"gemma3n", "blk.0.laurel_l.weight", projection},
                      {"qwen3next", "blk.0.ssm_ba.weight", ssm_gate, tile::Format::bf16},
                      {"rwkv7", "blk.0.time_mix_lerp_fused.weight", bias, tile::Format::fp32},
                      {"glm4moe", "blk.9.nextn.embed_tokens.weight", embedding},
                      {"wavtokenizer-dec", "convnext.3.dw.weight", ssm_conv, tile::Format::fp32}};
  const test::CaughtWarnings warnings;
  for (const Row& row : rows) {
    INFO(std::string{row.name});
    const std::string path = put("a.gguf", GgufModel{row.architecture, {{row.name, {5, 3}}}}.bytes());
    const fttw::Entry entry = entry_of(convert(path), row.name);
    CHECK(fttw::role_of(entry) == row.role);
    CHECK(fttw::format_of(entry) == row.format);
    CHECK(values_of(convert(path, with(Preset::fp32)), row.name) == distinct_values(15));
  }
  CHECK(warnings.lines.empty());
}

TEST_CASE_FIXTURE(Workshop, "a name that llama.cpp does not have gets a role by a guess, which is printed") {
  GgufModel model{"future",
                  {{"blk.0.mixer.weight", {4, 2}}, {"age_embd.weight", {4, 2}}, {"stem", {3, 3, 2, 2}}}};
  const test::CaughtWarnings warnings;
  const fttw::Artifact artifact = convert(put("a.gguf", model.bytes()));
  for (const auto& [name, role] : {std::pair{"blk.0.mixer.weight", fttw::Role::projection},
                                   {"age_embd.weight", fttw::Role::embedding},
                                   {"stem", fttw::Role::ssm_conv}}) {
    CHECK(fttw::role_of(entry_of(artifact, name)) == role);
    CHECK(std::ranges::count_if(warnings.lines,
                                [name = name](auto& line) { return test::contains(line, name); }) == 1);
  }
  model.architecture = "llama";
  check_says(refusal(put("a.gguf", model.bytes())), "the role of matrix 'blk.0.mixer.weight' is unknown");
}

TEST_CASE_FIXTURE(Workshop, "GGUFs by llama.cpp's converter agree with their settings") {
  const test::CaughtWarnings warnings;
  for (const std::string family : {"llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"})
    convert(sample(family + ".gguf"));
  convert(put("a.gguf", uneven_llama().bytes()));
  CHECK(warnings.lines.empty());
}

TEST_CASE_FIXTURE(Workshop, "any one tensor of a GGUF that is transposed or reshaped is refused by name") {
  const GgufModel model = uneven_llama();
  for (size_t i = 0; i < model.tensors.size(); ++i) {
    const std::string& name = model.tensors[i].name;
    const std::vector<uint64_t>& dims = model.tensors[i].dims;
    std::vector<std::vector<uint64_t>> wrong(3, dims);
    wrong[0].front() += 1;
    wrong[1].back() *= 2;
    wrong[2].push_back(2);
    if (dims.size() == 2) wrong.insert(wrong.end(), {{dims[1], dims[0]}, {dims[0] * dims[1]}});
    for (const std::vector<uint64_t>& shape : wrong) {
      GgufModel changed = model;
      changed.tensors[i] = {name, shape};
      check_says(refusal(put("a.gguf", changed.bytes())), "'" + name + "'");
    }
    Options options;
    options.skips = {{name == "blk.0.attn_q.bias" || name == "blk.1.attn_q.bias" ? "*attn_q*" : name, true}};
    CHECK(try_convert(scratch / "a.gguf", options).has_value());
  }
}

TEST_CASE_FIXTURE(Workshop, "in any architecture, a matrix must have the outputs of its bias") {
  const GgufModel model{
      "future",
      {{"token_embd.weight", {4, 9}}, {"blk.0.attn_qkv.weight", {12, 4}}, {"blk.0.attn_qkv.bias", {12}}},
      {{"embedding_length", {4}}}};
  check_says(refusal(put("a.gguf", model.bytes())),
             "'blk.0.attn_qkv.weight', of shape [4, 12], does not have the outputs of its bias");
}

TEST_CASE_FIXTURE(Workshop, "a setting that no tensor bears out, or a missing matrix, only draws a warning") {
  GgufModel model = uneven_llama();
  const std::string expected = before_trailer(converted_bytes(put("a.gguf", model.bytes())));
  const test::CaughtWarnings warnings;
  model.settings["vocab_size"] = {5};
  CHECK((before_trailer(converted_bytes(put("a.gguf", model.bytes()))) == expected));
  check_says(warnings.lines.at(0), "llama.vocab_size");

  model.tensors.pop_back();
  convert(put("a.gguf", model.bytes()));
  check_says(warnings.lines.back(), "lacks 'blk.1.ffn_down.weight'");
  model.architecture = "future";
  model.settings["block_count"] = {3};
  convert(put("a.gguf", model.bytes()));
  check_says(warnings.lines.back(), "has 3 layers, but no tensor of the last");
}

TEST_CASE_FIXTURE(Workshop, "only architectures that are known to be interleaved are reordered") {
  const Options options = with(Preset::fp32, Rope::split_half);
  for (const char* architecture : {"llama", "llama4", "glm4", "granite", "command-r", "olmo", "minicpm"})
    CHECK(convert(put("a.gguf", two_heads_of(architecture).bytes()), options).header().flags == 1);
  for (const char* architecture : {"bert", "minimax-m2", "minimax-01", "olmo2", "minicpm3", "llada-moe",
                                   "gpt2", "t5", "starcoder", "deepseek2", "mistral4", "future", ""}) {
    const std::string path = put("a.gguf", two_heads_of(architecture).bytes());
    check_says(refusal(path, options), "not known to start with interleaved rotary rows");
    const fttw::Artifact artifact = convert(path, with(Preset::fp32, Rope::gguf));
    CHECK(artifact.header().flags == 0);
    CHECK(values_of(artifact, "blk.0.attn_q.weight") == distinct_values(64));
  }

  GgufModel glm = two_heads_of("glm4");
  glm.settings["rope.dimension_sections"] = {1, 1, 0, 0};
  check_says(refusal(put("a.gguf", glm.bytes()), options), "split-half already");
  glm.settings["rope.dimension_sections"] = {0, 0, 0, 0};
  CHECK(convert(put("a.gguf", glm.bytes()), options).header().flags == 1);
  glm.settings["rope.dimension_count_swa"] = {2};
  check_says(refusal(put("a.gguf", glm.bytes()), options), "missing or impossible");
}

TEST_CASE_FIXTURE(Workshop, "the flag is not set over query or key rows that stay where they are") {
  const std::vector<TestTensor> strangers = {
      {"blk.1.attn_qkv.weight", {8, 24}},   {"blk.1.attn_qkv.bias", {24}},
      {"blk.1.attn_q_b.weight", {8, 8}},    {"v.blk.0.attn_q.weight", {8, 8}},
      {"blk.0.attn_q_norm.weight", {4, 2}}, {"blk.1.attn_k.bias", {4}},
      {"blk.0.cross_attn_k.weight", {8, 8}}};
  for (const TestTensor& stranger : strangers) {
    GgufModel model = two_heads_of("chatglm");
    model.tensors.push_back(stranger);
    model.tensors.push_back({"blk.0.attn_q.scale", {1}});
    const std::string path = put("a.gguf", model.bytes());
    Options options = with(Preset::fp32, Rope::split_half);
    check_says(refusal(path, options), stranger.name);
    options.skips = {{stranger.name, true}};
    CHECK(convert(path, options).header().flags == 1);
  }
}

// The product of a query at position 1 and a key at position 0, in one head of a model with one input.
double rotated_score(const float* query, const float* key, uint64_t rows, uint64_t rotary, bool split_half) {
  double score = std::inner_product(query + rotary, query + rows, key + rotary, 0.0);
  for (uint64_t pair = 0; pair < rotary / 2; ++pair) {
    const uint64_t a = split_half ? pair : 2 * pair, b = split_half ? pair + rotary / 2 : a + 1;
    const double angle = 1.0 / static_cast<double>(pair + 1), cos = std::cos(angle), sin = std::sin(angle);
    score += (query[a] * cos - query[b] * sin) * key[a] + (query[a] * sin + query[b] * cos) * key[b];
  }
  return score;
}

TEST_CASE_FIXTURE(Workshop, "attention is the same after reordering, whatever each layer's head counts") {
  test::check_property(40, [&] {
    const auto rotary = 2 * test::pick<uint64_t>(1, 6), rows = rotary + test::pick<uint64_t>(0, 5);
    GgufModel model{"deci", {}, {{"attention.key_length", {rows}}, {"rope.dimension_count", {rotary}}}};
    std::vector<uint64_t> queries, keys;
    for (uint64_t layer = 0; layer < 3; ++layer) {
      keys.push_back(test::pick<uint64_t>(layer == 2 ? 1 : 0, 3));
      queries.push_back(keys.back() * test::pick<uint64_t>(1, 3));
      if (keys.back() == 0) continue;
      model.tensors.push_back({fmt::format("blk.{}.attn_q.weight", layer), {1, queries.back() * rows}});
      model.tensors.push_back({fmt::format("blk.{}.attn_k.weight", layer), {1, keys.back() * rows}, 1});
    }
    model.settings["attention.head_count"] = queries;
    model.settings["attention.head_count_kv"] = keys;
    const fttw::Artifact artifact =
        convert(put("a.gguf", model.bytes()), with(Preset::fp32, Rope::split_half));
    RC_ASSERT(artifact.header().flags == 1U);
    for (size_t i = 0; i < model.tensors.size(); i += 2) {
      const TestTensor &query = model.tensors[i], &key = model.tensors[i + 1];
      const auto new_query = values_of(artifact, query.name), new_key = values_of(artifact, key.name);
      for (size_t at = 0; at < new_query.size(); at += rows) {
        const size_t key_at = at % new_key.size();
        const double before = rotated_score(&query.values[at], &key.values[key_at], rows, rotary, false);
        RC_ASSERT(std::abs(rotated_score(&new_query[at], &new_key[key_at], rows, rotary, true) - before) <
                  1e-6);
      }
    }
  });
}

TEST_CASE_FIXTURE(Workshop, "a layer past the end of the head counts is not reordered by a guess") {
  GgufModel model = two_heads_of("deci");
  model.settings["attention.head_count"] = {2, 2};
  model.tensors.push_back({"blk.2.attn_q.weight", {8, 8}});
  check_says(refusal(put("a.gguf", model.bytes()), with(Preset::fp32, Rope::split_half)),
             "cannot reorder 'blk.2.attn_q.weight'");
}

}  // namespace
}  // namespace fttt::convert
