// A decoder's token that is cut short at any point, by an abort or by its owner's death.
#include <fttt/decoder.hpp>

#include "runtime/capi/handles.hpp"
#include "tests/support/decoder/tiny_model.hpp"
#include "tests/support/device.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/public.hpp"
#include "tests/support/tripwire.hpp"

namespace fttt::test {
namespace {

const TinyShape cut_shape{.name = "cut", .family = "qwen3", .heads = 4, .kv_heads = 2, .layers = 1};

std::string write_cut_model(const Scratch& scratch) {
  return must(
      convert_model(must(TinyModel{cut_shape}.save_folder(scratch.path())), scratch / "cut.fttw", {}));
}

// An owner whose decoder has read a prompt.
struct TokenOwner {
  TokenOwner(const std::shared_ptr<Slot>& chip, const std::string& artifact, uint32_t prompt_tokens)
      : wire{std::make_shared<Tripwire>(chip)},
        device{must(Device::open(must(Card::open(wire))))},
        handle{new ft_tt_device{device}},
        model{ok(artifact.empty() ? ft_tt::Model::attach(handle, "cut")
                                  : ft_tt::Model::load(handle, artifact))},
        decoder{ok(ft_tt::Decoder::open(model, {.context = 160}))},
        length{prompt_tokens} {
    ok(decoder.feed({.tokens = random_tokens(length, cut_shape.vocabulary)}));
  }

  // The logits of the token after the prompt; none if it was cut short.
  std::vector<float> token() {
    const uint32_t id = 7;
    std::vector<float> logits(cut_shape.vocabulary);
    ok(decoder.truncate(0, length));
    const uint64_t before = wire->steps();
    if (!decoder.feed({.tokens = {&id, 1}, .logits = logits})) logits.clear();
    steps = wire->steps() - before;
    return logits;
  }

  void check_whole() const {
    CHECK(device->workers().size() + 1 == device->topology().core_count());
    CHECK(ft_tt_model_verify(model.get(), nullptr, nullptr) == FT_TT_OK);
    REQUIRE(first_hazard(*device) == "");
  }

  std::shared_ptr<Tripwire> wire;
  std::shared_ptr<Device> device;
  ft_tt::Device handle;
  ft_tt::Model model;
  ft_tt::Decoder decoder;
  uint32_t length;
  uint64_t steps = 0;  // Of the last token.
};

// One point in each of `points` equal parts of `steps`.
uint64_t point_in(uint64_t steps, uint32_t point, uint32_t points, std::mt19937& random) {
  return (steps * point + random() % steps) / points;
}

TEST_CASE("after an abort at any point of a token, the same token gives the same bits") {
  const Scratch scratch;
  const CaughtWarnings warnings;
  // With so long a prompt, some of the cache is read ahead.
  TokenOwner owner{slot_of(device_spec()), write_cut_model(scratch), device_spec() == "fake" ? 130U : 3U};
  owner.token();
  const std::vector<float> wanted = owner.token();
  REQUIRE_FALSE(wanted.empty());
  const uint64_t steps = owner.steps;
  const uint32_t points = repeats(device_spec() == "fake" ? 20 : 6, 300);
  std::mt19937 random{3};
  uint32_t canceled = 0;
  for (uint32_t point = 0; point < points; point++) {
    CAPTURE(point);
    owner.wire->call_after(point_in(steps * 9 / 10, point, points, random),
                           [&] { owner.device->interrupt(); });
    if (owner.token().empty()) canceled++;
    CHECK(ok(owner.decoder.length()) == owner.length);
    REQUIRE(same_bits(owner.token(), wanted));
  }
  CHECK(canceled == points);
  CHECK(owner.device->boots() <= 1);
  owner.check_whole();
  CHECK(warnings.lines.empty());
}

TEST_CASE(
    "after an owner dies at any point of a token, the next has every core and the model, and gets the same "
    "bits") {
  const Scratch scratch;
  const CaughtWarnings warnings;
  const auto chip = slot_of(device_spec());
  const uint32_t points = repeats(6, 300);
  std::mt19937 random{4};
  std::vector<float> wanted;
  uint64_t steps = 0;
  uint32_t cut_short = 0;
  for (uint32_t point = 0; point <= points; point++) {
    CAPTURE(point);
    TokenOwner owner{chip, point == 0 ? write_cut_model(scratch) : "", 1};
    const std::vector<float> logits = owner.token();
    if (point == 0) {
      wanted = owner.token();  // A plan's first launch takes longer than those that are cut short.
      steps = owner.steps;
    }
    REQUIRE_FALSE(logits.empty());
    REQUIRE(same_bits(logits, wanted));
    owner.check_whole();
    if (point == points) break;
    // Every other owner is the card's last user, so that its death resets every hart too.
    if (point % 2 == 1) owner.wire->reset_on_death(owner.device->topology().cores());
    owner.wire->trip_after(point_in(steps, point, points, random));
    if (owner.token().empty()) cut_short++;
  }
  // Tokens vary a little in length, so the last few points may come too late.
  CHECK(cut_short >= points * 9 / 10);
}

}  // namespace
}  // namespace fttt::test
