// Coprocessors that were left in mid-step, by other software or by the reset at the last close.
#include "runtime/backend/fake.hpp"
#include "runtime/device/l1_records.hpp"
#include "tests/support/device.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/standin.hpp"

namespace fttt::test {
namespace {

constexpr NocCoord suspect{3, 4};

// How many boots the core took to pass.
uint32_t attempts_of(Device& device, NocCoord core) {
  const auto test = must(read_record<abi::SelfTest>(device.card(), core, abi::l1::self_test));
  return test.verdict == abi::Verdict::passed ? test.attempt : 0;
}

void multiply_on(const std::shared_ptr<Device>& device, NocCoord core) {
  must(must(Job::prepare(device, {.m = 33, .k = 96, .n = 160, .options = on_group(1, 1, core)}))->run());
}

using Words = std::vector<uint32_t>;

// Runs a kernel that gives each Tensix thread these instructions, and then resets its harts.
void run_foreign_kernel(Card& card, NocCoord core, const std::array<Words, 3>& threads) {
  constexpr uint32_t jump_to_self = 0x6F, all_but_triscs = 0x4'0800;
  must(card.write32(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
  for (uint32_t thread = 0; thread < threads.size(); thread++) {
    Words code;
    for (const uint32_t word : threads[thread]) code.push_back(std::rotl(word, 2));
    code.push_back(jump_to_self);
    const uint32_t address = 0x400 * (thread + 1);
    must(card.write(core, address, std::as_bytes(std::span{code})));
    must(card.write32(core, hw::tile::trisc_reset_pc + 4 * thread, address));
  }
  must(card.write32(core, hw::tile::trisc_reset_pc_enable, 7));
  must(card.write32(core, hw::tile::soft_reset, all_but_triscs));
  for (uint32_t step = 0; step < 8; step++) must(card.idle(card.now()));
  must(card.write32(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
}

// Most of its time goes to unpacking, multiplying and packing.
Problem heavy_problem(uint32_t point) {
  constexpr tile::Format formats[] = {tile::Format::bfp8, tile::Format::bf16};
  return {.m = point % 6 == 0 ? 5U : 128U,
          .k = point % 5 < 2 ? 64U : 256U,
          .n = 288,
          .format = formats[point % 2],
          .options = on_group(1, 2, suspect),
          .addend = point % 7 < 3 ? graph::Addend::bias : graph::Addend::none,
          .x_on_card = true,
          .y_on_card = point % 4 != 0,
          .seed = point};
}

}  // namespace

TEST_CASE("a clean core passes its self-test at the first boot" * only_on_fake()) {
  const auto device = open_device("fake");
  multiply_on(device, suspect);
  CHECK(attempts_of(*device, suspect) == 1);
}

TEST_CASE("a core that starts dirty is cleaned, and gives right results" * only_on_fake()) {
  const CaughtWarnings warnings;
  uint32_t seed = 0;
  for (const char* dirt : {"src-a", "src-b", "unpacker", "bank-order", "semaphore", "packer",
                           "bank-order+src-a", "src-b+unpacker+bank-order+semaphore+recording+packer"}) {
    for (const uint32_t timing : {0U, ++seed}) {
      const std::string spec = fmt::format("fake:dirty={},seed={}", dirt, timing);
      CAPTURE(spec);
      const auto device = open_device(spec);
      multiply_on(device, suspect);
      CHECK(attempts_of(*device, suspect) == 2);
      CHECK(first_hazard(*device) == "");
    }
  }
  multiply_on(open_device("fake:dirty=recording"), suspect);
  CHECK(warnings.lines.empty());
}

TEST_CASE("a core that cannot be cleaned is retired, with the cause, by each owner" * only_on_fake()) {
  const std::pair<const char*, const char*> cases[] = {{"arithmetic", "a known product came out wrong"},
                                                       {"stuck", "thread 1 of its coprocessor is stuck"}};
  for (const auto& [dirt, cause] : cases) {
    const auto chip = slot_of(fmt::format("fake:dirty={},dirty-core=2+3", dirt));
    for (uint32_t owner = 0; owner < 2; owner++) {
      const CaughtWarnings warnings;
      const auto device = must(Device::open(must(Card::open(chip))));
      must(must(Job::prepare(device, {.n = 256, .options = on_group(2, 4)}))->run());
      REQUIRE(warnings.lines.size() == 1);
      CHECK(contains(warnings.lines[0], "core (2, 3) failed its self-test"));
      CHECK_MESSAGE(contains(warnings.lines[0], cause), warnings.lines[0]);
      CHECK(device->workers().size() == 118);
    }
  }
}

TEST_CASE("a card whose every core computes wrongly gives an error, and no result" * only_on_fake()) {
  const CaughtWarnings warnings;
  const auto device = open_device("fake:dirty=arithmetic,harvest=1+2+3+4+5+6+7+10+11+12+13+14+15");
  CHECK_FALSE(Job::prepare(device, {}).has_value());
  CHECK(warnings.lines.size() == 9);
}

TEST_CASE("the options for a dirty or failed chip are checked" * only_on_fake()) {
  for (const char* spec :
       {"fake:dirty=", "fake:dirty=mud", "fake:dirty-core=3+4", "fake:dirty=src-a,dirty-core=3",
        "fake:dirty=src-a,dirty-core=8+4", "fake:failed-init=fan"}) {
    CAPTURE(spec);
    CHECK(error_of(find_slot(spec)).code == Errc::invalid);
  }
}

TEST_CASE("after a foreign kernel was reset in mid-step, its core is cleaned" *
          skip_if(device_spec().starts_with("card"), "it could leave a real core unusable")) {
  constexpr uint32_t give_a = 0x4300'0121, give_b = 0x4380'0121, multiply_and_release = 0x26C0'0000;
  const Words wait_for_semaphore{0xA320'0008, 0xA6FF'8009};
  const std::array<Words, 3> kernels[] = {
      {{{give_a}, {}, {}}},
      {{{give_b, give_b, give_b}, {}, {}}},
      {{{}, {multiply_and_release, multiply_and_release, multiply_and_release}, {}}},
      {{{give_a, give_a, give_a, give_a, give_b}, {multiply_and_release}, {}}},  // Each waits for the other.
      {{wait_for_semaphore, {}, {}}},
      {{{}, {}, wait_for_semaphore}},
      {{wait_for_semaphore, wait_for_semaphore, wait_for_semaphore}},
      {{{}, {0xA300'0008, 0xA6FF'800A}, {}}},  // It waits while a semaphore of maximum 0 is full.
  };
  const CaughtWarnings warnings;
  const auto chip = slot_of(device_spec());
  multiply_on(must(Device::open(must(Card::open(chip)))), suspect);
  for (const auto& kernel : kernels) {
    CAPTURE(&kernel - kernels);
    run_foreign_kernel(*must(Card::open(chip)), suspect, kernel);
    const auto device = must(Device::open(must(Card::open(chip))));
    multiply_on(device, suspect);
    CHECK(attempts_of(*device, suspect) == 2);
    REQUIRE(first_hazard(*device) == "");
  }
  CHECK(warnings.lines.empty());
}

TEST_CASE("after every hart is reset in the middle of a product, the next owner loses no core") {
  const CaughtWarnings warnings;
  std::mt19937 random{5};
  std::shared_ptr<Slot> chip;
  uint32_t cleaned = 0;
  const bool on_fake = device_spec() == "fake";
  const uint32_t points = on_fake ? repeats(20, 1000) : repeats(20, 200);
  uint32_t point = 0;
  // Most resets find the coprocessor between two steps, and prove nothing.
  for (; point < points || cleaned < 2; point++) {
    CAPTURE(point);
    REQUIRE(point < 10 * points);
    if (point % 10 == 0)
      chip = slot_of(on_fake ? fmt::format("fake:seed={}", point % 20 == 0 ? 0 : point) : device_spec());
    {
      const auto device = must(Device::open(must(Card::open(chip))));
      Card& card = device->card();
      const auto job = must(Job::prepare(device, heavy_problem(point)));
      const Instant start = card.now();
      must(device->wait(must(job->launch())));
      const Duration length = card.now() - start;
      const Instant end = card.now() + length * (20 + random() % 70) / 100;
      must(job->launch());
      while (card.now() < end)
        must(fake_behind(card.slot()) != nullptr ? fake_behind(card.slot())->pass_time(37)
                                                 : card.idle(card.now()));
      if (fake_behind(card.slot()) != nullptr) fake_behind(card.slot())->reset_harts();
      for (const NocCoord core : card.topology().cores())
        must(card.write32(core, hw::tile::soft_reset, hw::tile::reset_all_harts));
      card.abandon();
    }
    const auto device = must(Device::open(must(Card::open(chip))));
    must(must(Job::prepare(device, heavy_problem(point + 1)))->run());
    REQUIRE(device->workers().size() + 1 == device->topology().core_count());
    REQUIRE(first_hazard(*device) == "");
    if (attempts_of(*device, suspect) > 1 || attempts_of(*device, {4, 4}) > 1) cleaned++;
  }
  MESSAGE(cleaned, " of ", point, " resets left a core to clean");
  CHECK(warnings.lines.empty());
}

TEST_CASE("an owner that is killed as the driver's last user costs no core" * only_on_fake()) {
  const CaughtWarnings warnings;
  const auto kernel = StandIn::make({.powers_down = true});
  for (uint32_t point = 0; point < 4; point++) {
    const auto device = must(Device::open(must(Card::open(kernel->slot()))));
    const auto job = must(Job::prepare(
        device, {.m = 128, .k = 512, .n = 1024 + 32 * point, .options = on_group(1, 1, suspect)}));
    must(job->run());
    CHECK(device->boots() >= 1);
    must(job->launch());
    must(kernel->fake_chip()->pass_time(20'000));
    device->card().abandon();
  }
  CHECK(warnings.lines.empty());
  CHECK(kernel->fake_chip()->hazards().empty());
}

TEST_CASE("a power message while a core boots does not disturb it" * only_on_fake()) {
  const CaughtWarnings warnings;
  const auto chip = slot_of("fake");
  const auto device = must(Device::open(must(Card::open(chip))));
  Card& card = device->card();
  abi::Control control{};
  control.role = abi::Role::worker;
  control.stop.value = 1;
  must(card.write(suspect, 0, firmware_image()));
  must(write_record(card, suspect, abi::l1::control, control));
  must(write_record(card, suspect, abi::l1::self_test, abi::SelfTest{abi::Verdict::pending, 1, 0, {}}));
  fake_behind(card.slot())->set_throttled(true);
  REQUIRE(must(card.read32(suspect, 0x10)) == 1);
  must(card.write32(suspect, hw::tile::soft_reset, 0x47000));
  must(fake_behind(card.slot())->pass_time(100'000));
  CHECK(attempts_of(*device, suspect) == 1);
}

TEST_CASE("a throttled card multiplies at half speed or less, with the same bits" * only_on_fake()) {
  const auto device = open_device("fake");
  fake::Chip& chip = *fake_behind(device->card().slot());
  const auto job = must(Job::prepare(device, {.m = 256,
                                              .k = 512,
                                              .n = 256,
                                              .format = tile::Format::bf16,
                                              .options = on_group(1, 1),
                                              .x_on_card = true,
                                              .exact = false}));
  const auto cycles_if = [&](bool throttled) {
    chip.set_throttled(throttled);
    const uint64_t start = chip.cycle();
    must(job->run());
    return chip.cycle() - start;
  };
  const uint64_t free_cycles = cycles_if(false);
  const std::vector<float> wanted = job->result();
  // 1,024 products of tiles, each of 16 MVMULs a phase, at two phases or more.
  CHECK(cycles_if(true) > free_cycles + 1024 * 16 * 2 * 3 / 4);
  CHECK(same_bits(job->result(), wanted));
  CHECK(cycles_if(false) < free_cycles * 21 / 20);
}

}  // namespace fttt::test
