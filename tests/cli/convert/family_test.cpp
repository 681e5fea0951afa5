// A folder against its family and its config.json.
#include <unistd.h>

#include <numeric>

#include "tests/cli/convert/folder.hpp"
#include "tests/support/property.hpp"

namespace fttt::convert {
namespace {

const std::vector<std::string> model_types = {"llama",     "mistral", "mixtral",  "qwen2",
                                              "qwen2_moe", "qwen3",   "qwen3_moe"};

// With the shapes, which the payloads alone would not tell apart.
Payloads contents_of(const std::string& path) {
  const fttw::Artifact artifact = test::must(fttw::Artifact::open(path));
  Payloads contents = payloads_of(artifact);
  for (const fttw::Entry& entry : artifact.entries())
    contents[entry.name] += fttw::dims_to_string(fttw::dims_of(entry));
  contents["flags"] = std::to_string(artifact.header().flags);
  return contents;
}

Folder as_multimodal(Folder folder, const std::string& type, const std::string& old_start,
                     const std::string& new_start) {
  for (TestTensor& tensor : folder.tensors) {
    if (tensor.name.starts_with(old_start)) tensor.name.replace(0, old_start.size(), new_start);
  }
  folder.config = {{"model_type", type}, {"hidden_size", 999}, {"text_config", folder.config}};
  folder.tensors.push_back({"vision_tower.layers.0.self_attn.q_proj.bias", {3}});
  folder.tensors.push_back({"model.visual.patch_embed.weight", {2, 2, 2, 2, 2}});
  return folder;
}

TEST_CASE_FIXTURE(Workshop,
                  "a whole folder converts in silence, and with no config.json says what it guessed") {
  for (const std::string& type : model_types) {
    INFO(type);
    Folder folder = Folder::decoder(type);
    CHECK(messages_of(*this, folder.save(*this)) == "");
    const std::string expected = before_trailer(test::read_text(output));
    folder.config = nullptr;
    check_says(messages_of(*this, folder.save(*this)),
               "guessed " + (type == "mistral" ? "llama" : type) + " from");
    CHECK((test::read_text(output) == expected));
  }
}

TEST_CASE_FIXTURE(Workshop,
                  "a tensor that is dropped, renamed, reshaped or transposed is named, or does no harm") {
  const Options exact = with(Preset::fp32);
  test::check_property(200, [&] {
    Folder folder = Folder::decoder(model_types[test::pick<size_t>(0, model_types.size() - 1)]);
    if (test::pick(0, 2) == 0) folder.fuse_experts();
    if (test::pick(0, 2) == 0) {
      folder.config["tie_word_embeddings"] = true;
      folder.at("lm_head.weight").values = folder.at("model.embed_tokens.weight").values;
    }
    if (test::pick(0, 3) == 0) folder = as_multimodal(folder, "llava", "model.", "model.language_model.");
    test::must(try_convert(folder.save(*this), exact));
    const Payloads expected = contents_of(output);

    TestTensor& tensor = folder.tensors[test::pick<size_t>(0, folder.tensors.size() - 1)];
    const std::string old_name = tensor.name;
    std::string new_name = old_name;
    const uint64_t count = tensor.values.size();
    const int change = test::pick(0, 3);
    if (change == 0) {
      folder.drop(old_name);
    } else if (change == 1) {
      new_name[test::pick<size_t>(0, new_name.size() - 1)] = "x01qk."[test::pick(0, 5)];
      tensor.name = new_name;
    } else if (change == 2 || tensor.dims.size() == 1) {
      const std::vector<uint64_t> shapes[] = {
          {count}, {count, 1}, {1, count}, {2, count / 2}, {count / 2, 1, 2}};
      tensor.dims = shapes[test::pick(0, count % 2 == 0 ? 4 : 2)];
    } else {
      tensor = transposed(tensor);
    }

    const std::string messages = messages_of(*this, folder.save(*this), exact);
    const bool converted = access(output.c_str(), F_OK) == 0;
    RC_LOG() << old_name << " -> " << new_name << ", change " << change << ": " << messages;
    if (converted && contents_of(output) == expected) return;
    RC_ASSERT(test::contains(messages, "'" + old_name + "'") ||
              test::contains(messages, "'" + new_name + "'"));
    // A warning excuses only a tensor that is absent, never one that is wrong.
    if (!converted) return;
    for (const auto& [name, bytes] : contents_of(output))
      RC_ASSERT(expected.contains(name) && expected.at(name) == bytes);
  });
}

TEST_CASE_FIXTURE(Workshop, "with no settings, tensors are held against each other") {
  for (const char* name : {"model.embed_tokens.weight", "model.layers.1.mlp.down_proj.weight"}) {
    Folder folder = Folder::decoder("llama");
    folder.config = nullptr;
    folder.at(name) = transposed(folder.at(name));
    check_says(refusal(folder.save(*this)), name);
  }
}

TEST_CASE_FIXTURE(Workshop, "a tensor that the family lacks is refused unless an option covers it") {
  Folder gemma = Folder::decoder("llama");
  gemma.config = nullptr;
  gemma.tensors.push_back({"model.layers.0.pre_feedforward_layernorm.weight", {96}});
  const std::string message = refusal(gemma.save(*this));
  check_says(message, "pre_feedforward_layernorm.weight' does not belong");
  check_says(message, "the llama family, which was guessed,");
  for (const char* hint : {"--skip", "--role", "--family"}) CHECK_FALSE(test::contains(message, hint));

  Folder qwen = Folder::decoder("qwen3");
  qwen.config["model_type"] = "llama";
  check_says(refusal(qwen.save(*this)),
             "q_norm.weight' does not belong: the llama family has no such tensor");

  Folder scored = Folder::decoder("llama");
  scored.tensors.push_back({"score.weight", {96, 3}});
  scored.tensors.push_back({"score.bias", {3}});
  check_says(refusal(scored.save(*this)), "--skip 'score.weight'");
  Options options = with(Preset::fp32);
  options.roles = {{"score.weight", fttw::Role::projection}};
  CHECK(values_of(convert(scratch.path(), options), "score.bias") == distinct_values(3));
  options.skips = {{"score.*", true}};
  options.roles = {};
  CHECK(messages_of(*this, scratch.path(), options) == "");

  Folder deeper = Folder::decoder("llama");
  deeper.config["num_hidden_layers"] = 1;
  check_says(refusal(deeper.save(*this)), "has only 1 layers");
}

TEST_CASE_FIXTURE(Workshop, "either of a tied pair stands for both, and an assumed tie is reported") {
  const std::string embedding = "model.embed_tokens.weight", head = "lm_head.weight";
  Folder whole = Folder::decoder("llama");
  whole.config["tie_word_embeddings"] = true;
  whole.at(head).values = whole.at(embedding).values;
  const Payloads expected = payloads_of(convert(whole.save(*this)));
  for (const std::string& name : {embedding, head}) {
    Folder half = whole;
    CHECK(messages_of(*this, half.drop(name).save(*this)) == "");
    CHECK((payloads_of(convert(scratch.path())) == expected));
    half.config.erase("tie_word_embeddings");
    check_says(messages_of(*this, half.save(*this)), name);
    half.config["tie_word_embeddings"] = false;
    check_says(messages_of(*this, half.save(*this)), "lacks '" + name);
    CHECK(convert(scratch.path()).entries().size() == expected.size() - 1);
  }
}

TEST_CASE_FIXTURE(Workshop, "fused experts give the payloads of separate ones") {
  for (const char* type : {"mixtral", "qwen2_moe", "qwen3_moe"}) {
    Folder folder = Folder::decoder(type);
    const Payloads expected = payloads_of(convert(folder.save(*this)));
    CHECK(messages_of(*this, folder.fuse_experts().save(*this)) == "");
    CHECK((payloads_of(convert(scratch.path())) == expected));
    folder.at("model.layers.1.mlp.experts.gate_up_proj").values[96 * (64 + 33) + 5] = NAN;
    check_says(refusal(folder.save(*this)), "holds NaN at [1, 33, 5]");
  }
}

TEST_CASE_FIXTURE(Workshop, "a multimodal folder gives its language model") {
  const std::string expected = converted_bytes(Folder::decoder("qwen2").save(*this));
  for (const auto& [old_start, new_start] : {std::pair{"", "language_model."},
                                             {"model.", "model.language_model."},
                                             {"model.", "model.text_model."},
                                             {"", ""}}) {
    const Folder folder = as_multimodal(Folder::decoder("qwen2"), "llava_onevision", old_start, new_start);
    CHECK(messages_of(*this, folder.save(*this)) ==
          "left out what is not part of the language model: 'vision_tower.layers.0.self_attn.q_proj.bias' "
          "and 1 more\n");
    CHECK((test::read_text(output) == expected));
  }
  Folder gemma = as_multimodal(Folder::decoder("llama"), "gemma3", "", "language_model.");
  gemma.config["text_config"]["model_type"] = "gemma3_text";
  check_says(refusal(gemma.save(*this)), "'gemma3_text' is not of the Llama");
}

TEST_CASE_FIXTURE(Workshop, "Qwen3-VL's fused experts are read in either orientation") {
  Folder folder = Folder::decoder("qwen3_moe");
  const Payloads expected = payloads_of(convert(folder.save(*this)));
  folder.fuse_experts().config["model_type"] = "qwen3_vl_moe_text";
  folder = as_multimodal(folder, "qwen3_vl_moe", "model.", "model.language_model.");
  CHECK((payloads_of(convert(folder.save(*this))) == expected));
  for (TestTensor& tensor : folder.tensors) {
    if (tensor.dims.size() == 3) tensor = transposed(tensor);
  }
  CHECK((payloads_of(convert(folder.save(*this))) == expected));
  folder.at("model.language_model.layers.0.mlp.experts.gate_up_proj").values[64 * (96 + 5) + 33] = NAN;
  check_says(refusal(folder.save(*this)), "holds NaN at [1, 5, 33]");
}

TEST_CASE_FIXTURE(Workshop, "only the rotary rows of a folder move, wherever config.json gives their share") {
  const nlohmann::json share = {{"partial_rotary_factor", 0.5}};
  for (const nlohmann::json& setting : {share, nlohmann::json{{"rope_parameters", share}}}) {
    Folder folder = Folder::decoder("llama");
    folder.config.update(setting);
    const std::vector<float>& stored = folder.at("model.layers.0.self_attn.k_proj.weight").values;
    std::vector<float> expected;
    for (const long row : {0, 2, 1, 3, 4, 5, 6, 7})
      expected.insert(expected.end(), stored.begin() + 96 * row, stored.begin() + 96 * (row + 1));
    CHECK(values_of(convert(folder.save(*this), with(Preset::fp32, Rope::gguf)), "blk.0.attn_k.weight") ==
          expected);
  }
}

TEST_CASE_FIXTURE(Workshop, "the split-half flag is set only if it is true of every query and key") {
  Folder mixed = Folder::decoder("llama");
  mixed.at("model.layers.1.self_attn.k_proj.weight").name = "layers.1.attention.wk.weight";
  check_says(refusal(mixed.save(*this)), "different conventions");

  Folder interleaved = Folder::decoder("llama");
  interleaved.config["model_type"] = "ernie4_5";
  const test::Outcome forced =
      test::run({"ft-convert", interleaved.save(*this), "-o", output, "--family", "llama"});
  check_says(forced.err, "reading a model of type 'ernie4_5' as llama");
  CHECK(test::must(fttw::Artifact::open(output)).header().flags == 0);

  const Folder fused{
      {{"model_type", "llama"}, {"num_attention_heads", 1}, {"hidden_size", 4}},
      {{"layers.0.self_attn.qkv_proj.weight", {4, 12}}, {"layers.0.self_attn.o_proj.weight", {4, 4}}}};
  Options options;
  options.roles = {{"*qkv*", fttw::Role::projection}};
  CHECK(convert(fused.save(*this), options).header().flags == 0);
  options.rope = Rope::gguf;
  check_says(refusal(scratch.path(), options), "not fused or other");
}

}  // namespace
}  // namespace fttt::convert
