#include "runtime/cli/info/self_test.hpp"

#include <algorithm>
#include <cstring>
#include <fttt/graph.hpp>
#include <fttt/model.hpp>
#include <random>
#include <set>

#include "runtime/base/interrupt.hpp"
#include "runtime/base/log.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/cli/common/progress.hpp"

namespace fttt::cli {
namespace {

constexpr uint32_t sample_bytes = 16 << 10;
constexpr uint32_t sample_stride_bytes = 64 << 20;
constexpr uint32_t whole_piece_bytes = 1 << 20;
constexpr std::chrono::seconds core_timeout{2};

// Different at each place, and inverted in the second pass, so that every bit is tested at both values.
std::vector<std::byte> test_pattern(uint64_t place, size_t bytes, bool inverted) {
  std::mt19937_64 random{place};
  std::vector<uint64_t> words(ceil_div(bytes, sizeof(uint64_t)));
  for (uint64_t& word : words) word = inverted ? ~random() : random();
  const auto all = std::as_bytes(std::span{words}).first(bytes);
  return {all.begin(), all.end()};
}

// Empty if they are equal.
std::string difference(std::span<const std::byte> written, std::span<const std::byte> read,
                       uint32_t address) {
  if (std::memcmp(written.data(), read.data(), read.size()) == 0) return {};
  const size_t at = std::ranges::mismatch(written, read).in1 - written.begin();
  return fmt::format("the byte at {:#x} was written as {:#04x} and read as {:#04x}", address + at,
                     std::to_integer<int>(written[at]), std::to_integer<int>(read[at]));
}

template <class T>
Result<T> from_public(ft_tt::Result<T> result) {
  if (!result) return Failure{Error{Errc{result.error().code}, result.error().message}};
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

// y = (x W) z in small whole numbers, which the card computes exactly. The matrix unit does the product and
// the vector unit the scaling, and W lies in every bank.
struct KnownProduct {
  static constexpr uint32_t rows = 32, inputs = 256, outputs = 64;

  KnownProduct() {
    std::mt19937 random;
    for (std::vector<float>* values : {&x, &w, &z}) {
      for (float& value : *values) value = static_cast<float>(random() % 15) - 7;
    }
    for (size_t row = 0; row < rows; ++row) {
      for (size_t column = 0; column < outputs; ++column) {
        float& sum = y[row * outputs + column];
        for (size_t k = 0; k < inputs; ++k) sum += x[row * inputs + k] * w[column * inputs + k];
        sum *= z[row * outputs + column];
      }
    }
  }

  std::vector<float> x = std::vector<float>(size_t{rows} * inputs);
  std::vector<float> w = std::vector<float>(size_t{outputs} * inputs);
  std::vector<float> z = std::vector<float>(size_t{rows} * outputs);
  std::vector<float> y = std::vector<float>(size_t{rows} * outputs);
};

class Tester {
 public:
  Tester(const std::shared_ptr<Device>& device, SelfTestReport& report)
      : device_{*device}, handle_{new ft_tt_device{device}}, report_{report} {}

  // While no core is running.
  Result<void> test_l1() {
    constexpr uint32_t address = abi::l1::buffers;  // Firmware may be resident below.
    std::vector<NocCoord> cores = device_.workers();
    cores.push_back(device_.gateway());
    std::vector<std::byte> read(hw::tile::l1_bytes - address);
    Progress bar{"Testing L1", Progress::Counts::items};
    uint64_t done = 0;
    for (const bool inverted : {false, true}) {
      const std::vector<std::byte> written = test_pattern(0, read.size(), inverted);
      for (const NocCoord core : cores) {
        FT_TRY(check_interrupt());
        FT_TRY(device_.card().write(core, address, written));
        FT_TRY(device_.card().read(core, address, read));
        if (const std::string what = difference(written, read, address); !what.empty())
          blame("core " + to_string(core), "in its L1, " + what);
        bar.update(++done, 2 * cores.size());
      }
    }
    report_.l1_bytes = read.size() * cores.size();
    return {};
  }

  // Everything is written before anything is read, so that two addresses that share a cell are caught.
  Result<void> test_banks(bool all_dram) {
    const std::vector<Range> ranges = FT_TRY(take_free_dram());
    const std::vector<Bank>& banks = device_.topology().banks;
    const std::vector<Piece> pieces = pieces_of(ranges, all_dram);
    Progress bar{"Testing DRAM", Progress::Counts::items};
    uint64_t done = 0;
    for (const bool inverted : {false, true}) {
      for (const bool reading : {false, true}) {
        for (const Piece& piece : pieces) {
          FT_TRY(check_interrupt());
          for (uint32_t bank = 0; bank < banks.size(); ++bank) FT_TRY(visit(bank, piece, inverted, reading));
          bar.update(++done, 4 * pieces.size());
        }
      }
    }
    for (const Piece& piece : pieces) report_.dram_bytes += uint64_t{piece.bytes} * banks.size();
    for (uint32_t bank = 0; bank < banks.size(); ++bank)
      report_.banks_passed += blamed_.contains(fmt::format("bank {}", bank)) ? 0 : 1;
    return {};
  }

  // The gateway never computes. It passes by carrying the others' launches.
  Result<void> test_cores() {
    ft_tt_weight_options shape{};
    shape.format = FT_TT_FORMAT_BF16;
    shape.inputs = KnownProduct::inputs;
    shape.outputs = KnownProduct::outputs;
    const ft_tt::Tensor weight = FT_TRY(from_public(ft_tt::make_weight(handle_, shape, known_.w)));
    std::vector<float> stored(known_.w.size());
    FT_TRY(from_public(ft_tt::read_weight_rows(weight, 0, KnownProduct::outputs, stored)));
    if (stored != known_.w)
      return fail(Errc::io, "no core was tested, since DRAM spoiled their test's weight");
    ft_tt::Graph graph{handle_};
    const ft_tt::Value product = graph.matmul(
        graph.input(KnownProduct::rows, KnownProduct::inputs, FT_TT_FORMAT_BF16), graph.bind(weight));
    graph.output(graph.multiply(product, graph.input(KnownProduct::rows, KnownProduct::outputs)));

    const std::vector<NocCoord> cores = device_.topology().cores();
    Progress bar{"Testing cores", Progress::Counts::items};
    uint64_t done = 0;
    for (const NocCoord core : cores) {
      FT_TRY(check_interrupt());
      const std::string part = "core " + to_string(core);
      const Result<void> computed = core == device_.gateway() ? Result<void>{} : compute_on(core, graph);
      if (!computed) {
        FT_TRY(device_.abort());
        const bool left_out = std::ranges::count(device_.workers(), core) == 0;
        blame(part, left_out ? "it is left out of all work; see its warning" : computed.error().message);
        FT_TRY(device_.card().check_alive());
      }
      report_.cores_passed += blamed_.contains(part) ? 0 : 1;
      bar.update(++done, cores.size());
    }
    return {};
  }

  // Only a part's first fault is kept.
  void blame(const std::string& part, const std::string& what) {
    if (blamed_.insert(part).second) report_.faults.push_back({part, what});
  }

 private:
  struct Range {
    DramAllocation allocation;
    uint64_t bytes;
  };
  struct Piece {
    uint32_t address, bytes;
  };

  // Models that were staged on other banks than today's may lie anywhere, so then it takes little.
  Result<std::vector<Range>> take_free_dram() {
    Store& store = device_.store();
    const auto untrained = [](const AbsentBank& bank) { return bank.cause != AbsentBank::Cause::fused_off; };
    std::vector<Range> ranges;
    const auto take = [&](uint64_t bytes) -> Result<void> {
      DramAllocation allocation = FT_TRY(store.allocate(bytes));
      ranges.push_back({std::move(allocation), bytes});
      return {};
    };
    if (store.health() && std::ranges::none_of(device_.topology().absent_banks, untrained)) {
      while (store.largest_free_bytes() >= uint64_t{sample_bytes} * store.banks())
        FT_TRY(take(store.largest_free_bytes() / store.banks()));
    }
    if (!ranges.empty()) return ranges;
    FT_TRY(take(sample_bytes));
    warn(
        "only 16 KiB of each bank was tested: the rest is full, or may hold models that were staged on other "
        "banks");
    return ranges;
  }

  static std::vector<Piece> pieces_of(const std::vector<Range>& ranges, bool all_dram) {
    std::vector<Piece> pieces;
    for (const Range& range : ranges) {
      const uint64_t end = range.allocation.address + range.bytes;
      for (uint64_t at = range.allocation.address; at < end;
           at += all_dram ? whole_piece_bytes : sample_stride_bytes) {
        const uint64_t wanted = all_dram || at == range.allocation.address ? whole_piece_bytes : sample_bytes;
        pieces.push_back({static_cast<uint32_t>(at), static_cast<uint32_t>(std::min(wanted, end - at))});
      }
    }
    return pieces;
  }

  Result<void> visit(uint32_t bank, const Piece& piece, bool inverted, bool reading) {
    const auto written = test_pattern(uint64_t{bank} << 32 | piece.address, piece.bytes, inverted);
    if (!reading) return device_.card().write(device_.topology().banks[bank].noc0, piece.address, written);
    std::vector<std::byte> read(piece.bytes);
    FT_TRY(device_.read_dram(bank, piece.address, read));
    if (const std::string what = difference(written, read, piece.address); !what.empty())
      blame(fmt::format("bank {}", bank), what);
    return {};
  }

  Result<void> compute_on(NocCoord core, const ft_tt::Graph& graph) {
    const ft_tt::Plan plan =
        FT_TRY(from_public(graph.plan({.group_rows = 1, .group_columns = 1, .origin = {core.x, core.y}})));
    const ft_tt::Ticket ticket =
        FT_TRY(from_public(plan.launch({ft_tt::in(known_.x), ft_tt::in(known_.z), ft_tt::out(y_)})));
    FT_TRY(from_public(handle_.wait(ticket, core_timeout)));
    const size_t at = std::ranges::mismatch(y_, known_.y).in1 - y_.begin();
    if (at == y_.size()) return {};
    return fail(Errc::io, "element {} of a known product is {} instead of {}", at, y_[at], known_.y[at]);
  }

  Device& device_;
  KnownProduct known_;
  std::vector<float> y_ = std::vector<float>(known_.y.size());
  ft_tt::Device handle_;
  SelfTestReport& report_;
  std::set<std::string> blamed_;
};

class WarningCollector {
 public:
  explicit WarningCollector(std::vector<std::string>& warnings) {
    set_log_callback(
        [](void* user, const char* message) {
          static_cast<std::vector<std::string>*>(user)->emplace_back(message);
        },
        &warnings);
  }
  ~WarningCollector() { set_log_callback(nullptr, nullptr); }
  WarningCollector(const WarningCollector&) = delete;
  WarningCollector& operator=(const WarningCollector&) = delete;
};

Result<void> test_everything(const std::shared_ptr<Slot>& slot, bool all_dram, SelfTestReport& report) {
  const WarningCollector collector{report.warnings};
  const std::shared_ptr<Device> device = FT_TRY(Device::open(FT_TRY(Card::open(slot))));
  report.clock_mhz = device->topology().clock_mhz;
  Tester tester{device, report};
  for (const AbsentBank& bank : device->topology().absent_banks) {
    if (bank.cause != AbsentBank::Cause::fused_off)
      tester.blame(fmt::format("physical bank {}", bank.physical), "it did not pass the card's own training");
  }
  const Result<void> finished = [&]() -> Result<void> {
    FT_TRY(tester.test_l1());
    FT_TRY(tester.test_banks(all_dram));
    FT_TRY(tester.test_cores());
    report.telemetry = FT_TRY(device->card().read_telemetry());
    return {};
  }();
  FT_TRY(check_interrupt());
  if (!finished) tester.blame("the card", "the test could not go on: " + finished.error().message);
  return {};
}

}  // namespace

Result<SelfTestReport> self_test(const std::shared_ptr<Slot>& slot, bool all_dram) {
  SelfTestReport report;
  FT_TRY(test_everything(slot, all_dram, report));
  return report;
}

}  // namespace fttt::cli
