#include <algorithm>
#include <cstring>
#include <sstream>

#include "tests/host/tensix/rig.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

struct GoldenCase {
  std::string a, b, c, b_format, phases, out_format;
  uint32_t k_tiles = 0, dst_bits = 0, rows = 0;
};

std::vector<GoldenCase> golden_cases() {
  std::string text = read_text(data_path("mvmul/manifest.csv"));
  std::replace(text.begin(), text.end(), ',', ' ');
  std::istringstream fields{text.substr(text.find('\n'))};
  std::vector<GoldenCase> cases;
  for (GoldenCase c; fields >> c.a >> c.b >> c.c >> c.k_tiles >> c.b_format >> c.phases >> c.dst_bits >>
                     c.out_format >> c.rows;) {
    cases.push_back(c);
  }
  REQUIRE(fields.eof());
  return cases;
}

uint32_t format_code(const std::string& name) {
  if (name == "fp32") return fp32_code;
  if (name == "bf16") return bf16_code;
  return name == "bfp8" ? bfp8_code : bfp4_code;
}

// Returns the bytes of one tile.
uint32_t load_tiles(Rig& rig, uint32_t address, const std::string& name, uint32_t tiles) {
  const std::vector<std::byte> bytes = read_file(data_path("mvmul/" + name));
  REQUIRE(bytes.size() <= b_address - a_address);
  std::memcpy(&rig.l1[address], bytes.data(), bytes.size());
  return bytes.size() / tiles;
}

void check_golden_case(const GoldenCase& c, Rig& rig) {
  const uint32_t a_bytes = load_tiles(rig, a_address, c.a, c.k_tiles);
  const uint32_t b_bytes = load_tiles(rig, b_address, c.b, c.k_tiles);
  rig.configure(format_code(c.b_format), format_code(c.out_format), c.rows, c.phases == "02" ? 2 : 1);
  for (uint32_t k = 0; k < c.k_tiles; ++k) {
    rig.unpack_tiles(a_address + k * a_bytes, b_address + k * b_bytes);
    rig.multiply_tiles(c.phases.size());
  }
  rig.run();
  rig.pack_tile();
  rig.run();
  REQUIRE(rig.fault_name() == "none");
  const std::vector<std::byte> expected = read_file(data_path("mvmul/" + c.c));
  CHECK(std::memcmp(&rig.l1[c_address], expected.data(), expected.size()) == 0);
}

TEST_CASE("every product that ttsim summed in fp32 is reproduced byte for byte, at any timing") {
  uint32_t checked = 0;
  for (const GoldenCase& c : golden_cases()) {
    if (c.dst_bits != 32) continue;
    INFO(c.c);
    for (const auto timing : {fake::tensix::Timing::calibrated, fake::tensix::Timing::erratic}) {
      Rig rig{++checked, timing};
      check_golden_case(c, rig);
    }
  }
  CHECK(checked > 0);
}

}  // namespace
}  // namespace fttt::test
