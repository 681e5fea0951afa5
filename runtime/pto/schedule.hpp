// What one member runs, with its guards resolved and each tile's release placed after its last use.
#pragma once

#include "runtime/pto/program.hpp"

namespace fttt::pto {

// A bundle, or a loop that can run and whose body is not empty.
struct Scheduled {
  uint32_t bundle = 0;
  bool guarded = false;
  uint32_t count = 0;
  std::optional<uint32_t> scalar{};  // As in Loop.
  std::vector<Scheduled> body{};
  std::vector<TileId> release_after{};    // Released after the bundle, or the loop's last iteration.
  std::vector<TileId> release_between{};  // Released between one iteration and the next.

  bool is_loop() const { return count != 0; }
};

std::vector<Scheduled> schedule(const Program& program, uint32_t member);

// Members 0 to member_count - 1, cut wherever a guard begins or ends.
std::vector<MemberRange> member_runs(const Program& program, uint32_t member_count);

}  // namespace fttt::pto
