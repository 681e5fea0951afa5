#include <fttt/partition.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using Members = std::vector<ft_tt_noc_coord>;
using Partition = ft_tt_group_broadcast_partition;
using Corners = std::array<uint32_t, 4>;

Members box_of(uint32_t x, uint32_t y, uint32_t columns, uint32_t rows) {
  Members members;
  for (uint32_t i = 0; i < rows * columns; ++i) {
    members.push_back({static_cast<uint16_t>(x + i % columns), static_cast<uint16_t>(y + i / columns)});
  }
  return members;
}

int build(const Members& members, ft_tt_noc_coord leader, uint32_t limit, Partition& out) {
  return ft_tt_group_broadcast_partition_build(members.data(), members.size(), leader, limit, &out);
}

bool covers(const Partition& partition, const Members& members, ft_tt_noc_coord leader) {
  return ft_tt_group_broadcast_partition_covers(&partition, members.data(), members.size(), leader);
}

// With counts that agree with the corners, so that only the corners can be at fault.
Partition partition_of(const std::vector<Corners>& pieces) {
  Partition partition{};
  for (const auto& [x_low, y_low, x_high, y_high] : pieces) {
    const uint32_t nodes = (x_high - x_low + 1) * (y_high - y_low + 1);
    partition.rectangle[partition.rectangle_count++] = {x_low, y_low, x_high, y_high, nodes, nodes, false};
    partition.destination_total += nodes;
  }
  return partition;
}

// Walks the cells in reading order, and starts a piece wherever the last one cannot grow.
std::vector<Corners> walk_cells(const Members& in_order, ft_tt_noc_coord leader, uint32_t limit) {
  std::vector<Corners> pieces;
  for (const auto [x, y] : in_order) {
    if (x == leader.x && y == leader.y) continue;
    if (!pieces.empty() && pieces.back()[1] == y && pieces.back()[2] + 1 == x &&
        x - pieces.back()[0] < limit) {
      pieces.back()[2] = x;
    } else {
      pieces.push_back({x, y, x, y});
    }
  }
  return pieces;
}

bool reaches_each_once(const Partition& partition, const Members& members, ft_tt_noc_coord leader) {
  uint8_t hits[64][64] = {};
  uint32_t total = 0;
  for (uint32_t i = 0; i < partition.rectangle_count; ++i) {
    const ft_tt_multicast_rectangle& piece = partition.rectangle[i];
    if (piece.x_high > 63 || piece.y_high > 63) return false;
    for (uint32_t y = piece.y_low; y <= piece.y_high; ++y) {
      for (uint32_t x = piece.x_low; x <= piece.x_high; ++x, ++total) ++hits[y][x];
    }
  }
  ++hits[leader.y][leader.x];
  return total + 1 == members.size() && std::all_of(members.begin(), members.end(), [&](ft_tt_noc_coord at) {
           return hits[at.y][at.x] == 1;
         });
}

bool same_pieces(const Partition& a, const Partition& b) {
  const auto same = [](const ft_tt_multicast_rectangle& p, const ft_tt_multicast_rectangle& q) {
    return std::tie(p.x_low, p.y_low, p.x_high, p.y_high, p.node_count, p.destination_count,
                    p.sender_inside) ==
           std::tie(q.x_low, q.y_low, q.x_high, q.y_high, q.node_count, q.destination_count, q.sender_inside);
  };
  return a.destination_total == b.destination_total &&
         std::equal(a.rectangle, a.rectangle + a.rectangle_count, b.rectangle,
                    b.rectangle + b.rectangle_count, same);
}

TEST_CASE("every box, leader and limit is cut as a walk over its cells would cut it") {
  std::mt19937 random{1};
  uint32_t built = 0, too_many = 0;
  for (uint32_t rows = 1; rows <= 32; ++rows) {
    for (uint32_t columns = rows == 1 ? 2 : 1; rows * columns <= 32; ++columns) {
      for (const auto& [x, y] : {std::pair{0U, 0U}, {10, 2}, {64 - columns, 64 - rows}}) {
        const Members in_order = box_of(x, y, columns, rows);
        Members members = in_order;
        for (const ft_tt_noc_coord leader : in_order) {
          for (uint32_t limit = 1; limit <= 4; ++limit) {
            INFO(rows, "x", columns, " led from ", leader.x, ",", leader.y, " with limit ", limit);
            std::shuffle(members.begin(), members.end(), random);
            const std::vector<Corners> expected = walk_cells(in_order, leader, limit);
            Partition partition{};
            const int status = build(members, leader, limit, partition);
            if (expected.size() > 8) {
              REQUIRE((status == FT_TT_ERROR && partition.rectangle_count == 0));
              ++too_many;
              continue;
            }
            REQUIRE(status == FT_TT_OK);
            REQUIRE(reaches_each_once(partition, members, leader));
            REQUIRE(same_pieces(partition, partition_of(expected)));
            REQUIRE(covers(partition, members, leader));
            ++built;
          }
        }
      }
    }
  }
  // Over all boxes there are 2,202 ways to choose a box and its leader.
  CHECK(built + too_many == 2202 * 4 * 3);
  CHECK(built > 0);
  CHECK(too_many > 0);
}

TEST_CASE("a 2x4 group led from its second core needs three packets") {
  Partition partition;
  REQUIRE(build(box_of(1, 2, 4, 2), {2, 2}, 4, partition) == FT_TT_OK);
  CHECK(same_pieces(partition, partition_of({{1, 2, 1, 2}, {3, 2, 4, 2}, {1, 3, 4, 3}})));
}

TEST_CASE("a group that cannot be partitioned is refused, and the output is left alone") {
  Partition out;
  std::memset(&out, 0x5A, sizeof out);
  const Members box = box_of(1, 2, 2, 2);
  CHECK(ft_tt_group_broadcast_partition_build(nullptr, 4, {1, 2}, 4, &out) == FT_TT_EINVAL);
  CHECK(ft_tt_group_broadcast_partition_build(box.data(), 4, {1, 2}, 4, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_group_broadcast_partition_build(box.data(), 0, {1, 2}, 4, &out) == FT_TT_EINVAL);
  CHECK(build(box_of(1, 2, 1, 1), {1, 2}, 4, out) == FT_TT_EINVAL);
  CHECK(build(box_of(1, 2, 11, 3), {1, 2}, 4, out) == FT_TT_EINVAL);
  CHECK(build(box, {1, 2}, 0, out) == FT_TT_EINVAL);
  CHECK(build(box, {1, 2}, 5, out) == FT_TT_EINVAL);
  CHECK(build({{1, 2}, {2, 2}, {2, 3}, {2, 3}}, {1, 2}, 4, out) == FT_TT_EINVAL);
  CHECK(build(box_of(63, 2, 2, 1), {63, 2}, 4, out) == FT_TT_EINVAL);
  CHECK(build({{1, 2}, {2, 2}, {2, 3}}, {1, 2}, 4, out) == FT_TT_ERROR);
  CHECK(build({{7, 2}, {10, 2}}, {7, 2}, 4, out) == FT_TT_ERROR);
  CHECK(build(box, {3, 2}, 4, out) == FT_TT_ERROR);
  CHECK(contains(ft_tt_last_error(), "leader (3, 2)"));
  const auto bytes = std::as_bytes(std::span{&out, 1});
  CHECK(std::count(bytes.begin(), bytes.end(), std::byte{0x5A}) == sizeof out);
}

TEST_CASE("covers rejects overlapping, missing, leader-holding and straying rectangles") {
  const Members members = box_of(1, 2, 3, 2);
  const ft_tt_noc_coord leader{1, 2};
  const auto accepts = [&](const std::vector<Corners>& pieces) {
    return covers(partition_of(pieces), members, leader);
  };
  CHECK(accepts({{2, 2, 3, 2}, {1, 3, 3, 3}}));
  CHECK(accepts({{2, 2, 3, 3}, {1, 3, 1, 3}}));
  CHECK_FALSE(accepts({{2, 2, 3, 3}, {1, 3, 2, 3}}));
  CHECK_FALSE(accepts({{2, 2, 3, 2}, {1, 3, 2, 3}}));
  CHECK_FALSE(accepts({{1, 2, 3, 2}, {1, 3, 3, 3}}));
  CHECK_FALSE(accepts({{2, 2, 4, 2}, {1, 3, 3, 3}}));
  // The same faults, each paid for by a missing core, so that the total is right.
  CHECK_FALSE(accepts({{2, 2, 3, 3}, {2, 3, 2, 3}}));
  CHECK_FALSE(accepts({{1, 2, 2, 2}, {1, 3, 3, 3}}));
  CHECK_FALSE(accepts({{3, 2, 4, 2}, {1, 3, 3, 3}}));
  // Corners that would wrap round the mesh, or be cut down to a member's.
  CHECK_FALSE(accepts({{2, 2, 3, 2}, {1, 3, 3, 3}, {5, 2, 4, 2}}));
  CHECK_FALSE(accepts({{0x1'0002, 2, 0x1'0003, 2}, {1, 3, 3, 3}}));
}

TEST_CASE("covers rejects counts that disagree with the corners, and bad arguments") {
  const Members members = box_of(1, 2, 3, 2);
  const Partition good = partition_of({{2, 2, 3, 2}, {1, 3, 3, 3}});
  const auto accepts_after = [&](auto change) {
    Partition changed = good;
    change(changed);
    return covers(changed, members, {1, 2});
  };
  CHECK_FALSE(accepts_after([](Partition& p) { ++p.destination_total; }));
  CHECK_FALSE(accepts_after([](Partition& p) { ++p.rectangle[0].destination_count; }));
  CHECK_FALSE(accepts_after([](Partition& p) { p.rectangle[1].sender_inside = true; }));
  CHECK_FALSE(accepts_after([](Partition& p) { p.rectangle_count = 9; }));
  CHECK_FALSE(covers(good, members, {9, 9}));
  CHECK_FALSE(ft_tt_group_broadcast_partition_covers(nullptr, members.data(), 6, {1, 2}));
  CHECK_FALSE(ft_tt_group_broadcast_partition_covers(&good, nullptr, 6, {1, 2}));
}

TEST_CASE("covers agrees with a count of cells on random rectangles") {
  const Members members = box_of(1, 1, 2, 2);
  uint32_t accepted = 0;
  check_property(5000, [&] {
    std::vector<Corners> pieces(pick(1, 3));
    for (Corners& piece : pieces) {
      const uint32_t x = pick(1U, 2), y = pick(1U, 2);
      piece = {x, y, x + pick(0U, 3) / 3, y + pick(0U, 3) / 3};
    }
    const Partition partition = partition_of(pieces);
    for (const ft_tt_noc_coord leader : members) {
      const bool right = reaches_each_once(partition, members, leader);
      RC_ASSERT(covers(partition, members, leader) == right);
      accepted += right ? 1 : 0;
    }
  });
  CHECK(accepted > 100);
}

}  // namespace
}  // namespace fttt::test
