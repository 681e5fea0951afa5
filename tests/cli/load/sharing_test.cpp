// What others see of a card, and leave of it, through the commands.
#include <fttt/fttt.h>
#include <fttt/testing.h>

#include "loader/artifact/writer.hpp"
#include "loader/npy/npy.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

TEST_CASE("a staged model gives its values again after ft-matmul has run on another set of banks") {
  const Scratch scratch;
  const auto artifact = [&](const std::string& name, float value) {
    must(fttw::write(scratch / name,
                     std::array{fttw::Matrix{"ffn_up", {64, 256}, std::vector(64UL * 256, value)}}));
    return scratch / name;
  };
  const std::string staged = artifact("m.fttw", 1);
  const std::string other = artifact("other.fttw", 2);
  must(npy::write_floats(scratch / "x.npy", std::array<uint64_t, 2>{1, 64}, std::vector(64, 1.0F)));
  const auto product = [&](const std::string& model, const std::string& device) {
    run_ok(
        {"ft-matmul", model, "ffn_up", "-x", scratch / "x.npy", "-o", scratch / "y.npy", "--device", device});
    return must(npy::read_floats(scratch / "y.npy")).values;
  };
  int card = 0;
  for (const auto& [home, away] :
       {std::pair{",board=p100a", ""}, {"", ",untrained-bank=0"}, {",untrained-bank=0", ""}}) {
    const std::string move = std::string{home} + " to " + away;
    INFO(move);
    const std::string device = "fake:state=" + scratch / std::to_string(card++);
    run_ok({"ft-load", staged, "--device", device + home});
    CHECK(product(other, device + away) == std::vector(256, 128.0F));
    CHECK(product("m", device + home) == std::vector(256, 64.0F));
  }
}

TEST_CASE("--status leaves out of the free space what a living owner has taken") {
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "card";
  run_ok({"ft-load", data_path("fttw/valid/v2-small.fttw"), "--device", spec});
  const auto status = [&] { return run_ok({"ft-load", "--status", "--json", "--device", spec}); };
  const double unowned = json_number(status(), "/free_bytes");
  const auto check_status = [&](const std::string& owned, double taken) {
    const std::string json = status();
    CHECK(json_at(json, "/owned") == owned);
    CHECK(json_number(json, "/owner_bytes") == taken);
    CHECK(json_number(json, "/free_bytes") == unowned - taken);
  };

  ft_tt_device* device = nullptr;
  REQUIRE(ft_tt_device_open(spec.c_str(), &device) == FT_TT_OK);
  uint32_t large = 0;
  uint32_t small = 0;
  REQUIRE(ft_tt_dram_reserve(device, 1 << 30, &large) == FT_TT_OK);
  REQUIRE(ft_tt_dram_reserve(device, 640, &small) == FT_TT_OK);
  check_status("true", 8.0 * ((1 << 30) + 640));
  CHECK(contains(run_ok({"ft-load", "--status", "--device", spec}), "has taken another 8"));
  REQUIRE(ft_tt_dram_release(device, large) == FT_TT_OK);
  check_status("true", 8 * 640);

  REQUIRE(ft_tt_fake_abandon(device) == FT_TT_OK);
  ft_tt_device_close(device);
  check_status("false", 0);
  REQUIRE(ft_tt_device_open(spec.c_str(), &device) == FT_TT_OK);
  check_status("true", 0);
  ft_tt_device_close(device);
}

}  // namespace fttt::test
