#include "runtime/cli/bench/launches.hpp"
#include "runtime/cli/bench/rig.hpp"
#include "runtime/cli/common/choices.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/device_spec.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::bench {
namespace {

using cli::Json;
using tile::Format;

// Prints each row as it is timed, or gathers them for --json.
class Report {
 public:
  Report(Rig& rig, bool json) : rig_{rig}, json_{json} {
    if (!json_) {
      fmt::print("{}\n\n{:>5} {:>6} {:>6}  {:7} {:8} {:5} {:>5} {:>10} {:>8} {:>8} {:>8}\n", rig.heading(),
                 "M", "K", "N", "weights", "fidelity", "x, y", "cores", "us", "GB/s", "of peak", "TFLOPS");
    }
  }

  Result<double> add(const Shape& shape, const exec::PlanOptions& options = {},
                     Activations where = Activations::on_host) {
    const auto subject = FT_TRY(rig_.prepare(shape, options, where));
    const double seconds = FT_TRY(rig_.seconds([&] { return subject->run(); }));
    const double rate = subject->weight.shape.bytes() / seconds;
    const double share = rate / rig_.peak_bytes_per_second();
    const double tflops = 2e-12 * shape.m * shape.k * shape.n / seconds;
    const uint32_t cores = subject->plan->executable().computing_cores;
    const auto passes = static_cast<size_t>(options.fidelity);
    const std::string fidelity = passes == 0 ? "default" : cli::fidelity_names[passes - 1];
    rows_.push_back({{"m", shape.m},
                     {"k", shape.k},
                     {"n", shape.n},
                     {"weights", format_label(shape.format)},
                     {"fidelity", fidelity},
                     {"cores", cores},
                     {"activations_on_card", where == Activations::on_card},
                     {"seconds", seconds},
                     {"share_of_dram_peak", share},
                     {"tflops", tflops}});
    if (!json_) {
      fmt::print("{:5} {:6} {:6}  {:7} {:8} {:5} {:5} {:10.2f} {:8.1f} {:7.1f}% {:8.1f}\n", shape.m, shape.k,
                 shape.n, format_label(shape.format), fidelity,
                 where == Activations::on_card ? "DRAM" : "host", cores, seconds * 1e6, rate / 1e9,
                 share * 100, tflops);
    }
    return seconds;
  }

  void note(const std::string& key, double value, const std::string& line) {
    object_[key] = value;
    if (!json_) fmt::print("{}\n", line);
  }

  void finish() {
    object_.update({{"board", rig_.device().topology().board}, {"basis", rig_.basis()}, {"matmuls", rows_}});
    if (json_) cli::print(object_);
  }

 private:
  Rig& rig_;
  bool json_;
  Json rows_ = Json::array(), object_ = Json::object();
};

// The difference between a long and a short queue leaves out the first launch's latency.
Result<double> queued_launch_interval(Rig& rig) {
  const auto subject = FT_TRY(rig.prepare({1, tile::side, tile::side}));
  const auto time_queue = [&](uint32_t count) {
    return rig.seconds([&]() -> Result<void> {
      Ticket last = 0;
      for (uint32_t launch = 0; launch < count; launch++)
        last = FT_TRY(subject->plan->launch(subject->operands));
      return rig.device().wait(last);
    });
  };
  const double few = FT_TRY(time_queue(20));
  return (FT_TRY(time_queue(220)) - few) / 200;
}

// Reading the trace back is no part of the launch, and the host's clock would count it.
Result<double> tracing_cost(Rig& rig, const Shape& shape) {
  const auto subject = FT_TRY(rig.prepare(shape));
  const auto time = [&](bool traced) {
    return rig.seconds([&]() -> Result<void> {
      exec::Plan& plan = *subject->plan;
      return rig.device().wait(
          FT_TRY(traced ? plan.launch_traced(subject->operands) : plan.launch(subject->operands)));
    });
  };
  const double plain = FT_TRY(time(false));
  return FT_TRY(time(true)) / plain - 1;
}

const std::vector<std::string> format_names = {"bf16", "bfp8_b",
                                               "bfp4_b"};  // In the order of Format, after FP32.

struct PrefillCase {
  Shape shape;
  graph::Fidelity fidelity = graph::Fidelity::standard;
  Activations where = Activations::on_card;
};

std::vector<PrefillCase> usual_cases() {
  const Shape wide{640, 3328, 13312}, cube{4096, 4096, 4096};
  const auto in_bfp4 = [](const Shape& shape) { return Shape{shape.m, shape.k, shape.n, Format::bfp4}; };
  return {{in_bfp4(wide), graph::Fidelity::lofi},
          {wide},
          {wide, graph::Fidelity::standard, Activations::on_host},
          {wide, graph::Fidelity::hifi2},
          {in_bfp4(cube), graph::Fidelity::lofi},
          {cube},
          {cube, graph::Fidelity::hifi2},
          {{768, 5120, 5120}}};
}

Result<std::vector<PrefillCase>> cases_of(const PrefillSettings& settings) {
  constexpr uint32_t largest = 1 << 20;
  std::vector<PrefillCase> cases;
  for (const std::string& text : settings.shapes) {
    std::vector<uint32_t> sizes;
    for (const std::string_view item : cli::split_list(text))
      sizes.push_back(cli::whole_number(item).value_or(0));
    if (sizes.size() != 3 || std::ranges::min(sizes) == 0 || std::ranges::max(sizes) > largest)
      return fail(cli::wrong_usage, "--shape {} is not M,K,N, each from 1 to {}", quote(text), largest);
    cases.push_back({{sizes[0], sizes[1], sizes[2],
                      static_cast<Format>(cli::choice_number(format_names, settings.format))},
                     graph::Fidelity{cli::choice_number(cli::fidelity_names, settings.fidelity)},
                     settings.from_host ? Activations::on_host : Activations::on_card});
  }
  return cases;
}

}  // namespace

Result<void> run_matmuls(const std::string& spec, bool json) {
  const auto rig = FT_TRY(Rig::open(spec));
  Report report{*rig, json};
  double worst_ratio = 0;
  for (const Shape& shape :
       {Shape{1, 4096, 14336}, Shape{1, 14336, 4096}, Shape{1, 4096, 14336, Format::bf16},
        Shape{1, 14336, 4096, Format::bf16}, Shape{1, 4096, 14336, Format::bfp4}}) {
    const double one_row = FT_TRY(report.add(shape));
    worst_ratio = std::max(worst_ratio, FT_TRY(report.add({8, shape.k, shape.n, shape.format})) / one_row);
  }
  FT_TRY(report.add({1, 4096, 4096}));
  FT_TRY(report.add({1, tile::side, tile::side}));
  report.note("eight_row_ratio", worst_ratio,
              fmt::format("\nM = 8 costs at most {:.3f} times M = 1", worst_ratio));
  const double interval = FT_TRY(queued_launch_interval(*rig));
  report.note("queued_launch_seconds", interval,
              fmt::format("queued 1 x 32 x 32 launches follow each other every {:.2f} us", interval * 1e6));
  const double cost = FT_TRY(tracing_cost(*rig, {1, 4096, 4096}));
  report.note("tracing_cost", cost, fmt::format("tracing adds {:.2f}% to 1 x 4096 x 4096", cost * 100));
  report.finish();
  return {};
}

void PrefillSettings::declare(CLI::App& command) {
  CLI::Option* shape = command.add_option("--shape", shapes, "Time these shapes instead of the usual ones")
                           ->type_name("M,K,N");
  command.add_option("--format", format, "Of their weights; bfp8_b by default")
      ->check(CLI::IsMember(format_names))
      ->needs(shape);
  command.add_option("--fidelity", fidelity, "By default the fewest passes that are as accurate as hifi4")
      ->check(CLI::IsMember(cli::fidelity_names))
      ->needs(shape);
  command.add_flag("--host", from_host, "Keep their x and y in host memory, and not in DRAM")->needs(shape);
  cli::add_device_option(command, device);
}

Result<void> run_prefill(const PrefillSettings& settings, bool json) {
  const std::vector<PrefillCase> cases = settings.shapes.empty() ? usual_cases() : FT_TRY(cases_of(settings));
  const auto rig = FT_TRY(Rig::open(settings.device));
  Report report{*rig, json};
  for (const PrefillCase& each : cases) FT_TRY(report.add(each.shape, {each.fidelity}, each.where));
  if (!json)
    fmt::print("\nIn DRAM, x and y are bf16. From the host, y is fp32. GB/s counts each weight byte once.\n");
  report.finish();
  return {};
}

Result<void> run_token(const std::string& spec, bool json) {
  struct Use {
    Shape shape;
    uint32_t count;
  };
  constexpr uint32_t layers = 32;
  const Use uses[] = {{{1, 4096, 4096}, 2 * layers},  // Queries and the attention's output.
                      {{1, 4096, 1024}, 2 * layers},  // Keys and values.
                      {{1, 4096, 14336}, 2 * layers},
                      {{1, 14336, 4096}, layers},
                      {{1, 4096, 128256}, 1}};
  const auto rig = FT_TRY(Rig::open(spec));
  Report report{*rig, json};
  double total = 0;
  for (const Use& use : uses) total += use.count * FT_TRY(report.add(use.shape));
  report.note(
      "token_seconds", total,
      fmt::format("\none token's 225 weight matmuls, one after another, take {:.2f} ms", total * 1e3));
  report.finish();
  return {};
}

}  // namespace fttt::bench
