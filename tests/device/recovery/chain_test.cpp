// A grid that is cut short while pieces pass along its chains, by an abort or by its owner's death.
#include "runtime/exec/tensors.hpp"
#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/tripwire.hpp"

namespace fttt::test {
namespace {

// Both rings turn over, and sums wait in L1 between two parts of K. Every operand is in DRAM, so a launch is
// one command.
struct GridOwner {
  static constexpr uint32_t rows = 128, columns = 96;

  explicit GridOwner(const std::shared_ptr<Slot>& chip)
      : wire{std::make_shared<Tripwire>(chip)},
        device{must(Device::open(must(Card::open(wire))))},
        job{must(GraphJob::prepare(device, graph::graph_of({rows, weight_matrix(2304, columns)}),
                                   {.grid = library::GridRequest{2, 3, true}}, 1, 0b101))} {
    must(device->wait(must(job->launch())));
  }

  // False if it was cut short.
  bool launch() {
    const uint64_t before = wire->steps();
    const Result<Ticket> ticket = job->plan().launch(job->operands());
    const bool finished = ticket && device->wait(*ticket);
    steps = wire->steps() - before;
    return finished;
  }

  std::vector<float> fresh_result() {
    std::vector<float> y(size_t{rows} * columns, -1);
    const Tensor& tensor = *job->operands()[2].tensor;
    must(exec::write_tensor(*device, tensor, y));
    REQUIRE(launch());
    must(exec::read_tensor(*device, tensor, y));
    CHECK(device->workers().size() + 1 == device->topology().core_count());
    REQUIRE(first_hazard(*device) == "");
    return y;
  }

  std::shared_ptr<Tripwire> wire;
  std::shared_ptr<Device> device;
  std::unique_ptr<GraphJob> job;
  uint64_t steps = 0;  // Of the last launch.
};

TEST_CASE("after an abort at any point of a grid's chains, the same launch gives the same bits") {
  const CaughtWarnings warnings;
  GridOwner owner{slot_of(device_spec())};
  must(owner.job->finish());
  const std::vector<float> wanted = owner.fresh_result();
  const uint64_t steps = owner.steps;
  const uint32_t points = repeats(device_spec() == "fake" ? 16 : 4, 300);
  for (uint32_t point = 0; point < points; point++) {
    CAPTURE(point);
    owner.wire->call_after(steps * 9 / 10 * (point + 1) / points, [&] { owner.device->interrupt(); });
    CHECK_FALSE(owner.launch());
    must(owner.device->abort());
    REQUIRE(same_bits(owner.fresh_result(), wanted));
  }
  CHECK(owner.device->boots() <= 1);
  CHECK(warnings.lines.empty());
}

TEST_CASE("after an owner dies at any point of a grid's chains, the next has every core and the same bits") {
  const CaughtWarnings warnings;
  const auto chip = slot_of(device_spec());
  const uint32_t points = repeats(device_spec() == "fake" ? 6 : 2, 300);
  std::vector<float> wanted;
  for (uint32_t point = 0; point <= points; point++) {
    CAPTURE(point);
    GridOwner owner{chip};
    const std::vector<float> y = owner.fresh_result();
    if (point == 0) wanted = y;
    REQUIRE(same_bits(y, wanted));
    if (point == points) break;
    // Every other owner is the card's last user, so that its death resets every hart too.
    if (point % 2 == 1) owner.wire->reset_on_death(owner.device->topology().cores());
    owner.wire->trip_after(owner.steps * 9 / 10 * (point + 1) / points);
    CHECK_FALSE(owner.launch());
  }
}

}  // namespace
}  // namespace fttt::test
