// Adverse timing, long runs and threads.
#include <malloc.h>

#include <thread>

#include "tests/support/device.hpp"

namespace fttt::test {

TEST_CASE("mixed launches on several groups give the same bits, and no hazard, on every seed") {
  constexpr uint32_t seeds_per_mix = 5;
  std::vector<float> wanted;
  for (uint32_t seed = 0; seed < repeats(15, 200); seed++) {
    CAPTURE(seed);
    const uint32_t mix = seed / seeds_per_mix;
    if (seed % seeds_per_mix == 0) wanted = must(run_mixed_launches(open_device("fake"), mix, 12));
    const auto device =
        open_device(fmt::format("fake:seed={}{}", seed + 1, seed % 4 == 3 ? ",host-memory=off" : ""));
    CHECK(same_bits(must(run_mixed_launches(device, mix, 12)), wanted));
    REQUIRE(first_hazard(*device) == "");
  }
}

TEST_CASE("launches carry on across the counters' wrap, in flat memory") {
  REQUIRE(Queue::number(0) > UINT32_MAX - 100);
  const auto device = open_device("fake:seed=4");
  std::vector<std::unique_ptr<Job>> jobs;
  jobs.reserve(3);
  for (uint32_t index = 0; index < 3; index++) {
    jobs.push_back(must(Job::prepare(
        device,
        {.m = 1 + index, .n = 32 + 8 * index, .options = on_group(1, 1 + index % 2), .seed = index})));
  }
  const uint32_t rounds = repeats(500, 33'334);
  size_t warm_bytes = 0;
  for (uint32_t round = 0; round < rounds; round++) {
    if (round == 200) warm_bytes = mallinfo2().uordblks;
    for (const auto& job : jobs) must(job->launch());
    for (const auto& job : jobs) must(job->finish());
  }
  CHECK(device->launches() == 3 * rounds);
  CHECK(mallinfo2().uordblks <= warm_bytes + 16 * 1024);
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("threads share one device" * doctest::test_suite("threads")) {
  const auto device = open_device("fake:seed=6");
  std::array<Result<std::vector<float>>, 3> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (uint32_t index = 0; index < results.size(); index++) {
      threads.emplace_back([&, index] { results[index] = run_mixed_launches(device, 40 + index, 5); });
    }
  }
  for (uint32_t index = 0; index < results.size(); index++) {
    CHECK(same_bits(must(results[index]), must(run_mixed_launches(open_device("fake"), 40 + index, 5))));
  }
}

TEST_CASE("an abort from another thread ends a wait, and every launch is either right or canceled" *
          doctest::test_suite("threads")) {
  const auto device = open_device("fake");
  const auto job = must(Job::prepare(device, {.m = 8, .k = 256, .n = 128, .options = on_group(1, 2)}));
  std::atomic<uint32_t> canceled = 0;
  std::atomic<bool> done = false;
  const std::jthread aborter{[&] {
    while (!done && canceled < 5) {
      static_cast<void>(device->abort());
      std::this_thread::sleep_for(std::chrono::microseconds{300});
    }
  }};
  Result<void> outcome;
  for (uint32_t right = 0; right < 3 || canceled < 5;) {
    outcome = job->run();
    if (!outcome && outcome.error().code != Errc::canceled) break;
    outcome ? right++ : canceled++;
    outcome = {};
  }
  done = true;
  must(outcome);
}

}  // namespace fttt::test
