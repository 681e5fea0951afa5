// A compiled graph: the bytes that members run, and what a launch must know to bind operands to them.
#pragma once

#include "firmware/abi/command.hpp"
#include "runtime/compiler/buffers.hpp"

namespace fttt::compiler {

// Where a member's first weight load starts. A launch turns it into an early read, made before the member has
// fetched the executable.
struct FirstLoad {
  uint32_t tensor = 0;
  Index first_tile;        // It depends on scalars alone.
  uint32_t run_tiles = 0;  // Zero if the member loads no weights.
  uint32_t l1_address = 0;
  std::vector<uint32_t>
      loop_scalars{};  // The counts of the loops around it. If one is zero, it does not happen.
};

struct PostedMember {
  NocCoord core;
  FirstLoad first_load;
};

struct Executable {
  // The start of each launch's command, with blank scalars and tensors. A member puts `code` right after it.
  std::vector<std::byte> head;
  std::vector<std::byte> code;

  library::Schedule schedule;
  std::vector<PathRecords> paths;     // One for each of the schedule's.
  std::vector<Interval> scalars;      // The values that a launch may give.
  std::vector<NocCoord> cores;        // Those that take part, by member index.
  std::vector<PostedMember> members;  // The same, in the order of posting.
  uint32_t computing_cores = 0;
  // A result and an addend that may be one tensor, since each member reads only what it then writes.
  std::optional<std::pair<uint32_t, uint32_t>> in_place{};

  const library::Placement& placement() const { return schedule.placement; }
  const std::vector<library::TensorUse>& tensors() const { return schedule.tensors; }
  size_t bytes() const { return head.size() + code.size(); }
  bool multicasts() const { return placement().sharing == library::Sharing::multicast; }
  bool strays() const;                // Its multicasts pass routers outside its own groups.
  uint32_t max_destinations() const;  // Of its widest multicast.
};

// The groups, buffers and steps, for people.
std::string explain(const Executable& executable);

}  // namespace fttt::compiler
