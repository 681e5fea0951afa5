// Lists of fakes, and one card as their oracle.
#pragma once

#include <fttt/testing.hpp>
#include <random>

#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {

// Every weight and the cache have something for each of three cards, and none divides by three.
inline const TinyShape listed_shape{.name = "listed",
                                    .family = "qwen3",
                                    .hidden = 128,
                                    .feed_forward = 136,
                                    .heads = 8,
                                    .kv_heads = 4,
                                    .vocabulary = 150,
                                    .layers = 1};

inline std::string write_model(const Scratch& scratch, const TinyShape& shape = listed_shape) {
  return must(convert_model(must(TinyModel{shape}.save_folder(scratch.path())), scratch / "listed.fttw", {}));
}

inline Floats normal_values(size_t count, uint32_t seed) {
  std::mt19937 random{seed};
  std::normal_distribution<float> normal;
  Floats values(count);
  for (float& value : values) value = normal(random);
  return values;
}

inline ft_tt::Tensor normal_weight(const ft_tt::Device& device, uint32_t inputs, uint32_t outputs,
                                   uint32_t experts = 1) {
  return ok(ft_tt::make_weight(device, {0, FT_TT_FORMAT_BFP8_B, inputs, outputs, experts, 0, nullptr},
                               normal_values(size_t{inputs} * outputs * experts, outputs)));
}

// Of any of the device's fakes.
inline std::string hazards_of(const ft_tt::Device& device) {
  std::string text;
  for (uint32_t card = 0; const auto fake = ft_tt::Fake::from(device, card); card++) {
    for (const ft_tt_fake_hazard& hazard : ok(fake->hazards())) text += hazard.message;
  }
  return text;
}

// work(device) gives values, which must have the same bits on each of these lists as on one card.
template <class Work>
void check_against_one_card(const std::vector<std::string>& lists, Work work) {
  const Floats wanted = work(ft_tt::Device{open_handle("fake")});
  REQUIRE(std::ranges::count(wanted, wanted.at(0)) < std::ssize(wanted));
  for (const std::string& list : lists) {
    CAPTURE(list);
    const ft_tt::Device device{open_handle(list)};
    CHECK(same_bits(work(device), wanted));
    CHECK(hazards_of(device) == "");
  }
}

}  // namespace fttt::test
