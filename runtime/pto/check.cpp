#include "runtime/pto/check.hpp"

#include "runtime/pto/dispatch.hpp"
#include "runtime/pto/schedule.hpp"
#include "runtime/pto/support.hpp"

namespace fttt::pto {
namespace {

// Tiles that a loop carries can differ between its first iterations: one for each TMOV that passes a
// value on. This many are given their own operations before the loop is refused.
constexpr uint32_t max_peeled_iterations = 8;

struct Findings {
  std::optional<Rejection> unsupported, inexpressible;
};

// Walks a schedule once, however often its loops run.
class Checker {
 public:
  Checker(const Program& program, RuleSet rules) : program_{program}, rules_{rules} {}

  Verdict<Path> check_path(const MemberRange& members) {
    state_.tiles = {};
    Domain domain{.low = {.member = members.first}, .high = {.member = members.first + members.count - 1}};
    for (size_t scalar = 0; scalar < program_.scalars().size(); ++scalar) {
      domain.low.scalars[scalar] = program_.scalars()[scalar].least;
      domain.high.scalars[scalar] = program_.scalars()[scalar].most;
    }
    return Path{members.first, members.count,
                FT_TRY(check_items(schedule(program_, members.first), domain, 0))};
  }

  const Findings& findings() const { return state_.findings; }

 private:
  struct State {
    TileFile tiles;
    Findings findings;
  };

  Verdict<std::vector<Op>> check_items(const std::vector<Scheduled>& items, const Domain& domain,
                                       uint32_t depth) {
    std::vector<Op> ops;
    ops.reserve(items.size());
    for (const Scheduled& item : items) {
      if (item.scalar) {
        FT_TRY(check_scalar_loop(item, domain, depth, ops));
      } else {
        FT_TRY(item.is_loop() ? check_loop(item, domain, depth, ops) : check_bundle(item, domain, ops));
      }
      state_.tiles.release_named(item.release_after);
    }
    return ops;
  }

  Verdict<void> check_bundle(const Scheduled& item, const Domain& domain, std::vector<Op>& ops) {
    if (++examined_ > max_examined_bundles) {
      return decline("", "its guards and differing iterations make more than {} bundles to check; use fewer",
                     max_examined_bundles);
    }
    auto dispatched = dispatch(program_, item.bundle, domain, rules_, state_.tiles);
    if (!dispatched) return Rejected{std::move(dispatched.error())};
    retire(*dispatched, state_.tiles);
    Findings& findings = state_.findings;
    if (!findings.unsupported) findings.unsupported = std::move(dispatched->unsupported);
    if (!findings.inexpressible) findings.inexpressible = std::move(dispatched->inexpressible);
    if (std::optional<Op>& op = dispatched->op) {
      if (auto* load = std::get_if<Load>(&op->what)) load->every_member = !item.guarded;
      ops.push_back(std::move(*op));
    }
    return {};
  }

  // Whether the next iteration would start with the tiles that this one started with.
  bool has_settled(const Scheduled& loop, const TileFile& before) const {
    TileFile next = state_.tiles;
    next.release_named(loop.release_between);
    return next.is_like(before);
  }

  // What follows such a loop must find the same tiles however often it ran, so no iteration may differ.
  Verdict<void> check_scalar_loop(const Scheduled& loop, Domain domain, uint32_t depth,
                                  std::vector<Op>& ops) {
    const TileFile before = state_.tiles;
    domain.low.indices[depth] = 0;
    domain.high.indices[depth] = loop.count - 1;
    std::vector<Op> body = FT_TRY(check_items(loop.body, domain, depth + 1));
    if (!has_settled(loop, before)) {
      return decline(
          "",
          "a loop whose count is a scalar must leave tiles as it found them: before the loop, give "
          "each tile that outlives an iteration a value of the same type and shape");
    }
    if (body.empty()) return {};
    const uint32_t bundle = body.front().bundle;
    ops.push_back(
        {.bundle = bundle, .what = Repeat{loop.count, std::move(body), loop.scalar, before.names()}});
    return {};
  }

  // Supposes that all remaining iterations are alike. If they are not, it takes the first alone and tries
  // again.
  Verdict<void> check_loop(const Scheduled& loop, Domain domain, uint32_t depth, std::vector<Op>& ops) {
    const auto emit = [&](uint32_t count, std::vector<Op>&& body) {
      if (!body.empty())
        ops.push_back({.bundle = body.front().bundle, .what = Repeat{count, std::move(body)}});
    };
    for (uint32_t first = 0;; ++first) {
      const State before = state_;
      domain.low.indices[depth] = first;
      domain.high.indices[depth] = loop.count - 1;
      auto rest = check_items(loop.body, domain, depth + 1);
      if (first == loop.count - 1 || (rest && has_settled(loop, before.tiles))) {
        emit(loop.count - first, FT_TRY(std::move(rest)));
        return {};
      }

      state_ = before;
      domain.high.indices[depth] = first;
      auto alone = FT_TRY(check_items(loop.body, domain, depth + 1));
      if (!rest && has_settled(loop, before.tiles)) return Rejected{std::move(rest.error())};
      if (first == max_peeled_iterations) {
        return decline("", "the tiles that a loop carries still change their descriptors after {} iterations",
                       max_peeled_iterations);
      }
      emit(1, std::move(alone));
      state_.tiles.release_named(loop.release_between);
    }
  }

  const Program& program_;
  RuleSet rules_;
  State state_;
  uint32_t examined_ = 0;
};

struct Examined {
  std::vector<Path> paths;
  std::optional<Rejection> inexpressible;
};

Verdict<Examined> examine(const Program& program, uint32_t member_count, RuleSet rules) {
  FT_TRY(program.status());
  if (!program.is_closed()) return malformed("", "a loop or member guard has not been ended");
  if (member_count < 1 || member_count > max_members) {
    return malformed("", "it must run on 1 to {} members, not {}", max_members, member_count);
  }
  Checker checker{program, rules};
  Examined examined;
  for (const MemberRange& members : member_runs(program, member_count)) {
    auto path = checker.check_path(members);
    if (!path) {
      if (members.count != member_count) {
        path.error().rule +=
            fmt::format(" (members {} to {})", members.first, members.first + members.count - 1);
      }
      return Rejected{std::move(path.error())};
    }
    examined.paths.push_back(std::move(*path));
  }
  if (const auto& unsupported = checker.findings().unsupported) return Rejected{*unsupported};
  for (uint32_t index = 0; index < program.tensors().size(); ++index) {
    FT_TRY(support_tensor(index, program.tensors()[index]));
  }
  examined.inexpressible = checker.findings().inexpressible;
  return examined;
}

}  // namespace

Result<Checked, Rejection> check(const Program& program, uint32_t member_count, RuleSet rules) {
  Examined examined = FT_TRY(examine(program, member_count, rules));
  if (examined.inexpressible) return Rejected{*examined.inexpressible};
  Checked checked;
  checked.tensors_.assign(program.tensors().begin(), program.tensors().end());
  checked.scalars_.assign(program.scalars().begin(), program.scalars().end());
  checked.tile_count_ = program.tile_count();
  checked.paths_ = std::move(examined.paths);
  return checked;
}

Verdict<void> check_for_interpreter(const Program& program, uint32_t member_count, RuleSet rules) {
  FT_TRY(examine(program, member_count, rules));
  return {};
}

}  // namespace fttt::pto
