// Aborts, timeouts and failing accesses, within one owner's life.
#include "runtime/backend/fake.hpp"
#include "tests/support/device.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {

TEST_CASE("an abort at any moment leaves the group usable, with no new boot") {
  std::mt19937 random{2};
  const auto device = open_device(device_spec() == "fake" ? "fake:seed=9" : device_spec());
  const auto job = must(Job::prepare(
      device,
      {.m = 40, .k = 300, .n = 290, .options = on_group(2, 2), .addend = graph::Addend::bias, .relu = true}));
  fake::Chip* chip = fake_behind(device->card().slot());
  uint32_t canceled = 0;
  for (uint32_t round = 0; round < (chip != nullptr ? repeats(30, 300) : 8); round++) {
    must(job->launch());
    const Ticket ticket = must(job->launch());
    if (chip != nullptr) must(chip->run(random() % 25'000));
    for (uint32_t step = 0; chip == nullptr && step < round * round; step++)
      must(device->card().idle(device->card().now()));
    must(device->abort());
    if (const Result<void> waited = device->wait(ticket); !waited && waited.error().code == Errc::canceled)
      canceled++;
    must(job->run());
  }
  CHECK(canceled >= 4);
  CHECK(device->boots() <= 1);
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("a launch that would take minutes drains at once" * only_on_fake()) {
  const auto device = open_device("fake");
  pto::Program program;
  const uint32_t square = program.tensor({32, 32, pto::DType::bf16});
  const uint32_t result = program.tensor({32, 32, pto::DType::fp32});
  const pto::TileId a = program.tload({square, {}, {}, 32, 32}, pto::Layout::m32);
  const pto::TileId b = program.tload({square, {}, {}, 32, 32}, pto::Layout::n8);
  const pto::TileId sum = program.multiply({a, b});
  program.begin_loop(UINT32_MAX);
  program.multiply({a, b, sum}, sum);
  program.end();
  program.tstore({result, {}, {}, 32, 32}, sum);
  const auto plan = must(exec::Plan::of(device, graph::graph_of(program, pto::check(program, 1).value())));
  std::vector<float> values(1024);
  const Ticket ticket = must(plan->launch(std::array{exec::Operand::in(values), exec::Operand::out(values)}));
  must(fake_behind(device->card().slot())->run(20'000));
  const uint64_t before = fake_behind(device->card().slot())->cycle();
  device->interrupt();
  CHECK(error_of(device->wait(ticket)).code == Errc::canceled);
  CHECK(fake_behind(device->card().slot())->cycle() - before < 200'000);
  must(must(Job::prepare(device, {.options = on_group(1, 1)}))->run());
  CHECK(error_of(device->wait(ticket)).code == Errc::canceled);
}

TEST_CASE("a timeout names the stalled core, and the launch can still finish" * only_on_fake()) {
  const auto device = open_device("fake");
  const auto job =
      must(Job::prepare(device, {.m = 4, .k = 512, .n = 256, .options = on_group(2, 2, NocCoord{3, 4})}));
  fake::Chip& chip = *fake_behind(device->card().slot());
  for (const NocCoord core : {NocCoord{3, 4}, NocCoord{3, 5}, NocCoord{4, 5}, device->gateway()}) {
    must(chip.stall_core(core.x, core.y, true));
    const Error error = error_of(device->wait(must(job->launch()), std::chrono::milliseconds{20}));
    CAPTURE(error.message);
    CHECK(error.code == Errc::timeout);
    CHECK(contains(error.message, "core " + to_string(core) + ", BRISC"));
    must(chip.stall_core(core.x, core.y, false));
    must(job->finish());
  }
}

TEST_CASE("a core that cannot be stopped is given up, and new plans avoid it" * only_on_fake()) {
  const auto device = open_device("fake");
  const Problem problem{.m = 4, .k = 512, .n = 256, .options = on_group(2, 2)};
  const auto job = must(Job::prepare(device, problem));
  must(fake_behind(device->card().slot())->stall_core(1, 3, true));
  must(job->launch());
  const CaughtWarnings warnings;
  must(device->abort());
  REQUIRE(warnings.lines.size() == 1);
  CHECK(contains(warnings.lines[0], "core (1, 3) does not answer"));
  CHECK(contains(error_of(job->launch()).message, "make the plan again"));
  must(must(Job::prepare(device, problem))->run());
}

TEST_CASE("a core that was given up and then wakes disturbs nothing, and the next owner gets it back" *
          only_on_fake()) {
  const NocCoord sleeper{1, 3};
  const CaughtWarnings warnings;
  for (uint64_t cycles = 3000; cycles < 6000; cycles += 150) {
    CAPTURE(cycles);
    const auto slot = slot_of("fake");
    {
      const auto device = must(Device::open(must(Card::open(slot))));
      fake::Chip& chip = *fake_behind(device->card().slot());
      const auto abandoned = must(Job::prepare(device, {.k = 256, .options = on_group(1, 1, sleeper)}));
      const auto later = must(Job::prepare(device, {.k = 512, .options = on_group(1, 1, NocCoord{3, 5})}));
      must(abandoned->launch());
      must(chip.run(cycles));
      must(chip.stall_core(sleeper.x, sleeper.y, true));
      must(device->abort());
      must(later->run());
      must(chip.stall_core(sleeper.x, sleeper.y, false));
      const uint64_t requests = chip.counters().noc_requests;
      must(chip.run(20'000));
      CHECK(chip.counters().noc_requests == requests);
    }
    const auto device = must(Device::open(must(Card::open(slot))));
    must(must(Job::prepare(device, {.k = 256, .options = on_group(1, 1, sleeper)}))->run());
  }
  CHECK(warnings.lines.size() > 10);
}

TEST_CASE("an abort that fails keeps its launches' DRAM until one succeeds" * only_on_fake()) {
  const auto device = open_device("fake");
  const uint64_t all = device->store().free_bytes();
  auto job = must(Job::prepare(device, {.m = 32, .k = 512, .n = 64, .y_on_card = true}));
  const uint64_t left = device->store().free_bytes();
  must(job->launch());
  fake_behind(device->card().slot())->fail_access(1);
  CHECK(error_of(device->abort()).code == Errc::io);
  job.reset();
  CHECK(device->store().free_bytes() == left);
  must(device->abort());
  CHECK(device->store().free_bytes() == all);
}

TEST_CASE("a core that does not boot is planned around" * only_on_fake()) {
  const auto device = open_device("fake");
  must(fake_behind(device->card().slot())->stall_core(2, 3, true));
  const CaughtWarnings warnings;
  must(must(Job::prepare(device, {.n = 256, .options = on_group(2, 4)}))->run());
  CHECK(warnings.lines.size() == 1);
  CHECK(device->workers().size() == 118);
}

TEST_CASE("after any one access fails, the same handle works again" * only_on_fake()) {
  const Problem problem{.m = 2, .k = 64, .n = 64, .options = on_group(1, 2)};
  uint32_t failures = 0;
  for (const char* spec : {"fake", "fake:host-memory=off"}) {
    for (uint64_t nth = 1;; nth += repeats(5, 1)) {
      CAPTURE(nth);
      const auto device = open_device(spec);
      fake::Chip& chip = *fake_behind(device->card().slot());
      const uint64_t before = chip.counters().bar_accesses;
      chip.fail_access(nth);
      if (auto job = Job::prepare(device, problem); !job || !(*job)->run()) failures++;
      if (chip.counters().bar_accesses - before < nth) break;
      must(must(Job::prepare(device, problem))->run());
    }
  }
  CHECK(failures > 20);
}

TEST_CASE("a card that is lost in mid-launch is reported as lost" * only_on_fake()) {
  const auto device = open_device("fake");
  const auto job = must(Job::prepare(device, {.m = 4, .k = 512, .n = 256}));
  const Ticket ticket = must(job->launch());
  fake_behind(device->card().slot())->lose_card();
  const Error error = error_of(device->wait(ticket, std::chrono::milliseconds{50}));
  CAPTURE(error.message);
  CHECK(error.code == Errc::no_device);
  CHECK(error_of(job->launch()).code == Errc::no_device);
  CHECK(error_of(device->wait(ticket)).code == Errc::no_device);
}

TEST_CASE("polling with waits of zero also finds that the card is lost" * only_on_fake()) {
  const auto device = open_device("fake");
  const auto job = must(Job::prepare(device, {.m = 4, .k = 512, .n = 256}));
  const Ticket ticket = must(job->launch());
  fake_behind(device->card().slot())->lose_card();
  Errc code = Errc::timeout;
  for (int look = 0; look < 100'000 && code == Errc::timeout; look++)
    code = error_of(device->wait(ticket, {})).code;
  CHECK(code == Errc::no_device);
}

}  // namespace fttt::test
