// Bad input gets a clear error, and changes nothing.
#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {
namespace {

void check_refusal(const ft_tt::Error& error, int code, std::string_view words) {
  CAPTURE(error.message);
  CHECK(error.code == code);
  CHECK(contains(error.message, words));
}

TEST_CASE_FIXTURE(TinyRig, "a bad batch is refused before any launch, and the sequences go on as before") {
  const ft_tt::Model model = from_folder(TinyModel{tiny_shape("plain")});
  const ft_tt::Decoder decoder = ok(ft_tt::Decoder::open(model, {.context = 6, .sequences = 2}));
  const Tokens text = {5, 6, 7, 8, 9, 10};
  const Floats wanted = feed_all(decoder, text);
  check_refusal(refusal_of(decoder.next(Tokens{1})), FT_TT_EINVAL, "context is full");
  ok(decoder.truncate(0, 3));

  const uint64_t before = launches();
  Tokens one_id(1);
  Floats short_row(99);
  const auto refused = [&](const ft_tt::Batch& batch, std::string_view words) {
    check_refusal(refusal_of(decoder.feed(batch)), FT_TT_EINVAL, words);
  };
  refused({.tokens = Tokens{1, 100}}, "token id 100 is outside the vocabulary");
  refused({.tokens = Tokens{UINT32_MAX}}, "outside the vocabulary");
  refused({.tokens = Tokens{1, 1, 1, 1, 1}, .sequences = Tokens{1, 0, 0, 0, 0}},
          "sequence 0 has 3 tokens of 6");
  refused({.tokens = Tokens{1}, .sequences = Tokens{2}}, "no sequence 2");
  refused({.tokens = Tokens{1, 1}, .sequences = Tokens{0}}, "as long as its tokens");
  refused({.tokens = Tokens{1, 1}, .sequences = Tokens{0, 1}, .ids = one_id}, "2 results");
  refused({.tokens = Tokens{1}, .logits = short_row}, "room for 0");
  refused({}, "no tokens");
  check_refusal(refusal_of(decoder.truncate(0, 4)), FT_TT_EINVAL, "has 3 tokens");
  check_refusal(refusal_of(decoder.truncate(2, 0)), FT_TT_EINVAL, "no sequence 2");
  CHECK(ft_tt_decoder_feed(decoder.get(), nullptr) == FT_TT_EINVAL);
  CHECK(launches() == before);
  CHECK(ok(decoder.length(1)) == 0);
  CHECK(same_bits(feed_all(decoder, std::span{text}.subspan(3)), std::span{wanted}.subspan(300)));
}

TEST_CASE_FIXTURE(TinyRig, "bad options and caches that do not fit are refused, and leave no DRAM taken") {
  TinyShape shape = tiny_shape("qwen3");
  const ft_tt::Model model = from_folder(TinyModel{shape});
  const uint64_t free_bytes = ok(device.info()).dram_free_bytes;
  const auto refusal = [&](const ft_tt::DecoderOptions& options) {
    return refusal_of(ft_tt::Decoder::open(model, options));
  };
  // The first layer's cache fits, and the second's does not.
  check_refusal(refusal({.context = 1 << 18, .sequences = 32}), FT_TT_ENOMEM,
                "32 sequences of 262144 tokens do not fit");
  CHECK(contains(refusal({.context = UINT32_MAX}).message, "4294967295 tokens"));
  check_refusal(refusal({.sequences = 33}), FT_TT_EINVAL, "at most 32 sequences");
  check_refusal(refusal({.prompt_fidelity = static_cast<ft_tt_fidelity>(5)}), FT_TT_EINVAL, "ft_tt_fidelity");
  CHECK(ok(device.info()).dram_free_bytes == free_bytes);
  CHECK(launches() == 0);
}

TEST_CASE_FIXTURE(TinyRig, "a setting that the decoder does not implement is refused by name") {
  const std::array<std::string, 3> from_config[] = {
      {"hidden_act", R"("gelu")", "'llama.hidden_activation' is 'gelu'"},
      {"sliding_window", "16", "'llama.attention.sliding_window' is '16'"},
      {"rope_scaling", R"({"rope_type": "yarn", "factor": 4})", "'llama.rope.scaling.type' is 'yarn'"},
      {"rope_scaling", R"({"rope_type": "dynamic", "factor": 4})", "'dynamic'"},
      {"partial_rotary_factor", "0.5", "'llama.rope.dimension_count' is '16'"},
      {"final_logit_softcapping", "30", "final_logit_softcapping"},
      {"attention_bias", "true", "disagree on those biases"},
      {"mlp_bias", "true", "feed_forward.bias"},
      {"is_causal", "false", "attention.causal"},
      {"rms_norm_eps", R"("small")", "layer_norm_rms_epsilon"}};
  for (const auto& [key, value, words] : from_config) {
    TinyModel model{{.name = "", .family = "mistral", .layers = 1}};
    model.config[key] = value;
    check_refusal(refusal_of(ft_tt::Decoder::open(from_folder(model), {.context = 17})), FT_TT_ENOTSUP,
                  words);
  }
  for (const char* key : {"attention.clamp_kqv", "not_invented_yet"}) {
    TinyModel model{{.name = "", .layers = 1}};
    model.gguf_numbers[key] = 8;
    check_refusal(refusal_of(ft_tt::Decoder::open(from_gguf(model))), FT_TT_ENOTSUP, key);
  }
  TinyModel biased{tiny_shape("biased")};
  biased.config["attention_bias"] = "false";
  check_refusal(refusal_of(ft_tt::Decoder::open(from_folder(biased))), FT_TT_ENOTSUP, "attention.bias");
  const TinyModel other{{.name = "", .family = "olmo", .layers = 1}};
  check_refusal(refusal_of(ft_tt::Decoder::open(from_gguf(other))), FT_TT_ENOTSUP, "'olmo'");
  const ft_tt::Model experts = load(data_path("checkpoints/mixtral.gguf"));
  check_refusal(refusal_of(ft_tt::Decoder::open(experts)), FT_TT_ENOTSUP, "experts");
  const ft_tt::Model old = ok(ft_tt::Model::load(device, data_path("release/v2.fttw")));
  check_refusal(refusal_of(ft_tt::Decoder::open(old)), FT_TT_ENOTSUP, "convert");
  CHECK(launches() == 0);
}

TEST_CASE_FIXTURE(TinyRig, "the default context is the model's, or its sliding window") {
  TinyModel model{{.name = "", .family = "mistral", .layers = 1}};
  CHECK(ok(ok(ft_tt::Decoder::open(from_folder(model))).info()).context == 1024);
  model.config["sliding_window"] = "16";
  CHECK(ok(ok(ft_tt::Decoder::open(from_folder(model))).info()).context == 16);
}

TEST_CASE_FIXTURE(TinyRig, "a tensor that is missing, misshapen or would be ignored is refused by name") {
  const std::pair<const char*, const char*> missing[] = {
      {"plain", "blk.1.ffn_up.weight"},  {"plain", "output_norm.weight"},
      {"plain", "output.weight"},        {"qwen2", "blk.0.attn_v.bias"},
      {"biased", "blk.1.ffn_down.bias"}, {"qwen3", "blk.0.attn_k_norm.weight"}};
  for (const auto& [shape, name] : missing) {
    TinyModel model{tiny_shape(shape)};
    model.tensors.erase(name);
    check_refusal(refusal_of(ft_tt::Decoder::open(from_folder(model))), FT_TT_ENOTFOUND, name);
  }
  for (const char* name : {"blk.0.attn_norm.bias", "blk.1.attn_output.bias", "blk.0.post_ffw_norm.weight"}) {
    TinyModel model{tiny_shape("plain")};
    model.tensors[name] = model.tensors.at("output_norm.weight");
    check_refusal(refusal_of(ft_tt::Decoder::open(from_gguf(model))), FT_TT_ENOTSUP, name);
  }
  TinyModel model{tiny_shape("plain")};
  model.tensors["rope_freqs.weight"] = {0, 16, Floats(16, 0)};
  check_refusal(refusal_of(ft_tt::Decoder::open(from_gguf(model))), FT_TT_EINVAL, "rope_freqs.weight");
  model.tensors["rope_freqs.weight"] = {0, 8, Floats(8, 1)};
  check_refusal(refusal_of(ft_tt::Decoder::open(from_gguf(model))), FT_TT_EINVAL, "a vector of 16");

  ft_tt_load_options options{};
  options.flags = FT_TT_LOAD_BROADCAST_NORMS;
  check_refusal(refusal_of(ft_tt::Decoder::open(ok(ft_tt::Model::load(device, artifact, options)))),
                FT_TT_ENOTSUP, "broadcast norms");
  CHECK(launches() == 0);
}

}  // namespace
}  // namespace fttt::test
