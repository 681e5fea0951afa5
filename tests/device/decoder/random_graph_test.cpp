#include "tests/device/decoder/random_graph.hpp"

namespace fttt::test {
namespace {

TEST_CASE_FIXTURE(TinyRig, "random graphs of views, formats and shared values give exact results") {
  for (uint32_t index = 0; index < repeats(8, 300); index++) {
    const uint32_t seed = 1000 * property_seed() + index;
    CAPTURE(seed);
    RandomGraph{device, seed}.run_and_check();
  }
}

}  // namespace
}  // namespace fttt::test
