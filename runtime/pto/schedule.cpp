#include "runtime/pto/schedule.hpp"

#include <algorithm>
#include <iterator>

namespace fttt::pto {
namespace {

// Sorted.
using TileSet = std::vector<TileId>;

bool insert_tile(TileSet& set, TileId tile) {
  const auto place = std::ranges::lower_bound(set, tile);
  if (place != set.end() && *place == tile) return false;
  set.insert(place, tile);
  return true;
}

void erase_tile(TileSet& set, TileId tile) {
  const auto place = std::ranges::lower_bound(set, tile);
  if (place != set.end() && *place == tile) set.erase(place);
}

TileSet without(const TileSet& set, const TileSet& removed) {
  TileSet rest;
  std::ranges::set_difference(set, removed, std::back_inserter(rest));
  return rest;
}

void select_statements(const Program& program, uint32_t member, uint32_t begin, uint32_t end, bool guarded,
                       std::vector<Scheduled>& out) {
  for (uint32_t index = begin; index < end;) {
    const Statement& statement = program.statements()[index++];
    if (const auto* numbered = std::get_if<Numbered>(&statement)) {
      out.push_back({.bundle = numbered->number, .guarded = guarded});
    } else if (const auto* guard = std::get_if<Guard>(&statement)) {
      if (guard->members.holds(member)) select_statements(program, member, index, guard->end, true, out);
      index = guard->end;
    } else if (const auto* loop = std::get_if<Loop>(&statement)) {
      Scheduled item{.count = loop->count, .scalar = loop->scalar};
      if (loop->count != 0) select_statements(program, member, index, loop->end, guarded, item.body);
      if (!item.body.empty()) out.push_back(std::move(item));
      index = loop->end;
    }
  }
}

void place_bundle_releases(const Bundle& bundle, std::vector<TileId>& releases, TileSet& needed) {
  const auto writes = [&](TileId tile) {
    return std::ranges::any_of(bundle.bindings, [&](const Binding& binding) {
      return binding.destination && binding.destination->tile == tile;
    });
  };
  releases.clear();
  for (const Binding& binding : bundle.bindings) {
    if (!binding.destination || std::ranges::binary_search(needed, binding.destination->tile)) continue;
    releases.push_back(binding.destination->tile);
  }
  for (const Binding& binding : bundle.bindings) {
    if (binding.destination) erase_tile(needed, binding.destination->tile);
  }
  for (const Binding& binding : bundle.bindings) {
    for (const auto& source : binding.sources) {
      // The old value of a name that the bundle writes goes when the new one takes the name.
      if (source && insert_tile(needed, source->tile) && !writes(source->tile))
        releases.push_back(source->tile);
    }
  }
}

// Walks backwards, turning the tiles that are needed afterwards into those that are needed before.
void place_releases(const Program& program, std::vector<Scheduled>& items, TileSet& needed) {
  for (auto item = items.rbegin(); item != items.rend(); ++item) {
    if (!item->is_loop()) {
      place_bundle_releases(program.bundles()[item->bundle], item->release_after, needed);
      continue;
    }
    TileSet carried;
    if (item->count > 1 || item->scalar) place_releases(program, item->body, carried);
    item->release_after = without(carried, needed);
    for (const TileId tile : carried) insert_tile(needed, tile);
    const TileSet at_end = needed;
    place_releases(program, item->body, needed);
    // If the loop may not run at all, whatever is needed after it is needed before it.
    if (item->scalar && program.scalars()[*item->scalar].least == 0) {
      for (const TileId tile : at_end) insert_tile(needed, tile);
    }
    item->release_between = without(at_end, needed);
  }
}

}  // namespace

std::vector<Scheduled> schedule(const Program& program, uint32_t member) {
  std::vector<Scheduled> items;
  select_statements(program, member, 0, static_cast<uint32_t>(program.statements().size()), false, items);
  TileSet needed;
  place_releases(program, items, needed);
  return items;
}

std::vector<MemberRange> member_runs(const Program& program, uint32_t member_count) {
  std::vector<bool> starts_run(member_count);
  for (const Statement& statement : program.statements()) {
    const auto* guard = std::get_if<Guard>(&statement);
    if (guard == nullptr || guard->members.count == 0) continue;
    const uint64_t first = guard->members.first;
    for (const uint64_t edge : {first, first + guard->members.count}) {
      if (edge < member_count) starts_run[edge] = true;
    }
  }
  std::vector<MemberRange> runs;
  for (uint32_t member = 0; member < member_count; ++member) {
    if (member == 0 || starts_run[member]) runs.push_back({.first = member});
    ++runs.back().count;
  }
  return runs;
}

}  // namespace fttt::pto
