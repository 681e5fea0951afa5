// What a grid reads, and how it answers the card's request to slow down.
#include "tests/device/grid/trial.hpp"

namespace fttt::test {

TEST_CASE("a grid reads the weight once for each pass, and never multicasts" * only_on_fake()) {
  const auto device = open_device();
  const fake::Chip& chip = *fake_behind(device->card().slot());
  const TensorShape weight = weight_matrix(512, 384);
  Trial trial{device, graph::graph_of({256, weight}), {.grid = library::GridRequest{2, 3}}, 1};
  trial.run();  // The members keep the executable.
  const uint64_t before = chip.counters().dram_read_bytes;
  trial.run();
  CHECK(chip.counters().dram_read_bytes - before == 2 * weight.bytes());  // x and y pass through the gateway.
  CHECK(chip.counters().widest_multicast == 0);
}

TEST_CASE("a throttled grid multiplies at about half speed, with the same bits" * only_on_fake()) {
  const auto device = open_device();
  fake::Chip& chip = *fake_behind(device->card().slot());
  Trial trial{device,
              graph::graph_of({128, weight_matrix(1024, 768)}),
              {.grid = library::GridRequest{2, 2}},
              1,
              0b101};
  const std::vector<float> wanted = trial.run();
  const auto cycles_if = [&](bool throttled) {
    chip.set_throttled(throttled);
    const Ticket ticket = trial.launch();
    const uint64_t start = chip.counters().cycle;
    must(device->wait(ticket));
    return static_cast<double>(chip.counters().cycle - start);
  };
  const double plain = cycles_if(false);
  CHECK(cycles_if(true) > 1.6 * plain);
  CHECK(same_bits(trial.run(), wanted));
}

}  // namespace fttt::test
