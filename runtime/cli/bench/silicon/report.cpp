// ft-bench silicon: runs every probe, and sums up the errors of those that were set aside.
#include <algorithm>
#include <cmath>

#include "runtime/cli/bench/calibration.hpp"
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/probe.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/cli/common/progress.hpp"

namespace fttt::bench {
namespace {

struct Finding {
  Probe probe;
  double modelled = 0;

  double error() const { return modelled / probe.published - 1; }
};

// Of the errors' sizes. With no probe, all three are NaN.
struct ErrorSummary {
  size_t count = 0;
  double median = NAN, percentile_90 = NAN, worst = NAN;
};

std::vector<Probe> all_probes() {
  std::vector<Probe> probes;
  for (const auto list : {in_core::hart_probes, in_core::unpacker_probes, in_core::matrix_probes,
                          in_core::vector_probes, in_core::packer_probes, fabric_probes})
    std::ranges::move(list(), std::back_inserter(probes));
  return probes;
}

Result<std::vector<Finding>> run_probes(const std::vector<Probe>& probes) {
  cli::Progress progress{"Probing", cli::Progress::Counts::items};
  std::vector<Finding> findings;
  for (const Probe& probe : probes) {
    progress.update(findings.size(), probes.size());
    const Result<double> modelled = probe.model();
    if (!modelled) return in_context(fmt::format("the probe \"{}\"", probe.name), modelled.error());
    findings.push_back({probe, *modelled});
  }
  return findings;
}

// The 90th percentile is the smallest error that nine in ten of the probes do not exceed.
ErrorSummary summarise_set_aside(const std::vector<Finding>& findings) {
  std::vector<double> errors;
  for (const Finding& finding : findings) {
    if (finding.probe.set_aside) errors.push_back(std::abs(finding.error()));
  }
  if (errors.empty()) return {};
  std::ranges::sort(errors);
  const size_t count = errors.size();
  return {count, (errors[(count - 1) / 2] + errors[count / 2]) / 2, errors[(9 * count - 1) / 10],
          errors.back()};
}

void print_findings_as_json(const std::vector<Finding>& findings, const ErrorSummary& summary) {
  cli::Json probes = cli::Json::array();
  for (const auto& [probe, modelled] : findings) {
    probes.push_back({{"name", probe.name},
                      {"modelled", modelled},
                      {"published", probe.published},
                      {"unit", probe.unit},
                      {"source", probe.source},
                      {"fitted", probe.fitted},
                      {"set_aside", probe.set_aside}});
  }
  cli::print({{"probes", probes},
              {"set_aside",
               {{"count", summary.count},
                {"median_error", summary.median},
                {"percentile_90_error", summary.percentile_90},
                {"worst_error", summary.worst}}}});
}

std::string_view use_of(const Probe& probe) {
  if (probe.set_aside) return "set aside";
  return probe.fitted ? "fitted" : "";
}

void print_findings(const std::vector<Finding>& findings, const ErrorSummary& summary) {
  size_t name_width = 0, unit_width = 0;
  for (const Finding& finding : findings) {
    name_width = std::max(name_width, finding.probe.name.size());
    unit_width = std::max(unit_width, finding.probe.unit.size());
  }
  fmt::print("{:<{}}{:>10}{:>11}  {:<{}}{:>9}  {:<11}Source\n", "Probe", name_width, "Modelled", "Published",
             "Unit", unit_width, "Error", "Use");
  std::vector<std::string_view> sources;
  for (const Finding& finding : findings) {
    const Probe& probe = finding.probe;
    const size_t source = std::ranges::find(sources, probe.source) - sources.begin();
    if (source == sources.size()) sources.push_back(probe.source);
    fmt::print("{:<{}}{:>10.2f}{:>11.2f}  {:<{}}{:>+8.1f}%  {:<11}[{}]\n", probe.name, name_width,
               finding.modelled, probe.published, probe.unit, unit_width, 100 * finding.error(),
               use_of(probe), source + 1);
  }
  fmt::print("\n");
  for (size_t index = 0; index < sources.size(); ++index) fmt::print("[{}] {}\n", index + 1, sources[index]);
  fmt::print("\nErrors of the {} probes set aside: median {:.1f}%, 90th percentile {:.1f}%, worst {:.1f}%\n",
             summary.count, 100 * summary.median, 100 * summary.percentile_90, 100 * summary.worst);
}

}  // namespace

Result<void> run_silicon(bool json) {
  const std::vector<Finding> findings = FT_TRY(run_probes(all_probes()));
  (json ? print_findings_as_json : print_findings)(findings, summarise_set_aside(findings));
  return {};
}

}  // namespace fttt::bench
