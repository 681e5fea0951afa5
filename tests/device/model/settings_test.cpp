// A model's settings, and a weight's rows, through the public interface.
#include <fttt/model.hpp>
#include <fttt/testing.hpp>
#include <random>

#include "loader/artifact/artifact.hpp"
#include "loader/convert/convert.hpp"
#include "tests/support/card.hpp"
#include "tests/support/property.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {

TEST_CASE("a converted model's settings are read by key and by index, staged or not") {
  const Scratch scratch;
  const std::string path = scratch / "with-settings.fttw";
  const auto checkpoint = must(convert::open_checkpoint(data_path("checkpoints/qwen3")));
  must(convert::write_artifact(checkpoint, must(convert::make_plan(checkpoint, {})), path, 1));

  const ft_tt::Device device{open_handle()};
  ft_tt_load_options transient{};
  transient.flags = FT_TT_LOAD_TRANSIENT;
  for (const ft_tt::Model& model :
       {ok(ft_tt::Model::load(device, path, transient)), ok(ft_tt::Model::load(device, path)),
        ok(ft_tt::Model::attach(device, "with-settings"))}) {
    const ft_tt_setting text = ok(model.setting("general.architecture"));
    CHECK((text.count == 0 && text.numbers == nullptr));
    CHECK(std::string{text.text} == "qwen3");
    const ft_tt_setting number = ok(model.setting("qwen3.attention.key_length"));
    REQUIRE((number.count == 1 && number.text == nullptr));
    CHECK(number.numbers[0] == 12);

    uint32_t count = 0;
    for (std::string last; const auto setting = model.setting_at(count); ++count) {
      CHECK(last < setting->key);
      last = setting->key;
      CHECK((ok(model.setting(last)).key == setting->key));
    }
    CHECK(count == 14);
    CHECK(refusal_of(model.setting_at(count)).code == FT_TT_ENOTFOUND);
    const ft_tt::Error absent = refusal_of(model.setting("qwen3.attention"));
    CHECK(absent.code == FT_TT_ENOTFOUND);
    CHECK_FALSE(contains(absent.message, "convert"));
    ft_tt_setting unsized{};
    CHECK(ft_tt_model_get_setting_at(model.get(), 0, &unsized) == FT_TT_EINVAL);
    CHECK(ft_tt_model_get_setting(model.get(), nullptr, &unsized) == FT_TT_EINVAL);
  }
  ok(ft_tt::Model::unload(device, "with-settings"));

  const ft_tt::Model older = ok(ft_tt::Model::load(device, data_path("release/v2.fttw"), transient));
  for (const ft_tt::Error& error : {refusal_of(older.setting("a")), refusal_of(older.setting_at(0))}) {
    CHECK(error.code == FT_TT_ENOTFOUND);
    CHECK(contains(error.message, "convert it again"));
  }
}

TEST_CASE("any run of a weight's rows reads back as the values that made it") {
  const ft_tt::Device device{open_handle()};
  check_property(12, [&] {
    ft_tt_weight_options options{};
    options.format = pick<uint32_t>(FT_TT_FORMAT_BF16, FT_TT_FORMAT_BFP4_B);
    options.inputs = pick(1U, 130);
    options.outputs = pick(1U, 100);
    options.experts = pick(1U, 3);
    const uint32_t all_rows = options.experts * options.outputs;
    std::vector<float> values(size_t{all_rows} * options.inputs);
    std::minstd_rand random{*any_bits()};
    for (float& value : values) value = static_cast<float>(random() % 15) - 7;  // Exact in every format.
    const ft_tt::Tensor weight = ok(ft_tt::make_weight(device, options, values));

    const uint32_t start = pick(0U, all_rows);
    for (const auto& [first, rows] : {std::pair{0U, all_rows}, {start, pick(0U, all_rows - start)}}) {
      std::vector<float> got(size_t{rows} * options.inputs + 1, 99);
      ok(ft_tt::read_weight_rows(weight, first, rows, std::span{got}.first(got.size() - 1)));
      RC_ASSERT(got.back() == 99);
      RC_ASSERT(std::equal(got.begin(), got.end() - 1, values.begin() + ptrdiff_t{first} * options.inputs));
    }
  });
}

TEST_CASE("one row costs only the tiles that hold it" * only_on_fake()) {
  const ft_tt::Device device{open_handle()};
  const ft_tt::Fake fake = ok(ft_tt::Fake::from(device));
  ft_tt_weight_options options{};
  options.format = FT_TT_FORMAT_BF16;
  options.inputs = 96;
  options.outputs = 640;
  const ft_tt::Tensor weight =
      ok(ft_tt::make_weight(device, options, std::vector<float>(size_t{96} * 640, 1)));
  std::vector<float> row(96);
  const uint64_t before = ok(fake.counters()).dram_read_bytes;
  ok(ft_tt::read_weight_rows(weight, 70, 1, row));
  CHECK(ok(fake.counters()).dram_read_bytes - before == 3 * 2048);
}

TEST_CASE("an embedding's rows read back as the artifact has them, and bad requests are refused") {
  const ft_tt::Device device{open_handle()};
  const std::string path = data_path("fttw/convert/tiny-llama.production.fttw");
  ft_tt_load_options transient{};
  transient.flags = FT_TT_LOAD_TRANSIENT;
  const ft_tt::Model model = ok(ft_tt::Model::load(device, path, transient));
  const ft_tt::Tensor embedding = ok(model.tensor("token_embd.weight"));
  const ft_tt_tensor_info info = ok(embedding.info());
  const fttw::Artifact artifact = must(fttw::Artifact::open(path));
  const std::vector<float> values = artifact.values(*artifact.find("token_embd.weight"));

  std::vector<float> row(info.rows);
  ok(ft_tt::read_weight_rows(embedding, info.columns - 1, 1, row));
  CHECK(std::ranges::equal(row, std::span{values}.last(info.rows)));

  const auto refusal = [&](const ft_tt::Tensor& tensor, uint64_t first, uint32_t rows) {
    const ft_tt::Error error = refusal_of(ft_tt::read_weight_rows(tensor, first, rows, row));
    CHECK(error.code == FT_TT_EINVAL);
    return error.message;
  };
  CHECK(contains(refusal(embedding, info.columns, 1), "of a weight that has"));
  CHECK(contains(refusal(embedding, UINT64_MAX, 1), "of a weight that has"));
  CHECK(contains(refusal(embedding, 0, 2), "need a count of"));
  CHECK(contains(refusal(ok(model.tensor("output_norm.weight")), 0, 1), "not a weight"));
}

}  // namespace fttt::test
