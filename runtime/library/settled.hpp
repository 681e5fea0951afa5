// The stream reads a cache's pages long before the launch appends to it. So each launch works out, for every
// row that attends, how many of its positions no row appends to. These scalars follow the graph's own.
#pragma once

#include "runtime/graph/graph.hpp"

namespace fttt::library {

class SettledScalars {
 public:
  SettledScalars() = default;
  explicit SettledScalars(const graph::Graph& graph);

  // The first of the scalars for this node's rows. Nodes with the same scalars and appends share them.
  uint32_t first_for(const graph::AttentionNode& node);
  uint32_t count() const { return count_; }

  // It refuses two rows that append to one position, since either could land last.
  Result<void> check(std::span<const uint32_t> scalars) const;
  // Writes count() values.
  void derive(std::span<const uint32_t> scalars, uint32_t* out) const;

 private:
  struct Rows {
    graph::Sequences sequences;
    uint32_t count;
    auto operator<=>(const Rows&) const = default;
  };
  struct Reader {
    Rows rows;
    std::vector<Rows> appends;
    bool operator==(const Reader&) const = default;
  };

  uint32_t first_ = 0, count_ = 0;
  std::vector<std::pair<graph::ValueId, Rows>> appends_;  // To each cache.
  std::vector<Rows> distinct_appends_;
  std::vector<Reader> readers_;
};

}  // namespace fttt::library
