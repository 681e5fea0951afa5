// A sequence's bits depend on its tokens and on nothing else.
#include <numeric>
#include <random>

#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t plain_vocabulary = 100;

struct PlainRig : TinyRig {
  using TinyRig::TinyRig;
  ft_tt::Decoder open(const ft_tt::DecoderOptions& options) const {
    return ok(ft_tt::Decoder::open(model, options));
  }

  ft_tt::Model model = from_folder(TinyModel{{.name = "", .layers = repeats(1, 2)}});
};

std::span<const float> row_of(const Floats& logits, size_t row) {
  return std::span{logits}.subspan(row * plain_vocabulary, plain_vocabulary);
}

uint32_t largest_at(std::span<const float> row) { return std::ranges::max_element(row) - row.begin(); }

TEST_CASE("every board, harvesting and seed gives the bits of the device under test") {
  TinyShape shape = tiny_shape("llama3");
  shape.layers = repeats(1, shape.layers);
  const TinyModel model{shape};
  const Tokens tokens = random_tokens(repeats(4, 140), model.shape.vocabulary);
  const auto logits_on = [&](const std::string& spec) {
    const TinyRig rig{spec};
    return prompt_then_steps(ok(ft_tt::Decoder::open(rig.from_folder(model), {.context = 140})), tokens, 1);
  };
  const Floats wanted = logits_on(device_spec());
  std::vector<std::string> specs = {"fake:board=p100a", "fake:board=p150a-140,seed=1",
                                    "fake:harvest=1+16,seed=2", "fake:missing-bank=7,host-memory=off"};
  for (uint32_t seed = 3; seed < repeats(3, 8); seed++) specs.push_back(fmt::format("fake:seed={}", seed));
  for (const std::string& spec : specs) {
    CAPTURE(spec);
    CHECK(same_bits(logits_on(spec), wanted));
  }
}

TEST_CASE_FIXTURE(PlainRig,
                  "sequences that start, are cut back and share batches at random keep their own bits") {
  constexpr uint32_t sequences = 5, context = 40;
  std::mt19937 random{static_cast<uint32_t>(property_seed())};
  // Each sequence follows one of two texts, so every row has a known answer.
  const std::array texts{random_tokens(context, plain_vocabulary, 1),
                         random_tokens(context, plain_vocabulary, 2)};
  const std::array wanted{feed_all(open({.context = context}), texts[0]),
                          feed_all(open({.context = 600}), texts[1])};
  const ft_tt::Decoder decoder = open({.context = context, .sequences = sequences});
  std::array<uint32_t, sequences> lengths{}, text_of{};
  uint32_t results_checked = 0;
  for (uint32_t call = 0; call < repeats(9, 100); call++) {
    CAPTURE(call);
    const uint32_t cut = random() % sequences;
    lengths[cut] = random() % 3 == 0 ? 0 : lengths[cut] - random() % (lengths[cut] / 2 + 1);
    if (lengths[cut] == 0) text_of[cut] = random() % 2;
    ok(decoder.truncate(cut, lengths[cut]));

    Tokens tokens, owners;
    std::vector<uint8_t> flags;
    std::vector<std::span<const float>> expected;
    for (uint32_t left = 1 + random() % (call % 3 == 0 ? 45 : 6); left > 0; left--) {
      const uint32_t sequence = random() % sequences;
      if (lengths[sequence] == context) continue;
      tokens.push_back(texts[text_of[sequence]][lengths[sequence]]);
      owners.push_back(sequence);
      flags.push_back(random() % 2);
      if (flags.back() != 0) expected.push_back(row_of(wanted[text_of[sequence]], lengths[sequence]));
      lengths[sequence]++;
    }
    if (tokens.empty()) continue;
    Tokens ids(expected.size());
    Floats logits(call % 2 == 0 ? expected.size() * plain_vocabulary : 0);
    ok(decoder.feed({tokens, owners, flags, ids, logits}));
    for (size_t result = 0; result < expected.size(); result++, results_checked++) {
      CHECK(ids[result] == largest_at(expected[result]));
      if (!logits.empty()) CHECK(same_bits(row_of(logits, result), expected[result]));
    }
    for (uint32_t sequence = 0; sequence < sequences; sequence++)
      CHECK(ok(decoder.length(sequence)) == lengths[sequence]);
  }
  CHECK(results_checked > 10);
}

TEST_CASE_FIXTURE(PlainRig,
                  "32 sequences take a step in one launch, and a prompt gives only its last result") {
  const Tokens text = random_tokens(34, plain_vocabulary);
  const Floats wanted = feed_all(open({.context = 34}), text);
  const ft_tt::Decoder decoder = open({.context = 34, .sequences = 32});
  ok(decoder.feed({.tokens = std::span{text}.first(33), .sequences = Tokens(33, 31)}));
  Tokens tokens(32, text[0]), sequences(32);
  std::iota(sequences.begin(), sequences.end(), 0);
  tokens[31] = text[33];
  Floats logits(size_t{32} * plain_vocabulary);
  const uint64_t before = launches();
  ok(decoder.feed({.tokens = tokens, .sequences = sequences, .logits = logits}));
  CHECK(launches() == before + 1);
  for (size_t row = 0; row < 32; row++)
    CHECK(same_bits(row_of(logits, row), row_of(wanted, row == 31 ? 33 : 0)));
  CHECK(ok(decoder.next(std::span{text}.subspan(1, 6))) == largest_at(row_of(wanted, 6)));
}

TEST_CASE_FIXTURE(PlainRig, "prompts and single tokens each keep their own fidelity in a shared batch") {
  const Tokens text = {3, 1, 4};
  const ft_tt_fidelity low = FT_TT_FIDELITY_LOFI;
  const Floats rough = feed_all(open({8, 1, low, low}), text);
  const Floats exact = feed_all(open({.context = 8}), text);
  REQUIRE_FALSE(same_bits(row_of(rough, 0), row_of(exact, 0)));
  Floats logits(size_t{2} * plain_vocabulary);
  ok(open({8, 2, low})
         .feed({.tokens = Tokens{3, 3, 1, 4}, .sequences = Tokens{0, 1, 0, 0}, .logits = logits}));
  CHECK(same_bits(row_of(logits, 0), row_of(rough, 0)));
  CHECK(same_bits(row_of(logits, 1), row_of(exact, 2)));
}

TEST_CASE_FIXTURE(
    PlainRig, "an interrupted call changes nothing, and a decoder outlives its model and device handles") {
  const Tokens text = random_tokens(7, plain_vocabulary);
  const Floats wanted = feed_all(open({.context = 8}), text);
  const ft_tt::Decoder decoder = open({.context = 8});
  ok(decoder.feed({.tokens = std::span{text}.first(4)}));
  device.interrupt();
  CHECK(refusal_of(decoder.next(Tokens{9, 9, 9})).code == FT_TT_ECANCELED);
  CHECK(ok(decoder.length()) == 4);
  ok(ft_tt::Model::unload(device, "tiny"));
  model = ft_tt::Model{nullptr};
  device = ft_tt::Device{nullptr};
  CHECK(same_bits(feed_all(decoder, std::span{text}.subspan(4)),
                  std::span{wanted}.subspan(size_t{4} * plain_vocabulary)));
}

}  // namespace
}  // namespace fttt::test
