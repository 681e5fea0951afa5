// The settings that a conversion records.
#include <fttt/model.hpp>

#include "tests/cli/convert/folder.hpp"
#include "tests/support/card.hpp"
#include "tests/support/public.hpp"

namespace fttt::convert {
namespace {

using nlohmann::json;

struct Recording : Workshop {
  // An object of texts, numbers and arrays.
  json settings_of(const std::string& source) {
    messages = messages_of(*this, source);
    const fttw::Artifact artifact = test::must(fttw::Artifact::open(output));
    const fttw::Settings settings = test::must(fttw::decode_trailer(artifact.trailer()));
    json found = json::object();
    for (const auto& [key, numbers, text] : settings.all())
      found[key] = numbers.empty() ? json(text) : numbers.size() == 1 ? json(numbers[0]) : json(numbers);
    return found;
  }

  // Adding `keys` to a plain config.json changes exactly these settings. A null is one that goes.
  void check_change(const std::string& model_type, const std::string& keys, const std::string& expected) {
    Folder folder = Folder::decoder(model_type);
    const json before = settings_of(folder.save(*this));
    folder.config.update(json::parse(keys));
    const json after = settings_of(folder.save(*this));
    json changes = json::object();
    for (const auto& item : before.items()) {
      if (!after.contains(item.key())) changes[item.key()] = nullptr;
    }
    for (const auto& item : after.items()) {
      if (before.value(item.key(), json()) != item.value()) changes[item.key()] = item.value();
    }
    CHECK_MESSAGE(changes == json::parse(expected), model_type, " with ", keys, " gave ", changes.dump());
  }

  std::string messages;
};

GgufBuilder gguf_of(const std::string& architecture) {
  GgufBuilder gguf{{{"a_norm", {3}}}};
  return gguf.text("general.architecture", architecture);
}

TEST_CASE_FIXTURE(Recording, "a folder gives the settings of the GGUF that llama.cpp made of it") {
  for (const std::string family :
       {"llama", "mistral", "mixtral", "qwen2", "qwen2_moe", "qwen3", "qwen3_moe"}) {
    INFO(family);
    json folder = settings_of(sample(family));
    // These GGUFs have no tokenizer, and llama.cpp's converter drops the other two.
    if (!family.starts_with("qwen")) {
      CHECK(folder.erase("tokenizer.ggml.bos_token_id") + folder.erase("tokenizer.ggml.eos_token_id") == 2);
    }
    if (family == "mistral") CHECK(folder.erase("llama.attention.sliding_window") == 1);
    if (family == "qwen3_moe") CHECK(folder.erase("qwen3moe.expert_weights_norm") == 1);
    CHECK(folder.dump() == settings_of(sample(family + ".gguf")).dump());
  }
}

TEST_CASE_FIXTURE(Recording, "absent keys have transformers' defaults, and absent sizes the tensors'") {
  json expected = json::parse(R"({"general.architecture": "llama", "llama.block_count": 2,
      "llama.embedding_length": 96, "llama.feed_forward_length": 40, "llama.vocab_size": 10,
      "llama.context_length": 131072, "llama.attention.head_count": 2, "llama.attention.head_count_kv": 1,
      "llama.attention.key_length": 8, "llama.attention.value_length": 8, "llama.rope.dimension_count": 8,
      "llama.attention.sliding_window": 4096, "llama.rope.freq_base": 10000, "llama.hidden_activation": "silu",
      "tokenizer.ggml.bos_token_id": 1, "tokenizer.ggml.eos_token_id": 2})");
  expected["llama.attention.layer_norm_rms_epsilon"] = 1e-6F;
  Folder folder = Folder::decoder("mistral");
  CHECK(settings_of(folder.save(*this)) == expected);
  folder.config = {{"model_type", "mistral"}, {"head_dim", 8}};
  CHECK(settings_of(folder.save(*this)) == expected);

  folder.config = nullptr;
  CHECK(settings_of(folder.save(*this)).empty());
  put("params.json", R"({"dim": 96, "n_heads": 2, "head_dim": 8, "hidden_dim": 40, "norm_eps": 0.5})");
  const json own = settings_of(scratch.path());
  CHECK(own.at("llama.attention.layer_norm_rms_epsilon") == 0.5);
  CHECK(own.at("llama.rope.freq_base") == 1e6);
}

TEST_CASE_FIXTURE(Recording, "rotary settings are recorded in either spelling") {
  const std::string linear = R"({"llama.rope.freq_base": 500, "llama.rope.scaling.type": "linear",
                                 "llama.rope.scaling.factor": 4})";
  check_change("llama", R"({"rope_theta": 500, "rope_scaling": {"type": "linear", "factor": 4}})", linear);
  check_change("llama", R"({"rope_parameters": {"rope_theta": 500, "rope_type": "linear", "factor": 4.0}})",
               linear);
  check_change("llama", R"({"rope_parameters": {"rope_theta": 500, "rope_type": "default"},
                            "rope_scaling": {"rope_type": "linear", "factor": 4}})",
               linear);
  check_change("llama", R"({"rope_scaling": null, "rope_parameters": {"rope_type": "default"}})", "{}");
  for (const char* keys :
       {R"({"partial_rotary_factor": 0.5})", R"({"rope_parameters": {"partial_rotary_factor": 0.5}})"})
    check_change("llama", keys, R"({"llama.rope.dimension_count": 4})");
  check_change("qwen3",
               R"({"rope_scaling": {"rope_type": "yarn", "factor": 4, "beta_fast": 16, "truncate": false,
                                             "original_max_position_embeddings": 64}})",
               R"({"qwen3.rope.scaling.type": "yarn", "qwen3.rope.scaling.factor": 4,
                   "qwen3.rope.scaling.yarn_beta_fast": 16, "qwen3.rope.scaling.truncate": 0,
                   "qwen3.rope.scaling.original_context_length": 64})");
  check_change("llama", R"({"rope_scaling": {"type": "novel", "knots": [1, 2.5]}})",
               R"({"llama.rope.scaling.type": "novel", "llama.rope.scaling.knots": [1, 2.5]})");
  check_change("llama", R"({"rope_scaling": {"factor": 2}})",
               R"({"llama.rope.scaling.type": "unnamed", "llama.rope.scaling.factor": 2})");
}

TEST_CASE_FIXTURE(Recording, "Llama 3's scaling becomes one factor for each pair of rows") {
  Folder folder;
  folder.tensors = {{"model.layers.0.self_attn.q_proj.weight", {2, 128}}};
  folder.config = json::parse(R"({"model_type": "llama", "head_dim": 128, "rope_theta": 500000.0,
      "rope_scaling": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
                       "original_max_position_embeddings": 8192}})");
  // Llama 3.1's, by transformers' formula in NumPy.
  std::vector<float> expected(29, 1);
  expected.insert(expected.end(),
                  {1.20748389F, 1.55341458F, 2.0263133F, 2.69452977F, 3.6842525F, 5.2573266F});
  expected.resize(64, 8);
  const json settings = settings_of(folder.save(*this));
  CHECK(settings.at("llama.rope.freq_factors") == json(expected));
  CHECK_FALSE(test::contains(settings.dump(), "scaling"));

  folder.config["rope_scaling"].erase("factor");
  CHECK(settings_of(folder.save(*this)).at("llama.rope.scaling.type") == "llama3");
  check_says(messages, "needs a positive factor");
}

TEST_CASE_FIXTURE(Recording,
                  "a GGUF's rope_freqs.weight reaches the card bit for bit, whatever the options") {
  GgufBuilder gguf = gguf_of("llama");
  TestTensor& factors = gguf.tensors.emplace_back("rope_freqs.weight", std::vector<uint64_t>{40});
  for (float& value : factors.values) value = 1 + value * value / 7001;
  convert(put("a.gguf", gguf.bytes()), with(Preset::bfp4));
  const ft_tt::Device device{test::open_handle("fake")};
  ft_tt_load_options options{};
  options.flags = FT_TT_LOAD_BROADCAST_NORMS;
  const ft_tt::Tensor tensor =
      test::ok(test::ok(ft_tt::Model::load(device, output, options)).tensor(factors.name));
  std::vector<float> values(40);
  CHECK(ft_tt_tensor_read(tensor.get(), values.data(), values.size()) == FT_TT_OK);
  CHECK(values == factors.values);
}

TEST_CASE_FIXTURE(Recording, "a sliding window is recorded if any layer uses it") {
  check_change("mistral", R"({"sliding_window": null})", R"({"llama.attention.sliding_window": null})");
  check_change("mistral", R"({"sliding_window": 16})", R"({"llama.attention.sliding_window": 16})");
  check_change("qwen2", R"({"sliding_window": 16, "max_window_layers": 0})", "{}");
  check_change("qwen2", R"({"sliding_window": 16, "max_window_layers": 0, "use_sliding_window": false})",
               "{}");
  check_change("qwen2", R"({"sliding_window": 16, "use_sliding_window": true})", "{}");
  check_change("qwen2", R"({"max_window_layers": 0, "use_sliding_window": true})",
               R"({"qwen2.attention.sliding_window": 4096})");
  check_change("qwen2", R"({"sliding_window": 16, "max_window_layers": 1, "use_sliding_window": true})",
               R"({"qwen2.attention.sliding_window": 16, "qwen2.attention.sliding_window_pattern": [0, 1]})");
  check_change("qwen3", R"({"sliding_window": 16, "use_sliding_window": true,
                            "layer_types": ["sliding_attention", "full_attention"]})",
               R"({"qwen3.attention.sliding_window": 16, "qwen3.attention.sliding_window_pattern": [1, 0]})");
}

TEST_CASE_FIXTURE(Recording, "whatever else changes the arithmetic is recorded, and nothing that does not") {
  check_change("llama", R"({"hidden_act": "gelu"})", R"({"llama.hidden_activation": "gelu"})");
  check_change(
      "llama", R"({"attn_logit_softcapping": 50, "is_causal": false, "residual_multiplier": 0.25})",
      R"({"llama.attn_logit_softcapping": 50, "llama.attention.causal": 0, "llama.residual_scale": 0.25})");
  check_change("qwen3", R"({"layer_types": ["linear_attention", "full_attention"]})",
               R"({"qwen3.attention.layer_type": "linear_attention"})");
  check_change("llama", R"({"hidden_act": "swish", "rope_interleaved": false, "residual_multiplier": 1.0,
                            "attention_dropout": 0.1, "pretraining_tp": 2, "attn_logit_softcapping": null})",
               "{}");
  check_change("llama", R"({"eos_token_id": [7, 8], "bos_token_id": null})",
               R"({"tokenizer.ggml.eos_token_id": [7, 8], "tokenizer.ggml.bos_token_id": null})");
  CHECK(messages == "");
  check_change("llama", R"({"rms_norm_eps": "1e-5"})",
               R"({"llama.attention.layer_norm_rms_epsilon": "1e-5"})");
  check_says(messages, "'rms_norm_eps' as a number");
}

TEST_CASE_FIXTURE(Recording, "a GGUF gives every key of its architecture, in any type and order") {
  const auto array = [](uint32_t type, uint64_t count, const std::string& items) {
    return raw(9U) + raw(type) + raw(count) + items;
  };
  GgufBuilder gguf{{{"a_norm", {3}}}};
  gguf.keyed("novel.i8", raw(1U) + raw<int8_t>(-3))
      .keyed("novel.i64", raw(11U) + raw<int64_t>(-5'000'000'000))
      .keyed("novel.u32", raw(4U) + raw(UINT32_MAX))
      .keyed("novel.f32", raw(6U) + raw(0.25F))
      .keyed("novel.f64", raw(12U) + raw(0.1))
      .keyed("novel.truths", array(7, 2, raw<uint8_t>(1) + raw<uint8_t>(0)))
      .keyed("novel.words", array(8, 2, GgufBuilder::string("a") + GgufBuilder::string("b")))
      .keyed("novel.none", array(4, 0, ""))
      .keyed("novel.many", array(0, 4097, std::string(4097, '\1')))
      .keyed("tokenizer.ggml.scores", array(6, 1, raw(1.0F)))
      .text("novel.long", std::string(4097, 'x'))
      .text("novel.text", {"a\0b", 3})
      .text("general.name", "Novel")
      .number("novelty.count", 1)
      .number("tokenizer.ggml.eot_token_id", 9)
      .text("general.architecture", "novel");
  CHECK(settings_of(put("a.gguf", gguf.bytes())) == json::parse(R"json({"general.architecture": "novel",
      "novel.i8": -3, "novel.i64": -5000000000, "novel.u32": 4294967295, "novel.f32": 0.25, "novel.f64": 0.1,
      "novel.truths": [1, 0], "novel.words": "a, b", "novel.many": "(too large to record)",
      "novel.long": "(too large to record)", "novel.text": "a\\u0000b", "tokenizer.ggml.eot_token_id": 9})json"));

  const json older = settings_of(
      put("a.gguf", gguf_of("llama").keyed("llama.rope.scale_linear", raw(6U) + raw(2.0F)).bytes()));
  CHECK(older.at("llama.rope.scaling.type") == "linear");
  CHECK(older.at("llama.rope.scaling.factor") == 2);

  for (int i = 0; i < 64; ++i) gguf.text(fmt::format("novel.{}", i), std::string(4096, 'x'));
  CHECK(settings_of(put("a.gguf", gguf.bytes())).empty());
  check_says(messages, "limit of 262144 bytes, so the artifact has none");
}

TEST_CASE_FIXTURE(Recording, "the commands show the settings, and their text stays text") {
  const std::string odd = "a\x1B[2J\"\n", device = "fake:state=" + scratch / "card.dram";
  const std::string source = put("a.gguf", gguf_of("x").text("x.\x1B", odd).number("x.count", 30).bytes());
  for (const std::string& text :
       {test::run_ok({"ft-convert", source, "-o", output}), test::run_ok({"ft-load", "--list", output})}) {
    check_says(text, "  x.count ");
    CHECK_FALSE(test::contains(text, "\x1B"));
  }
  const std::string expected = json{{"general.architecture", "x"}, {"x.\x1B", odd}, {"x.count", 30}}.dump();
  const auto report = [](std::vector<std::string> command) {
    command.emplace_back("--json");
    return json::parse(test::run_ok(command));
  };
  CHECK(report({"ft-convert", source, "-o", output}).at("settings").dump() == expected);
  CHECK(report({"ft-load", "--list", output}).at("settings").dump() == expected);
  CHECK(report({"ft-load", "--list", output}).at("bytes") == test::read_text(output).size());
  CHECK(report({"ft-load", output, "--device", device}).at("settings").dump() == expected);
  CHECK(report({"ft-load", "--status", "--device", device}).at("models").at(0).at("settings").dump() ==
        expected);
}

}  // namespace
}  // namespace fttt::convert
