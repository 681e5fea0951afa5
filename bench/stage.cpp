// Staging against cp, its memory, attaching, and how both grow. Usage: stage FT_LOAD DIRECTORY
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <random>

#include "loader/artifact/writer.hpp"
#include "loader/stage/attach.hpp"
#include "loader/stage/load.hpp"
#include "loader/stage/weight.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/device/device.hpp"

namespace fttt::bench {
namespace {

constexpr int staging_rounds = 5;
constexpr uint32_t large_tensor_side = 2560;  // 6.6 MiB in Bfp8_b.
constexpr uint32_t large_tensor_count = 310;  // Just over 2 GiB.

template <class Body>
Result<double> seconds_of(Body body) {
  const auto start = std::chrono::steady_clock::now();
  FT_TRY(body());
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

double median_of(std::vector<double> samples) {
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

// Square Bfp8_b weights of noise, no two alike.
Result<void> write_noise_artifact(const std::string& path, uint32_t tensors, uint64_t side) {
  std::vector<fttw::Entry> entries;
  entries.reserve(tensors);
  for (uint32_t index = 0; index < tensors; ++index) {
    entries.push_back(
        FT_TRY(fttw::make_entry(fmt::format("blk.{}.ffn_down.weight", index), std::array{side, side},
                                fttw::Role::ffn_down, tile::Format::bfp8, tile::Layout::n_major)));
  }
  const fttw::Header header = FT_TRY(fttw::lay_out(entries, 0));
  OutputFile file = FT_TRY(OutputFile::create(path));
  FT_TRY(file.write_at(0, std::as_bytes(std::span{&header, 1})));
  std::mt19937_64 random{tensors};
  std::vector<uint64_t> payload(entries.front().byte_count / sizeof(uint64_t));
  std::ranges::generate(payload, std::ref(random));
  for (const fttw::Entry& entry : entries) {
    payload.back() = random();
    FT_TRY(file.write_at(entry.data_offset, std::as_bytes(std::span{payload})));
  }
  FT_TRY(file.write_at(header.directory_offset, std::as_bytes(std::span{entries})));
  FT_TRY(file.commit());
  sync();
  return {};
}

// Returns its peak resident bytes.
Result<uint64_t> run_quietly(std::vector<std::string> words) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_WRONLY, 0);
  pid_t child = 0;
  const int error = posix_spawnp(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  rusage usage{};
  if (error != 0 || wait4(child, &status, 0, &usage) < 0 || status != 0) {
    return fail(Errc::error, "{} {} failed; is the disk full?", words[0], words[1]);
  }
  return static_cast<uint64_t>(usage.ru_maxrss) << 10;
}

class StagingBench {
 public:
  StagingBench(std::string ft_load, const std::string& directory)
      : ft_load_{std::move(ft_load)},
        artifact_{directory + "/bench.fttw"},
        target_{directory + "/bench.dram"} {}
  ~StagingBench() {
    unlink(artifact_.c_str());
    unlink(target_.c_str());
  }

  Result<void> run() {
    const Counts few = FT_TRY(many_tensors(300));
    const Counts many = FT_TRY(many_tensors(3000));
    fmt::print(
        "Ten times the tensors (target: 12 times the time): staging {:.1f}, attaching {:.1f}, single commits "
        "{:.1f}\n",
        many.staging / few.staging, many.attaching / few.attaching, many.commits / few.commits);
    const double small = FT_TRY(against_cp(large_tensor_count / 10, false));
    const double large = FT_TRY(against_cp(large_tensor_count, true));
    fmt::print("Ten times the bytes (target: 12 times the time): {:.1f}\n", large / small);
    return {};
  }

 private:
  struct Counts {
    double staging, attaching, commits;  // Seconds.
  };

  std::string device() const { return "fake:state=" + target_; }

  Result<void> prepare(bool cold) const {
    unlink(target_.c_str());
    sync();
    if (cold) {
      posix_fadvise(FT_TRY(InputFile::open(artifact_)).fd(), 0, 0, POSIX_FADV_DONTNEED);
    } else {
      FT_TRY(run_quietly({"cat", artifact_}));
    }
    return {};
  }

  // Whole commands, taking turns. Neither waits for the disk. Returns the warm seconds of ft-load.
  Result<double> against_cp(uint32_t tensors, bool also_cold) {
    FT_TRY(write_noise_artifact(artifact_, tensors, large_tensor_side));
    const std::vector<std::vector<std::string>> commands{
        {"cp", artifact_, target_},
        {ft_load_, artifact_, "--device", device()},
        {ft_load_, artifact_, "--device", device(), "--plain-reads"}};
    const std::string size = format_bytes(FT_TRY(InputFile::open(artifact_)).size());
    double staging_seconds = 0;
    uint64_t peak_bytes = 0;
    for (const bool cold : {true, false}) {
      if (cold && !also_cold) continue;
      std::vector<std::vector<double>> samples(commands.size());
      for (size_t turn = 0; turn < staging_rounds * commands.size(); ++turn) {
        const size_t which = turn % commands.size();
        FT_TRY(prepare(cold));
        samples[which].push_back(FT_TRY(seconds_of([&]() -> Result<void> {
          peak_bytes = std::max(peak_bytes, FT_TRY(run_quietly(commands[which])));
          return {};
        })));
      }
      const double cp = median_of(samples[0]);
      const double plain = median_of(samples[2]);
      staging_seconds = median_of(samples[1]);
      fmt::print(
          "Staging {}, {}: cp {}; ft-load {} ({:.2f} times, target 1.5); with plain reads {} ({:.2f} "
          "times)\n",
          size, cold ? "cold" : "warm", format_seconds(cp), format_seconds(staging_seconds),
          staging_seconds / cp, format_seconds(plain), plain / cp);
    }
    const double again = FT_TRY(seconds_of([&] { return run_quietly(commands[1]); }));
    fmt::print("  staging it again {}; peak memory of the whole process {} (target for buffers: 64 MiB)\n",
               format_seconds(again), format_bytes(peak_bytes));
    return staging_seconds;
  }

  Result<Counts> many_tensors(uint32_t tensors) {
    FT_TRY(write_noise_artifact(artifact_, tensors, 96));
    std::vector<double> staging, attaching, opening, commits;
    uint64_t bar_bytes = 0;
    bool used_io_uring = false;
    for (int round = 0; round < 3 * staging_rounds; ++round) {
      unlink(target_.c_str());
      std::shared_ptr<Device> owner = FT_TRY(Device::open(device()));
      staging.push_back(FT_TRY(seconds_of([&]() -> Result<void> {
        used_io_uring = FT_TRY(stage::load_artifact(owner->store(), artifact_)).used_io_uring;
        return {};
      })));
      owner.reset();

      // Taking the device is what reads the directory, so it counts as attaching. Making the fake does not.
      std::unique_ptr<Card> card;
      opening.push_back(FT_TRY(seconds_of([&]() -> Result<void> {
        card = FT_TRY(Card::open(device()));
        return {};
      })));
      attaching.push_back(FT_TRY(seconds_of([&]() -> Result<void> {
        owner = FT_TRY(Device::open(std::move(card)));
        const auto attached = FT_TRY(stage::Attached::to(owner->store(), "bench"));
        for (const StoredTensor& stored : attached.model().tensors) FT_TRY(attached.tensor(stored.name));
        return {};
      })));
      bar_bytes = owner->card().counters().bar_bytes_read;

      commits.push_back(FT_TRY(seconds_of([&]() -> Result<void> {
        for (uint32_t index = 0; index < tensors; ++index) {
          FT_TRY(stage::make_weight(
              owner->store(), {.inputs = 1, .outputs = 1, .name = std::to_string(index)}, std::array{1.0F}));
        }
        return {};
      })));
    }
    const Counts medians{median_of(staging), median_of(attaching), median_of(commits)};
    fmt::print("{} tensors: attaching {} and {} through the BAR{}, after {} to make the fake\n", tensors,
               format_seconds(medians.attaching), format_bytes(bar_bytes),
               tensors == 300 ? " (targets: 10 ms, 256 KiB)" : "", format_seconds(median_of(opening)));
    fmt::print("  staging them {} ({}); committing as many one by one {}\n", format_seconds(medians.staging),
               used_io_uring ? "io_uring" : "this host forbids io_uring", format_seconds(medians.commits));
    return medians;
  }

  std::string ft_load_, artifact_, target_;
};

}  // namespace
}  // namespace fttt::bench

int main(int argc, char** argv) {
  if (argc != 3) {
    fmt::print(stderr, "usage: {} FT_LOAD DIRECTORY\n", argv[0]);
    return 2;
  }
  const auto result = fttt::bench::StagingBench{argv[1], argv[2]}.run();
  if (!result) fmt::print(stderr, "{}\n", result.error().message);
  return result ? 0 : 1;
}
