#include "runtime/geometry/topology.hpp"

#include <set>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using Numbers = std::vector<uint16_t>;

Numbers physical_banks(const Topology& topology) {
  Numbers banks;
  for (const Bank& bank : topology.banks) banks.push_back(bank.physical);
  return banks;
}

TEST_CASE("with no harvesting tags, everything works") {
  const Topology topology = must(topology_from({{1, 0x400}, {14, 1350}, {28, 0x1302'0100}}));
  CHECK(topology.board == "p150a");
  CHECK(topology.firmware == "19.2.1");
  CHECK(topology.clock_mhz == 1350);
  CHECK(topology.columns == Numbers{1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16});
  CHECK(topology.mesh_columns == topology.columns);
  CHECK(topology.rows == Numbers{2, 3, 4, 5, 6, 7, 8, 9, 10, 11});
  CHECK(physical_banks(topology) == Numbers{0, 1, 2, 3, 4, 5, 6, 7});
  CHECK(topology.banks[0].noc1 == NocCoord{17, 13});
  CHECK(topology.banks[7].noc1 == NocCoord{18, 22});
  CHECK(topology.mesh_of({18, 22}) == MeshCoord{9, 7});
  CHECK(topology.mesh_of({19, 24}) == MeshCoord{2, 0});
  CHECK_FALSE(topology.mesh_of({8, 5}));
}

TEST_CASE("working columns close ranks to the left") {
  // Bits 1 and 4 are the columns at x = 16 and x = 3.
  const Topology topology = must(topology_from({{34, 0x3FFF & ~0b10010U}}));
  CHECK(topology.columns == Numbers{1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14});
  CHECK(topology.mesh_columns == Numbers{1, 2, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15});
  CHECK(topology.mesh_of({7, 4}) == MeshCoord{10, 4});
  CHECK_FALSE(topology.has_core({15, 4}));
}

// The expected orders were worked out from tt-umd's coordinate manager.
TEST_CASE("with a bank fused off, the intact side comes first and the last slot is empty") {
  const Numbers expected[] = {{5, 6, 7, 4, 1, 2, 3}, {4, 6, 7, 5, 0, 2, 3}, {4, 5, 7, 6, 0, 1, 3},
                              {4, 5, 6, 7, 0, 1, 2}, {1, 2, 3, 0, 5, 6, 7}, {0, 2, 3, 1, 4, 6, 7},
                              {0, 1, 3, 2, 4, 5, 7}, {0, 1, 2, 3, 4, 5, 6}};
  for (uint32_t fused = 0; fused < 8; ++fused) {
    const Topology topology = must(topology_from({{36, 0xFF & ~(1U << fused)}}));
    CHECK(physical_banks(topology) == expected[fused]);
    CHECK(topology.banks.back().noc1 == NocCoord{18, 19});
    CHECK(topology.absent_banks.at(0).physical == fused);
  }
}

TEST_CASE("each NoC has its own port, and a side's NoC 0 ports lie in different rows of cores") {
  std::set<MeshCoord> ports;
  const Topology topology = must(topology_from({}));
  for (const Bank& bank : topology.banks) {
    CHECK(bank.noc0 != bank.noc1);
    CHECK(bank.noc0_mesh.y >= 2);
    CHECK(is_east(bank.noc0_mesh) == (bank.physical >= 4));
    CHECK(ports.insert(bank.noc0_mesh).second);
  }
}

TEST_CASE("a bank that is not trained is left out, and the others keep their coordinates") {
  // Bank 1 is still training, bank 2 failed, and bank 6 failed its self-test.
  const Topology topology = must(topology_from({{22, 0x2000'5561}}));
  CHECK(physical_banks(topology) == Numbers{0, 3, 4, 5, 7});
  CHECK(topology.banks[1].noc1 == NocCoord{17, 22});
  CHECK(topology.absent_banks.at(0).cause == AbsentBank::Cause::untrained);
  CHECK(topology.absent_banks.at(1).cause == AbsentBank::Cause::failed);
  CHECK(topology.absent_banks.at(2).cause == AbsentBank::Cause::failed);
}

TEST_CASE("telemetry that describes no usable chip is refused") {
  CHECK(contains(error_of(topology_from({{34, 0}})).message, "no working Tensix column"));
  CHECK(contains(error_of(topology_from({{36, 0x3F}})).message, "2 DRAM banks fused off"));
  CHECK(contains(error_of(topology_from({{22, 0}})).message, "no DRAM bank is trained"));
}

}  // namespace
}  // namespace fttt::test
