// ft-bench noc: each row is an experiment of tt-metal's NoC estimator, laid out as that program lays it out
// (tests/tt_metal/tt_metal/data_movement/noc_estimator_tests).
#include <algorithm>
#include <charconv>
#include <cmath>

#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/bench/table.hpp"
#include "runtime/cli/bench/traffic.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::bench {
namespace {

// The vendor sends multicasts back to back, which its own manual forbids.
constexpr std::string_view overlapping_fake = "fake:allow=multicast-overlap";

constexpr uint64_t largest_file_bytes = 1 << 20;
constexpr uint32_t most_transactions = 1 << 14;
constexpr uint32_t largest_transaction_bytes = 1 << 20;
constexpr uint64_t largest_row_bytes = 1 << 30;

constexpr std::string_view noc_columns[] = {"op",           "memory",   "noc",          "same_axis",
                                            "destinations", "loopback", "transactions", "bytes_each"};

// How long the vendor's software takes to send one request, fitted to its runs of short transfers. These
// belong to the experiment and not to the chip: the guest pads its loop to match.
constexpr uint32_t l1_read_issue_cycles = 35;
constexpr uint32_t l1_write_issue_cycles = 23;
constexpr uint32_t dram_read_issue_cycles = 22;
constexpr uint32_t dram_write_issue_cycles = 26;

class Experiment {
 public:
  Experiment(const Table& table, const Table::Line& row, const Topology& topology)
      : table_{table}, row_{row}, topology_{topology} {}

  Result<Traffic> traffic() const {
    Traffic traffic;
    traffic.kind = static_cast<Traffic::Kind>(FT_TRY(choice("op", {"read", "write", "multicast"})));
    traffic.core = topology_.core(0, 0);
    traffic.noc = FT_TRY(number("noc", 0, 1));
    traffic.transfers_per_round = FT_TRY(number("transactions", 1, most_transactions));
    traffic.transfer_bytes = FT_TRY(number("bytes_each", 1, largest_transaction_bytes));
    traffic.receivers = FT_TRY(number("destinations", 1, topology_.core_count()));
    if (uint64_t{traffic.transfers_per_round} * traffic.transfer_bytes * traffic.receivers >
        largest_row_bytes) {
      return fail(Errc::invalid, "it delivers more than {}; use fewer transactions",
                  format_bytes(largest_row_bytes));
    }
    const auto memory =
        static_cast<Memory>(FT_TRY(choice("memory", {"l1", "dram_sharded", "dram_interleaved"})));
    const bool same_axis = FT_TRY(flag("same_axis"));
    const bool loopback = FT_TRY(flag("loopback"));
    const bool reads = traffic.kind == Traffic::Kind::read;
    traffic.issue_cycles = reads ? l1_read_issue_cycles : l1_write_issue_cycles;

    if (traffic.kind == Traffic::Kind::multicast) {
      if (memory != Memory::l1) return fail(Errc::invalid, "a multicast can only go to l1");
      FT_TRY(place_multicast(traffic, loopback));
    } else if (traffic.receivers != 1 || loopback) {
      return fail(Errc::invalid, "only a multicast can have loopback or several destinations");
    } else if (memory == Memory::l1) {
      traffic.remotes = {topology_.core(1, same_axis ? 0 : 1)};
    } else {
      traffic.issue_cycles = reads ? dram_read_issue_cycles : dram_write_issue_cycles;
      for (const Bank& bank : topology_.banks)
        traffic.remotes.push_back(traffic.noc == 0 ? bank.noc0 : bank.noc1);
      if (memory == Memory::dram_sharded) traffic.remotes.resize(1);
    }
    return traffic;
  }

 private:
  enum class Memory { l1, dram_sharded, dram_interleaved };

  // The squarest rectangle in the grid's corner. The sender is its first core, or else the next one in that
  // row.
  Result<void> place_multicast(Traffic& traffic, bool loopback) const {
    const size_t most_columns = topology_.columns.size() - (loopback ? 0 : 1);
    for (uint32_t columns = 1; columns <= most_columns; ++columns) {
      const uint32_t rows = traffic.receivers / columns;
      if (rows * columns != traffic.receivers || rows > std::min<size_t>(columns, topology_.rows.size()))
        continue;
      traffic.remotes = {topology_.core(0, 0), topology_.core(rows - 1, columns - 1)};
      traffic.core = topology_.core(0, loopback ? 0 : columns);
      return {};
    }
    return fail(Errc::invalid, "{} destinations make no rectangle of up to {} rows and {} columns",
                traffic.receivers, topology_.rows.size(), most_columns);
  }

  Result<uint32_t> number(std::string_view column, uint32_t low, uint32_t high) const {
    const std::string text = table_.value(row_, column);
    // Data frames write 16 as 16.0 or 1.6e+01, but 16.000 may mean sixteen thousand.
    const bool may_be_thousands = text.size() > 4 && text[text.size() - 4] == '.';
    double value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool whole = error == std::errc{} && end == text.data() + text.size() && value == std::floor(value);
    if (whole && !may_be_thousands && value >= low && value <= high) return static_cast<uint32_t>(value);
    return fail(Errc::invalid, "{} is {}; write a whole number from {} to {}, in digits alone", column,
                quote(text), low, high);
  }

  Result<size_t> choice(std::string_view column, std::initializer_list<std::string_view> words) const {
    const std::string text = table_.value(row_, column);
    const auto* found = std::find(words.begin(), words.end(), text);
    if (found != words.end()) return found - words.begin();
    std::string known;
    for (const std::string_view word : words) known += fmt::format("{}{}", known.empty() ? "" : ", ", word);
    return fail(Errc::invalid, "{} is {}; write one of {}", column, quote(text), known);
  }

  Result<bool> flag(std::string_view column) const {
    const std::string text = table_.value(row_, column);
    if (text == "true" || text == "false") return text == "true";
    return FT_TRY(number(column, 0, 1)) == 1;
  }

  const Table& table_;
  const Table::Line& row_;
  const Topology& topology_;
};

}  // namespace

Result<void> run_noc(const std::string& path, bool json) {
  const auto table = Table::parse(FT_TRY(read_whole_file(path, largest_file_bytes)), noc_columns);
  if (!table) return in_context(printable(path), table.error());
  const std::unique_ptr<Card> card = FT_TRY(Card::open(overlapping_fake));

  std::vector<Traffic> experiments;
  std::vector<size_t> line_numbers;
  for (const Table::Line& line : table->lines()) {
    if (!line.is_row) continue;
    const Result<Traffic> traffic = Experiment{*table, line, card->topology()}.traffic();
    if (!traffic)
      return in_context(fmt::format("{}: line {}", printable(path), line.number), traffic.error());
    experiments.push_back(*traffic);
    line_numbers.push_back(line.number);
  }

  std::vector<uint32_t> cycles;
  cli::Json rows = cli::Json::array();
  for (const Traffic& traffic : experiments) {
    // A new chip each time, as a core that has received a wide multicast may not boot again.
    const std::unique_ptr<Card> fresh = FT_TRY(Card::open(overlapping_fake));
    cycles.push_back(FT_TRY(time_traffic(*fresh, {&traffic, 1})).front());
    rows.push_back({{"line", line_numbers[cycles.size() - 1]}, {"modelled_cycles", cycles.back()}});
  }
  if (json) {
    cli::print({{"rows", rows}});
  } else {
    fmt::print("{}", table->with_column("modelled_cycles", cycles));
  }
  return {};
}

}  // namespace fttt::bench
