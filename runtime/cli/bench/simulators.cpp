#include <sys/resource.h>

#include <algorithm>
#include <cstring>
#include <ctime>

#include "runtime/base/text.hpp"
#include "runtime/cli/bench/launches.hpp"
#include "runtime/cli/bench/rig.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::bench {
namespace {

// Both simulators run on the caller's thread, so CPU time is fair to them on a busy machine.
double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

struct Simulated {
  double seconds = 0;
  std::vector<float> y;
};

Result<Simulated> simulate(const std::string& spec, uint32_t m) {
  const auto rig = FT_TRY(Rig::open(spec));
  const auto subject = FT_TRY(rig->prepare({m, 2048, 2048}, {.group = library::GroupRequest{2, 4}}));
  std::array<double, 5> samples{};
  for (double& sample : samples) {
    const double start = cpu_seconds();
    FT_TRY(subject->run());
    sample = cpu_seconds() - start;
  }
  std::ranges::sort(samples);
  return Simulated{samples[samples.size() / 2], subject->y};
}

}  // namespace

Result<void> run_simulators(const std::string& ttsim_path, bool json) {
  const auto start = std::chrono::steady_clock::now();
  FT_TRY(Device::open("fake"));
  const double open_seconds = std::chrono::duration<double>{std::chrono::steady_clock::now() - start}.count();
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const uint64_t open_bytes = usage.ru_maxrss * uint64_t{1024};
  if (!json) {
    fmt::print("opening and closing the fake took {}; the whole process had used {}\n",
               format_seconds(open_seconds), format_bytes(open_bytes));
    fmt::print("Bfp8_b 2048 x 2048 on a 2x4 group; measured CPU time of one launch, the median of five\n");
  }
  cli::Json launches = cli::Json::array();
  for (const uint32_t m : {1, 32}) {
    const Simulated fake = FT_TRY(simulate("fake", m));
    cli::Json row = {{"m", m}, {"fake_seconds", fake.seconds}};
    std::string line = fmt::format("M = {:2}: fake {}", m, format_seconds(fake.seconds));
    if (!ttsim_path.empty()) {
      const Simulated ttsim = FT_TRY(simulate("ttsim:" + ttsim_path, m));
      if (std::memcmp(fake.y.data(), ttsim.y.data(), fake.y.size() * sizeof(float)) != 0) {
        return fail(Errc::error, "the fake and ttsim give different bits at M = {}", m);
      }
      row["ttsim_seconds"] = ttsim.seconds;
      line += fmt::format(", ttsim {}: {:.1f} times faster, with the same bits",
                          format_seconds(ttsim.seconds), ttsim.seconds / fake.seconds);
    }
    launches.push_back(row);
    if (!json) fmt::print("{}\n", line);
  }
  if (json) cli::print({{"open_seconds", open_seconds}, {"open_bytes", open_bytes}, {"launches", launches}});
  return {};
}

}  // namespace fttt::bench
