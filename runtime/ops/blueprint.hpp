// A checked program on a team of cores, as the command that the gateway is sent. Making one is pure.
#pragma once

#include "firmware/abi/command.hpp"
#include "runtime/ops/buffers.hpp"
#include "runtime/ops/team.hpp"

namespace fttt::ops {

// Where a member's first weight load starts; a launch turns it into the posting's opening.
struct FirstLoad {
  uint32_t tensor = 0, first_tile = 0, run_tiles = 0;  // No tiles if it loads no weights.
  uint32_t l1_address = 0;
};

class Blueprint {
 public:
  static pto::Verdict<Blueprint> make(const pto::Checked& checked, const Topology& topology, Team team,
                                      Fidelity fidelity);

  // A launch copies it, and fills in where its tensors are.
  std::span<const std::byte> command() const { return command_; }
  const std::vector<TensorUse>& tensors() const { return tensors_; }
  const Team& team() const { return team_; }
  const std::vector<NocCoord>& cores() const { return cores_; }  // Those that take part, by member index.
  const std::vector<FirstLoad>& first_loads() const { return first_loads_; }  // In the order of posting.
  uint32_t computing_cores() const { return computing_cores_; }
  uint32_t max_destinations() const;
  bool strays() const;

  // The groups, buffers and steps, for people.
  std::string explain() const;

 private:
  struct PlannedPath {
    uint32_t first_member = 0, member_count = 0;
    PathRecords records;
  };

  Blueprint() = default;
  pto::Verdict<void> plan_paths(const pto::Checked& checked, Fidelity fidelity);
  pto::Verdict<void> write_command(const Topology& topology);

  std::vector<TensorUse> tensors_;
  Team team_;
  std::vector<PlannedPath> paths_;
  std::vector<NocCoord> cores_;
  std::vector<FirstLoad> first_loads_;
  uint32_t computing_cores_ = 0;
  std::vector<std::byte> command_;
};

}  // namespace fttt::ops
