// The conversions of fttw/manifest.json, which an independent converter made.
#include <nlohmann/json.hpp>

#include "tests/cli/convert/fixture.hpp"

namespace fttt::convert {
namespace {

TEST_CASE_FIXTURE(Workshop, "reference: the command reproduces each conversion, up to its settings") {
  const auto manifest = nlohmann::json::parse(test::read_text(test::data_path("fttw/manifest.json")));
  int conversions = 0;
  for (const auto& file : manifest.at("files").items()) {
    if (!file.value().contains("source")) continue;
    INFO(file.key());
    const std::string source = test::data_path("fttw/" + file.value().at("source").get<std::string>());
    const std::string preset = file.value().at("ledger");
    std::string rope = file.value().at("rope");
    std::replace(rope.begin(), rope.end(), '_', '-');
    const std::string expected = test::read_text(test::data_path("fttw/" + file.key()));
    test::run_ok({"ft-convert", source, "-o", output, "--preset", preset, "--rope", rope});
    CHECK((before_trailer(test::read_text(output)) == expected));
    ++conversions;

    // The same weights as transformers stores them are split-half already.
    const std::string twin = source.substr(0, source.rfind('.')) + ".safetensors";
    if (rope == "split-half" && manifest.at("files").contains(twin.substr(test::data_path("fttw/").size()))) {
      test::run_ok({"ft-convert", twin, "-o", output, "--preset", preset});
      CHECK((before_trailer(test::read_text(output)) == expected));
    }
  }
  CHECK(conversions > 0);
}

}  // namespace
}  // namespace fttt::convert
