#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {
namespace {

using fttw::Role;
using tile::Format;

GgufBuilder gguf_of_architecture(const std::string& architecture, std::vector<TestTensor> tensors) {
  return GgufBuilder{std::move(tensors)}.text("general.architecture", architecture);
}

TEST_CASE_FIXTURE(Workshop, "each name gets its documented role, layout and format under every preset") {
  struct Row {
    const char* name;
    uint32_t role, layout;
    std::string_view formats;  // FTTW's numbers, for fp32, bf16, production, bfp8, bfp4 and moe_bfp6.
  };
  const Row rows[] = {{"blk.0.ffn_up_exps.bias", 7, 0, "000000"},
                      {"blk.0.attn_q_norm.weight", 6, 0, "000000"},
                      {"token_embd.weight", 1, 0, "012232"},
                      {"output.weight", 2, 1, "012232"},
                      {"blk.0.attn_qkv.weight", 8, 1, "012232"},
                      {"blk.0.ssm_out.weight", 9, 1, "012232"},
                      {"blk.0.ssm_alpha.weight", 10, 1, "011232"},
                      {"blk.0.ssm_conv1d.weight", 11, 0, "010232"},
                      {"blk.0.ssm_a", 12, 0, "010232"},
                      {"blk.0.attn_output.weight", 3, 1, "012232"},
                      {"blk.0.ffn_down_exps.weight", 16, 1, "012234"},
                      {"blk.0.ffn_gate_exps.weight", 15, 1, "012234"},
                      {"blk.0.ffn_gate_inp.weight", 14, 1, "011230"},
                      {"blk.0.ffn_down.weight", 5, 1, "012232"},
                      {"blk.0.ffn_gate.weight", 4, 1, "012232"},
                      {"eh_proj.weight", 13, 1, "012232"}};
  GgufBuilder gguf;
  for (const Row& row : rows) gguf.tensors.push_back({row.name, {2, 32}});
  const std::string path = put("a.gguf", gguf.bytes());
  for (int preset = 0; preset < 6; ++preset) {
    const fttw::Artifact artifact = convert(path, with(static_cast<Preset>(preset)));
    CHECK(artifact.header().version == (preset == 5 ? 3 : 2));
    for (const Row& row : rows) {
      const fttw::Entry& entry = entry_of(artifact, row.name);
      CHECK(fmt::format("{} {} {} {}", entry.name, entry.role, entry.layout, entry.format) ==
            fmt::format("{} {} {} {}", row.name, row.role, row.layout, row.formats[preset]));
    }
  }
}

TEST_CASE_FIXTURE(Workshop, "overrides match either name, the last wins, and a stray one is an error") {
  Options options;
  options.formats = {
      {"blk.*", Format::bfp4}, {"*.down_proj.*", Format::bfp6}, {"*embed_tokens*", Format::bf16}};
  options.skips = {{"*.bias", true}};
  const fttw::Artifact artifact = convert(sample("llama"), options);
  for (const auto& [name, format] : {std::pair{"blk.0.ffn_up.weight", Format::bfp4},
                                     {"blk.0.ffn_down.weight", Format::bfp6},
                                     {"blk.0.attn_norm.weight", Format::fp32},
                                     {"token_embd.weight", Format::bf16},
                                     {"output.weight", Format::bfp8}}) {
    CHECK(fttw::format_of(entry_of(artifact, name)) == format);
  }
  CHECK(artifact.find("blk.0.attn_q.bias") == nullptr);

  options.formats = {{"ffn_up", Format::bf16}};
  check_says(refusal(sample("llama"), options), "--format 'ffn_up' matches no weight matrix");
}

TEST_CASE_FIXTURE(Workshop, "a pattern matches all the experts of a stack, or none") {
  Options options;
  for (const char* pattern : {"*experts.0.*", "*experts.1.w1*"}) {
    options.skips = {{pattern, true}};
    check_says(refusal(sample("mixtral"), options), "match all or none");
  }
  options.skips = {{"*experts.*.w1*", true}};
  const fttw::Artifact artifact = convert(sample("mixtral"), options);
  CHECK(artifact.find("blk.0.ffn_gate_exps.weight") == nullptr);
  CHECK(artifact.find("blk.0.ffn_up_exps.weight") != nullptr);
}

TEST_CASE_FIXTURE(Workshop, "a matrix of unknown role is refused until its role is given") {
  const std::string path = put("a.gguf", GgufBuilder{{{"odd.vector", {4}}, {"odd.matrix", {4, 2}}}}.bytes());
  check_says(refusal(path), "--role 'odd.matrix=projection'");
  for (const auto& [role, layout] : {std::pair{Role::projection, 1U}, {Role::embedding, 0U}}) {
    Options options;
    options.roles = {{"odd.*", role}};
    const fttw::Artifact artifact = convert(path, options);
    CHECK(fttw::role_of(entry_of(artifact, "odd.matrix")) == role);
    CHECK(entry_of(artifact, "odd.matrix").layout == layout);
    CHECK(fttw::role_of(entry_of(artifact, "odd.vector")) == Role::unknown);
  }
}

TEST_CASE_FIXTURE(Workshop, "only a head's rotary rows move, and biases and head norms move with them") {
  const auto model = [&](const std::string& architecture, uint32_t heads) {
    GgufBuilder gguf = gguf_of_architecture(architecture, {{"attn_q.weight", {1, 20}},
                                                           {"attn_q.bias", {20}},
                                                           {"attn_k.weight", {1, 10}},
                                                           {"attn_k_norm.weight", {10}},
                                                           {"attn_v.weight", {1, 10}}});
    gguf.number(architecture + ".attention.head_count", heads)
        .number(architecture + ".attention.head_count_kv", 1)
        .number(architecture + ".embedding_length", 20)
        .number(architecture + ".rope.dimension_count", 6);
    return put("a.gguf", gguf.bytes());
  };
  const Options options = with(Preset::fp32, Rope::split_half);
  const fttw::Artifact artifact = convert(model("llama", 2), options);
  std::vector<float> two_heads;
  for (const int row : {0, 2, 4, 1, 3, 5, 6, 7, 8, 9, 10, 12, 14, 11, 13, 15, 16, 17, 18, 19}) {
    two_heads.push_back(distinct_values(20)[row]);
  }
  const std::vector<float> one_head(two_heads.begin(), two_heads.begin() + 10);
  CHECK(values_of(artifact, "attn_q.weight") == two_heads);
  CHECK(values_of(artifact, "attn_q.bias") == two_heads);
  CHECK(values_of(artifact, "attn_k.weight") == one_head);
  CHECK(values_of(artifact, "attn_k_norm.weight") == one_head);
  CHECK(values_of(artifact, "attn_v.weight") == distinct_values(10));

  check_says(refusal(model("llama", 3), options), "is not that of 3 heads of 6 rows");
  check_says(refusal(model("llama", 0), options), "missing or impossible");
  check_says(refusal(model("gemma3", 2), options), "split-half already");
}

TEST_CASE_FIXTURE(Workshop, "the multi-token-prediction block is left out, or converted alone") {
  const TestTensor joint{"blk.1.nextn.eh_proj.weight", {4, 2}};
  GgufBuilder gguf = gguf_of_architecture("m", {{"blk.0.ffn_up.weight", {2, 2}},
                                                {"blk.1.ffn_up.weight", {2, 2}},
                                                joint,
                                                {"blk.1.nextn.enorm.weight", {2}}});
  const std::string path = put("a.gguf", gguf.number("m.block_count", 2).bytes());
  Options options = with(Preset::fp32);
  CHECK(convert(path, options).entries().size() == 1);

  options.prediction_block = true;
  const fttw::Artifact block = convert(path, options);
  const std::vector<float>& v = joint.values;
  CHECK(block.entries().size() == 4);
  CHECK(values_of(block, "mtp.ffn_up.weight") == distinct_values(4));
  CHECK(values_of(block, "mtp.enorm.weight") == distinct_values(2));
  CHECK(values_of(block, "mtp.eh_proj_e.weight") == std::vector{v[0], v[1], v[4], v[5]});
  CHECK(values_of(block, "mtp.eh_proj_h.weight") == std::vector{v[2], v[3], v[6], v[7]});
  check_says(refusal(sample("llama.gguf"), options), "no multi-token-prediction block");
}

}  // namespace
}  // namespace fttt::convert
