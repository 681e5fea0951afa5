// The checker, which never runs a loop, against a method that runs every iteration of every member.
#include <random>

#include "runtime/capi/pto_program.hpp"
#include "runtime/pto/dispatch.hpp"
#include "runtime/pto/schedule.hpp"
#include "tests/support/programs/generator.hpp"
#include "tests/support/programs/mutation.hpp"
#include "tests/support/support.hpp"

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

// Any value in any one field.
void scramble(pto::Bundle& bundle, std::mt19937& random) {
  const std::array<uint64_t, 5> values{random() % 4, random() % 32, random() % 128, 65535 + random() % 2,
                                       UINT32_MAX};
  const auto value = static_cast<uint32_t>(values.at(random() % values.size()));
  const std::array optional_fields{
      &bundle.descriptor.selector, &bundle.descriptor.dtype, &bundle.descriptor.mode, &bundle.attribute_dtype,
      &bundle.dimensions[0],       &bundle.dimensions[1],    &bundle.dimensions[2]};
  std::vector fields{&bundle.attribute_layout, &bundle.shared_sources};
  if (auto& post = bundle.post) fields.insert(fields.end(), {&post->pre_quant, &post->relu, &post->group_n});
  if (auto& result = bundle.bindings.back().destination)
    fields.insert(fields.end(), {&result->hand, &result->size_code});
  if (random() % 8 == 0) bundle.descriptor.operation_class = static_cast<pto::OperationClass>(random() % 5);
  if (random() % 2 == 0) {
    *optional_fields.at(random() % optional_fields.size()) = value;
  } else {
    *fields.at(random() % fields.size()) = value;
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
    for (uint32_t trial = 0; trial < 6 * legal.bundles().size(); ++trial) {
      const pto::Program program = with_change(legal, trial / 6, [&](pto::Bundle& bundle) {
        (trial % 2 == 0 ? nudge : scramble)(bundle, random);
      });
      if (!program.status()) continue;  // It became a transfer with no address.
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
