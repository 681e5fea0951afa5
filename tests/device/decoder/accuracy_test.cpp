// Logits against the double-precision reference.
#include "loader/artifact/artifact.hpp"
#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {
namespace {

constexpr double logit_tolerance = 0.02;

double error_against(const TinyModel& reference, const ft_tt::Model& model, uint32_t count) {
  const Tokens tokens = random_tokens(count, reference.shape.vocabulary);
  const Floats logits =
      prompt_then_steps(ok(ft_tt::Decoder::open(model, {.context = count})), tokens, repeats(1, 3));
  return worst_row_error(logits, reference_logits(reference, tokens), reference.shape.vocabulary);
}

TEST_CASE_FIXTURE(TinyRig, "every row of logits is within 2% of the reference, for each family and shape") {
  for (const TinyShape& shape : tiny_shapes()) {
    CAPTURE(shape.name);
    const TinyModel model{shape};
    CHECK(error_against(model, from_folder(model), repeats(5, shape.tokens)) < logit_tolerance);
  }
}

TEST_CASE_FIXTURE(TinyRig, "so are the rows on both sides of the end of a page, a block and a span") {
  const TinyModel model{tiny_shape("long")};
  const size_t vocabulary = model.shape.vocabulary;
  const Tokens tokens = random_tokens(514, vocabulary);
  const std::vector<double> wanted = reference_logits(model, tokens);
  const ft_tt::Decoder decoder = ok(ft_tt::Decoder::open(from_folder(model), {.context = 514}));
  for (const size_t end : {32, 128, 512}) {
    CAPTURE(end);
    ok(decoder.feed({.tokens = std::span{tokens}.first(end - 2).subspan(ok(decoder.length()))}));
    const Floats logits = feed_all(decoder, std::span{tokens}.subspan(end - 2, 4));
    CHECK(worst_row_error(logits, std::span{wanted}.subspan((end - 2) * vocabulary, logits.size()),
                          vocabulary) < logit_tolerance);
  }
}

TEST_CASE_FIXTURE(TinyRig, "a GGUF and the other rotary order give the same model") {
  for (const char* name : {"llama3", "biased", "qwen2", "qwen3-odd"}) {
    CAPTURE(name);
    TinyShape shape = tiny_shape(name);
    shape.layers = repeats(1, shape.layers);
    const TinyModel model{shape};
    const uint32_t count = repeats(5, shape.tokens);
    CHECK(error_against(model, from_gguf(model), count) < logit_tolerance);
    if (shape.name != "llama3") continue;
    CHECK(error_against(model, from_gguf(model, in_bf16(convert::Rope::split_half)), count) <
          logit_tolerance);
    CHECK(error_against(model, from_folder(model, in_bf16(convert::Rope::gguf)), count) < logit_tolerance);
  }
}

TEST_CASE_FIXTURE(TinyRig, "layers may mix weight formats") {
  TinyModel model{tiny_shape("plain")};
  convert::Options options = in_bf16();
  options.formats = {{"blk.0.attn_[qv].*", tile::Format::bfp8}, {"blk.1.attn_[ko]*", tile::Format::bfp4},
                     {"*.ffn_up.*", tile::Format::bfp4},        {"blk.1.ffn_down.*", tile::Format::bfp6},
                     {"blk.0.ffn_gate.*", tile::Format::fp32},  {"output.weight", tile::Format::bfp8}};
  const ft_tt::Model staged = from_folder(model, options);
  CHECK(error_against(model, staged, 5) > logit_tolerance);
  const fttw::Artifact file = must(fttw::Artifact::open(artifact));
  for (auto& [name, matrix] : model.tensors) matrix.values = file.values(*file.find(name));
  CHECK(error_against(model, staged, 5) < logit_tolerance);
}

TEST_CASE_FIXTURE(TinyRig, "the tolerance would not hide a scaling that was left out") {
  TinyModel model{tiny_shape("llama3")};
  const ft_tt::Model staged = from_folder(model);
  model.shape.scaling = TinyShape::Scaling::none;
  CHECK(error_against(model, staged, 5) > 3 * logit_tolerance);
}

}  // namespace
}  // namespace fttt::test
