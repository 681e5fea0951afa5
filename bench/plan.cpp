// How long it takes to compile a matmul or check a program, and how large the executable is. Starting cores
// and uploading are not timed.
#include <algorithm>
#include <chrono>
#include <cstdio>

#include "runtime/compiler/compile.hpp"
#include "runtime/device/device.hpp"

namespace {

using namespace fttt;

constexpr int timed_runs = 101;
constexpr double target_us = 1000;

template <class Work>
double median_us(Work work) {
  std::vector<double> times;
  for (int run = 0; run < timed_runs; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    times.push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

Result<void> time_matmul(const library::Target& target, uint32_t m, uint32_t k, uint32_t n) {
  const auto compile = [&] {
    const graph::Matmul matmul{.m = m, .weight = {TensorShape::Kind::weight, tile::Format::bfp8, k, n}};
    return compiler::compile(graph::graph_of(matmul), target, {.group = library::GroupRequest{8, 4}});
  };
  const compiler::Executable executable = FT_TRY(compile());
  const double us = median_us([&] { static_cast<void>(compile()); });
  fmt::print("{:5} {:7} {:6} {:11} {:10.1f}{}\n", m, k, n, executable.bytes(), us,
             us < target_us ? "" : "  over the target");
  return {};
}

// Builds and checks a program of that many bundles.
void time_length(uint32_t bundles) {
  bool accepted = false;
  const double us = median_us([&] {
    pto::Program program;
    const pto::TileId tile = program.tload({program.tensor({32, 32}), {}, {}, 32, 32}, pto::Layout::m32);
    for (uint32_t bundle = 1; bundle < bundles; ++bundle) program.tmov(tile, tile);
    accepted = pto::check(program, 32).has_value();
  });
  fmt::print("{} bundles: built and {} in {:.0f} us\n", bundles, accepted ? "accepted" : "refused", us);
}

Result<void> run() {
  const std::shared_ptr<Device> device = FT_TRY(Device::open("fake"));
  const std::vector<NocCoord> usable = device->workers();
  const library::Target target{device->topology(), usable};
  fmt::print("A Bfp8_b matmul on 8 x 4 cores: the median of {} plans on this host; the target is {} us\n",
             timed_runs, target_us);
  fmt::print("{:>5} {:>7} {:>6} {:>11} {:>10}\n", "M", "K", "N", "plan bytes", "us");
  for (const uint32_t m : {1, 32, 512}) {
    FT_TRY(time_matmul(target, m, 4096, 14336));
    for (const uint32_t k : {14336, 4 * 14336, 16 * 14336}) FT_TRY(time_matmul(target, m, k, 4096));
  }
  time_length(pto::max_statements);
  time_length(pto::max_statements + 1);
  return {};
}

}  // namespace

int main() {
  const Result<void> result = run();
  if (!result) fmt::print(stderr, "{}\n", result.error().message);
  return result ? 0 : 1;
}
