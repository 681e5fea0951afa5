// The checker, which never runs a loop, against a method that runs every iteration of every member.
#include <random>

#include "runtime/capi/pto_program.hpp"
#include "runtime/pto/dispatch.hpp"
#include "runtime/pto/schedule.hpp"
#include "tests/support/support.hpp"
#include "tests/system/programs/generator.hpp"
#include "tests/system/programs/mutation.hpp"

namespace fttt::test {
namespace {

bool runs_without_fault(const pto::Program& program, const std::vector<pto::Scheduled>& items,
                        pto::Point point, uint32_t depth, pto::TileFile& tiles) {
  for (const pto::Scheduled& item : items) {
    if (!item.is_loop()) {
      const auto step = pto::dispatch(program, item.bundle, {point, point}, pto::RuleSet::none, tiles);
      if (!step) return false;
      retire(*step, tiles);
    }
    for (uint32_t index = 0; index < item.count; ++index) {
      if (index != 0) tiles.release_named(item.release_between);
      point.indices.at(depth) = index;
      if (!runs_without_fault(program, item.body, point, depth + 1, tiles)) return false;
    }
    tiles.release_named(item.release_after);
  }
  return true;
}

// Changes that are legal for some members and iterations and not for others.
void nudge(pto::Bundle& bundle, std::mt19937& random) {
  const auto nudge_offset = [&](pto::Affine& offset) {
    const int64_t amount = (random() % 2 == 0 ? 1 : -1) * (int64_t{1} << random() % 7);
    for (int64_t& step : offset.per_loop) step += step == 0 ? 0 : amount;
    (random() % 2 == 0 ? offset.base : offset.per_member) += amount;
  };
  if (bundle.address) nudge_offset(bundle.address->column);
  for (pto::Binding& binding : bundle.bindings) {
    for (auto& source : binding.sources) {
      if (source && source->subview) nudge_offset(source->subview->offset_cells);
    }
    if (binding.destination && random() % 3 == 0)
      binding.destination->tile = random() % binding.destination->tile;
  }
}

}  // namespace

TEST_CASE("the checker finds a fault exactly when some member would meet one") {
  uint32_t faulted = 0;
  uint32_t passed = 0;
  for (uint32_t seed = 0; seed < seed_count(12); ++seed) {
    const Sample sample = random_sample(seed);
    const pto::Program& legal = sample.program.get()->program;
    std::mt19937 random{seed};
    for (uint32_t trial = 0; trial < 4 * legal.bundles().size(); ++trial) {
      const pto::Program program =
          with_change(legal, trial / 4, [&](pto::Bundle& bundle) { nudge(bundle, random); });
      bool runs = true;
      for (uint32_t member = 0; member < sample.members(); ++member) {
        pto::TileFile tiles;
        runs = runs && runs_without_fault(program, schedule(program, member), {.member = member}, 0, tiles);
      }
      const auto checked = pto::check(program, sample.members());
      INFO("seed ", seed, "\n", to_string(program));
      CHECK(runs == (checked || checked.error().code != Errc::pto_fault));
      ++(runs ? passed : faulted);
    }
  }
  CHECK(faulted > 100);
  CHECK(passed > 100);
}

TEST_CASE("a broken rule is blamed on its bundle, with PTO's kind of fault") {
  for (uint32_t seed = 0; seed < seed_count(12); ++seed) {
    const Sample sample = random_sample(seed);
    for (uint32_t trial = 0; trial < 40; ++trial) {
      const Broken broken = break_a_rule(sample.program.get()->program, 40 * seed + trial);
      const auto checked = pto::check(broken.program, sample.members());
      INFO("seed ", seed, ", bundle ", broken.bundle, "\n", to_string(broken.program));
      REQUIRE_FALSE(checked.has_value());
      CHECK(checked.error().fault == broken.fault);
      CHECK(checked.error().bundle == broken.bundle);
    }
  }
}

}  // namespace fttt::test
