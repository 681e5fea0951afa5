// Prompts of many rows give the bits of single tokens, however they are cut into calls and launches.
#include <random>

#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {
namespace {

struct PromptRig : TinyRig {
  static constexpr uint32_t vocabulary = 1000;
  ft_tt::Decoder open(uint32_t context, uint32_t sequences = 1) const {
    return ok(ft_tt::Decoder::open(model, {.context = context, .sequences = sequences}));
  }
  static std::span<const float> row(const Floats& logits, size_t index) {
    return std::span{logits}.subspan(index * vocabulary, vocabulary);
  }

  ft_tt::Model model = from_folder(TinyModel{{.name = "", .vocabulary = vocabulary, .layers = 2}});
};

TEST_CASE_FIXTURE(PromptRig,
                  "a prompt has the same bits whole, in pieces beside another, and token by token") {
  const uint32_t length = repeats(70, 2200);
  const Tokens text = random_tokens(length, vocabulary);
  const Floats wanted = prompt_then_steps(open(length), text, 3);

  Floats last(vocabulary);
  ok(open(length).feed({.tokens = text, .logits = last}));
  CHECK(same_bits(last, row(wanted, length - 1)));

  std::mt19937 random{static_cast<uint32_t>(property_seed())};
  const ft_tt::Decoder decoder = open(length, 2);
  for (std::array<uint32_t, 2> done{}; done[0] != length;) {
    Tokens tokens, owners, positions;
    for (const uint32_t sequence : {1, 0}) {
      for (uint32_t left = 1 + random() % (length / 2); left != 0 && done[sequence] != length; left--) {
        positions.push_back(done[sequence]);
        tokens.push_back(text[done[sequence]++]);
        owners.push_back(sequence);
      }
    }
    std::vector<uint8_t> flags(tokens.size());
    flags.front() = flags.back() = 1;
    Floats logits(size_t{2} * vocabulary);
    ok(decoder.feed({.tokens = tokens, .sequences = owners, .wanted = flags, .logits = logits}));
    CHECK(same_bits(row(logits, 0), row(wanted, positions.front())));
    CHECK(same_bits(row(logits, tokens.size() == 1 ? 0 : 1), row(wanted, positions.back())));
  }
}

TEST_CASE_FIXTURE(PromptRig, "a prompt runs in smaller launches when DRAM has no room for its scratch") {
  constexpr uint32_t length = 300, position_bytes = 1024;
  const Tokens text = random_tokens(length, vocabulary);
  const ft_tt::Decoder decoder = open(length);
  // The logits of 300 rows are too large for the gateway, and would need more than this leaves.
  std::vector<ft_tt::Tensor> ballast;
  for (uint64_t free = 0; (free = ok(device.info()).dram_free_bytes) > 1'000'000;) {
    const uint32_t positions =
        free < 16'000'000 ? 32 : std::min<uint64_t>(free / 2 / position_bytes, 1 << 20);
    ballast.push_back(ok(ft_tt::make_cache(device, {0, 1, 1, 256, positions})));
  }
  const Floats cramped = feed_all(decoder, text);
  ballast.clear();
  CHECK(same_bits(cramped, feed_all(open(length), text)));
}

}  // namespace
}  // namespace fttt::test
