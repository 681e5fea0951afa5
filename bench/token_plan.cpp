// How long it takes to plan a token of Llama 3 8B, and in how much memory. That is building its graph,
// compiling it, and uploading the executable to a fake whose cores have already started.
#include <sys/resource.h>

#include <algorithm>
#include <chrono>
#include <fttt/graph.hpp>

#include "runtime/capi/handles.hpp"
#include "runtime/decoder/status.hpp"
#include "runtime/decoder/token_graph.hpp"

namespace {

using namespace fttt;
using decoder::own;

constexpr size_t timed_plans = 11;

// Planning reads no weight, so they are given room and no values.
Result<decoder::Network> blank_network(const std::shared_ptr<Device>& device) {
  const auto open = [&](const std::string& /*name*/,
                        decoder::TensorSource::Wanted wanted) -> Result<ft_tt::Tensor> {
    Tensor tensor = FT_TRY(device->store().allocate(
        wanted.inputs == 0
            ? TensorShape{TensorShape::Kind::dense, tile::Format::fp32, 1, wanted.outputs}
            : TensorShape{TensorShape::Kind::weight, tile::Format::bfp8, wanted.inputs, wanted.outputs}));
    tensor.read_only = true;
    return ft_tt::Tensor{new ft_tt_tensor{device, std::move(tensor)}};
  };
  return decoder::Network::gather({.layers = 32,
                                   .hidden = 4096,
                                   .feed_forward = 14336,
                                   .vocabulary = 128256,
                                   .heads = 32,
                                   .kv_heads = 8,
                                   .head_size = 128,
                                   .context = 4096,
                                   .epsilon = 1e-5F,
                                   .attention_scale = 0.088F},
                                  {[](const std::string& /*name*/) { return false; }, open});
}

Result<void> run() {
  const ft_tt::Device device = FT_TRY(own(ft_tt::Device::open("fake")));
  const decoder::Network network = FT_TRY(blank_network(device.get()->device));
  const decoder::Settings& settings = network.settings;
  std::vector<ft_tt::Tensor> caches;
  while (caches.size() < settings.layers) {
    caches.push_back(FT_TRY(
        own(ft_tt::make_cache(device, {0, 32, settings.kv_heads, settings.head_size, settings.context}))));
  }
  fmt::print("A token of Llama 3 8B in Bfp8_b: the median of {} plans on this host; the target is 100 ms\n",
             timed_plans);
  fmt::print("{:>9} {:>11} {:>8}\n", "sequences", "plan bytes", "ms");
  for (const uint32_t rows : {1, 32}) {
    std::vector<std::chrono::duration<double, std::milli>> times;
    size_t bytes = 0;
    while (times.size() < timed_plans) {
      const auto start = std::chrono::steady_clock::now();
      const ft_tt::Plan plan = FT_TRY(decoder::plan_tokens(device, network, caches, {rows, rows}));
      times.emplace_back(std::chrono::steady_clock::now() - start);
      bytes = plan.get()->plan->executables().front()->bytes();
    }
    std::ranges::sort(times);
    fmt::print("{:9} {:11} {:8.1f}\n", rows, bytes, times[timed_plans / 2].count());
  }
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  fmt::print("The whole process, with the fake, took at most {} MiB\n", usage.ru_maxrss / 1024);
  return {};
}

}  // namespace

int main() {
  const Result<void> result = run();
  if (!result) fmt::print(stderr, "{}\n", result.error().message);
  return result ? 0 : 1;
}
