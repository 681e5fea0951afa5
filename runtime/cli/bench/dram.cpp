// ft-bench dram: the three ways of reading every bank at once that tt-metal's pull request 47885 measured on
// a p150, each with one reader for a bank, on NoC 0.
#include <algorithm>

#include "firmware/hw/arc.hpp"
#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/bench/traffic.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::bench {
namespace {

constexpr uint32_t bytes_from_each_bank = 16 << 20;

struct ReadPattern {
  std::string_view name;
  uint32_t read_bytes, reads_per_round, left_open;
  bool beside_bank;  // Or else the readers are the first cores of the first row.
  uint32_t published_gb_per_s;
};

// The pull request does not say how many tiles its block had: eight is an assumption.
constexpr ReadPattern read_patterns[] = {
    {"2 KiB tiles, a barrier after every 8", 2048, 8, 0, false, 188},
    {"16 KiB reads, two in flight", 16384, 1, 1, false, 344},
    {"the same, each reader beside its bank", 16384, 1, 1, true, 500},
};

NocCoord core_beside(const Topology& topology, const Bank& bank) {
  const auto& columns = topology.mesh_columns;
  const auto next = std::upper_bound(columns.begin(), columns.end(), bank.noc0_mesh.x);
  return {topology.columns.at(next - columns.begin()), bank.noc0_mesh.y};
}

// All the bytes, over the time of the slowest reader.
Result<double> gb_per_s_of(Card& card, const ReadPattern& pattern) {
  const Topology& topology = card.topology();
  std::vector<Traffic> readers;
  readers.reserve(topology.banks.size());
  for (const Bank& bank : topology.banks) {
    readers.push_back(
        {.core = pattern.beside_bank ? core_beside(topology, bank) : topology.core(0, readers.size()),
         .remotes = {bank.noc0},
         .transfer_bytes = pattern.read_bytes,
         .stride_bytes = pattern.read_bytes,
         .transfers_per_round = pattern.reads_per_round,
         .rounds = bytes_from_each_bank / (pattern.read_bytes * pattern.reads_per_round),
         .packets_left_open = pattern.left_open});
  }
  const std::vector<uint32_t> cycles = FT_TRY(time_traffic(card, readers));
  const double slowest = *std::max_element(cycles.begin(), cycles.end());
  return static_cast<double>(readers.size()) * bytes_from_each_bank / slowest * hw::arc::full_clock_mhz /
         1000;
}

}  // namespace

Result<void> run_dram(const std::string& board, bool json) {
  const std::unique_ptr<Card> card = FT_TRY(Card::open("fake:board=" + board));
  cli::Json patterns = cli::Json::array();
  if (!json) fmt::print("{:<40}{:>16}{:>24}\n", "Pattern", "Modelled GB/s", "Published for a p150");
  for (const ReadPattern& pattern : read_patterns) {
    const double rate = FT_TRY(gb_per_s_of(*card, pattern));
    if (!json) fmt::print("{:<40}{:>16.1f}{:>24}\n", pattern.name, rate, pattern.published_gb_per_s);
    patterns.push_back({{"name", pattern.name},
                        {"modelled_gb_per_s", rate},
                        {"published_p150_gb_per_s", pattern.published_gb_per_s}});
  }
  if (json) cli::print({{"board", board}, {"patterns", patterns}});
  return {};
}

}  // namespace fttt::bench
