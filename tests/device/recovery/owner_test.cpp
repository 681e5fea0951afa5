// Owners that die at any point, and the ones that come after them.
#include "loader/artifact/writer.hpp"
#include "loader/stage/attach.hpp"
#include "loader/stage/load.hpp"
#include "runtime/device/l1_records.hpp"
#include "tests/support/device.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/tripwire.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t staged_side = 96;

// Multiplying by it scales by `factor`.
std::string write_scaling_model(const std::string& path, float factor) {
  std::vector<float> values(staged_side * staged_side);
  for (uint32_t i = 0; i < staged_side; i++) values[i * staged_side + i] = factor;
  must(
      fttw::write(path, std::array{fttw::Matrix{"blk.0.ffn_up.weight", {staged_side, staged_side}, values}}));
  return path;
}

void check_scaling_model(const std::shared_ptr<Device>& device, const std::string& name, float factor,
                         const exec::PlanOptions& options) {
  const Tensor weight = must(must(stage::Attached::to(device->store(), name)).tensor("blk.0.ffn_up.weight"));
  std::vector<float> x(staged_side);
  std::vector<float> y(staged_side);
  std::vector<float> wanted(staged_side);
  for (uint32_t i = 0; i < staged_side; i++) wanted[i] = factor * (x[i] = static_cast<float>(i));
  const auto plan = must(exec::Plan::matmul(device, {1, weight.shape}, options));
  must(device->wait(must(plan->launch(
      std::array{exec::Operand::in(x), exec::Operand::on_card(weight), exec::Operand::out(y)}))));
  CHECK(y == wanted);
}

enum Stage : uint32_t { opening, uploading, booting, launching, stopping, stage_count };

// An owner's life. `enter` is called at the start of each stage, and after the last.
Result<void> live(const std::shared_ptr<Tripwire>& wire, const std::string& artifact,
                  const std::array<Problem, 3>& problems, const std::function<void(uint32_t)>& enter) {
  enter(opening);
  std::vector<std::unique_ptr<Job>> jobs;
  {
    const auto device = FT_TRY(Device::open(FT_TRY(Card::open(wire))));
    enter(uploading);
    FT_TRY(stage::load_artifact(device->store(), artifact));
    enter(booting);
    for (const Problem& problem : problems) jobs.push_back(FT_TRY(Job::prepare(device, problem)));
    enter(launching);
    for (const auto& job : jobs) FT_TRY(job->launch());
    for (const auto& job : jobs) FT_TRY(job->finish());
    for (const auto& job : jobs) FT_TRY(job->launch());
  }
  enter(stopping);
  jobs.clear();
  enter(stage_count);
  return {};
}

std::array<Problem, 3> problems_at(NocCoord origin) {
  const NocCoord below{origin.x, static_cast<uint16_t>(origin.y + 1)};
  return {{{.m = 3, .k = 600, .n = 130, .options = on_group(2, 2, origin)},
           {.m = 33, .k = 64, .n = 100, .options = on_group(1, 2, below, 0), .addend = graph::Addend::bias},
           {.m = 2, .k = 200, .n = 40, .options = on_group(1, 2, origin), .y_on_card = true}}};
}

void check_deaths(bool harts_are_reset) {
  const Scratch scratch;
  const CaughtWarnings warnings;
  const std::string kept = write_scaling_model(scratch / "kept.fttw", 2);
  const bool fresh_chips = !device_spec().starts_with("ttsim") && !device_spec().starts_with("card");
  const uint32_t points = fresh_chips ? repeats(harts_are_reset ? 40 : 60, 1000) : 20;
  std::mt19937 random{11};
  std::shared_ptr<Slot> chip;
  std::array<uint64_t, stage_count + 1> starts{};
  std::array<uint32_t, stage_count> deaths{};
  std::vector<NocCoord> cores;

  for (uint32_t point = 0; point < points; point++) {
    CAPTURE(point);
    // Each of these places starts cold, so that owners die while booting as well as while adopting.
    const uint32_t place = point % 20;
    const NocCoord origin{static_cast<uint16_t>(std::array{1, 3, 5, 10, 12}[place / 4]),
                          static_cast<uint16_t>(4 + place % 4 * 2)};
    if (place == 0) {
      chip = slot_of(device_spec() == "fake" ? fmt::format("fake:seed={}", point / 20) : device_spec());
      if (harts_are_reset) cores = must(Card::open(chip, Access::observer))->topology().cores();
      const auto wire = std::make_shared<Tripwire>(chip);
      std::array<Problem, 3> trial = problems_at({13, 2});
      must(live(wire, kept, trial, [&](uint32_t stage) { starts[stage] = wire->steps(); }));
    }
    const auto factor = static_cast<float>(3 + point % 100);
    const std::string added = write_scaling_model(scratch / "added.fttw", factor);
    const uint32_t fatal = point / 3 % stage_count;
    const auto wire = std::make_shared<Tripwire>(chip);
    wire->reset_on_death(cores);
    static_cast<void>(live(wire, added, problems_at(origin), [&](uint32_t stage) {
      if (stage == fatal) wire->trip_after(random() % (starts[stage + 1] - starts[stage]));
    }));
    if (wire->tripped()) deaths[fatal]++;

    const auto device = must(Device::open(must(Card::open(chip))));
    CHECK(must(stage::load_artifact(device->store(), kept)).uploaded_bytes == 0);
    const uint64_t uploaded = must(stage::load_artifact(device->store(), added)).uploaded_bytes;
    if (fatal > uploading) CHECK(uploaded == 0);
    check_scaling_model(device, "kept", 2, on_group(2, 2, origin));
    check_scaling_model(device, "added", factor, on_group(1, 2, origin));
    must(must(Job::prepare(device, problems_at(origin)[0]))->run());
    CHECK(device->workers().size() + 1 == device->topology().core_count());
    REQUIRE(first_hazard(*device) == "");
    if (place == 19) must(device->store().remove("kept"));
  }
  for (const uint32_t count : deaths) CHECK(count * stage_count * 2 >= points);
  CHECK(warnings.lines.empty());
}

}  // namespace

TEST_CASE("after an owner dies at any point, the next gets right results and loses nothing") {
  check_deaths(false);
}

TEST_CASE("after an owner dies at any point and every hart is reset, the next loses no core") {
  check_deaths(true);
}

TEST_CASE("matching firmware is adopted, and other firmware of ours is replaced" * only_on_fake()) {
  const auto chip = slot_of("fake");
  const Problem problem{.m = 2, .k = 100, .n = 100, .options = on_group(2, 2)};
  const auto boots_with = [&](std::span<const std::byte> image) {
    const auto device = must(Device::open(must(Card::open(chip)), image));
    must(must(Job::prepare(device, problem))->run());
    return device->boots();
  };
  std::vector<std::byte> later{firmware_image().begin(), firmware_image().end()};
  later.resize(later.size() + 16);
  CHECK(boots_with(firmware_image()) == 1);
  CHECK(boots_with(firmware_image()) == 0);
  CHECK(boots_with(later) == 1);
}

TEST_CASE("a core that runs other software is reported, left alone and planned around" * only_on_fake()) {
  const auto chip = slot_of("fake");
  const NocCoord usual_gateway = must(Device::open(must(Card::open(chip))))->gateway();
  const std::array<NocCoord, 2> taken = {{{1, 2}, usual_gateway}};
  {
    const auto card = must(Card::open(chip));
    const uint32_t jump_to_self = 0x6F;
    for (const NocCoord core : taken) {
      must(write_record(*card, core, 0, jump_to_self));
      must(card->write32(core, hw::tile::soft_reset, 0x47000));
    }
  }
  const CaughtWarnings warnings;
  const auto device = must(Device::open(must(Card::open(chip))));
  REQUIRE(warnings.lines.size() == 2);
  CHECK(contains(warnings.lines[0], "core (1, 2) is running other software"));
  CHECK(device->workers().size() == 117);
  CHECK(device->gateway() != usual_gateway);
  must(must(Job::prepare(device, {.n = 64 * 32}))->run());
  must(must(Job::prepare(device, {.n = 300, .options = on_group(2, 4)}))->run());
  for (const NocCoord core : taken) CHECK(must(device->card().read32(core, hw::tile::soft_reset)) == 0x47000);
}

}  // namespace fttt::test
