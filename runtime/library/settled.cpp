#include "runtime/library/settled.hpp"

#include <algorithm>

namespace fttt::library {

SettledScalars::SettledScalars(const graph::Graph& graph)
    : first_{static_cast<uint32_t>(graph.scalars().size())} {
  graph::for_each_node(graph.nodes(), [&]<class Leaf>(const Leaf& node) {
    if constexpr (std::is_same_v<Leaf, graph::AppendNode>) {
      const Rows rows{node.sequences, node.keys.region.rows};
      if (std::ranges::count(appends_, std::pair{node.cache.value, rows}) == 0)
        appends_.emplace_back(node.cache.value, rows);
      if (std::ranges::count(distinct_appends_, rows) == 0) distinct_appends_.push_back(rows);
    }
  });
}

uint32_t SettledScalars::first_for(const graph::AttentionNode& node) {
  Reader reader{{node.sequences, node.q.region.rows}, {}};
  for (const auto& [cache, rows] : appends_) {
    if (cache == node.cache.value) reader.appends.push_back(rows);
  }
  uint32_t first = first_;
  for (const Reader& known : readers_) {
    if (known == reader) return first;
    first += known.rows.count;
  }
  count_ += reader.rows.count;
  readers_.push_back(std::move(reader));
  return first;
}

Result<void> SettledScalars::check(std::span<const uint32_t> scalars) const {
  for (const Rows& rows : distinct_appends_) {
    const auto slots = scalars.subspan(rows.sequences.slots),
               lengths = scalars.subspan(rows.sequences.lengths);
    std::pair<uint32_t, uint32_t> furthest{};
    for (uint32_t row = 0; row < rows.count; row++) {
      // A prompt's rows come in order, and so need no search.
      if (const std::pair place{slots[row], lengths[row]}; place > furthest) {
        furthest = place;
        continue;
      }
      for (uint32_t other = 0; other < row && lengths[row] != 0; other++) {
        if (slots[other] != slots[row] || lengths[other] != lengths[row]) continue;
        return fail(Errc::invalid, "rows {} and {} would both append to position {} of slot {}", other, row,
                    lengths[row] - 1, slots[row]);
      }
    }
  }
  return {};
}

void SettledScalars::derive(std::span<const uint32_t> scalars, uint32_t* out) const {
  for (const Reader& reader : readers_) {
    for (uint32_t row = 0; row < reader.rows.count; row++) {
      const uint32_t slot = scalars[reader.rows.sequences.slots + row];
      uint32_t settled = scalars[reader.rows.sequences.lengths + row];
      for (const Rows& append : reader.appends) {
        for (uint32_t other = 0; other < append.count; other++) {
          const uint32_t length = scalars[append.sequences.lengths + other];
          if (length != 0 && scalars[append.sequences.slots + other] == slot)
            settled = std::min(settled, length - 1);
        }
      }
      *out++ = settled;
    }
  }
}

}  // namespace fttt::library
