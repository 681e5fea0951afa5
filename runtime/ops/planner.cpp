#include "runtime/ops/planner.hpp"

namespace fttt::ops {
namespace {

// Four readers a bank fit its port's row, keep it busy and outrun it in arithmetic. More only share links.
constexpr uint32_t max_decode_members = 32;

// Without multicast, every member's copy of x leaves the gateway by one link, which carries about a sixth
// of what DRAM does. Plain reads have the lower latency, and win while that takes a small part of the launch.
constexpr uint64_t weight_bytes_per_read_byte = 24;
// That link carries this much in the time that a multicast spends on its handshakes.
constexpr uint64_t least_multicast_bytes = 64 * 1024;

Result<Team> choose_team(const Site& site, const Matmul& matmul, Sharing sharing) {
  const uint32_t columns = matmul.weight.tile_columns();
  uint32_t most = std::max<uint32_t>(site.usable.size(), 1);
  if (matmul.m <= tile::face_side) most = std::min(most, max_decode_members);
  const uint32_t members = ceil_div(columns, ceil_div(columns, most));

  const TensorShape x{TensorShape::Kind::dense, tile::Format::bf16, std::min(matmul.m, tile::side),
                      matmul.weight.rows};
  const uint64_t read_bytes = x.bytes() * members * activation_passes(matmul, members);
  const bool worthwhile =
      read_bytes > least_multicast_bytes && read_bytes * weight_bytes_per_read_byte > matmul.weight.bytes();
  const bool multicast = sharing == Sharing::standard ? worthwhile : sharing == Sharing::multicast;
  return place_beside_banks(site.topology, site.usable, members, multicast);
}

}  // namespace

Result<Team> requested_team(const Site& site, const PlanOptions& options) {
  const bool multicast = options.sharing != Sharing::read;
  Group group = FT_TRY(place_group(site.usable, options.group.value_or(GroupRequest{}), multicast));
  return Team{{std::move(group)}, multicast};
}

Result<Design> design_matmul(const Site& site, const Matmul& matmul, const PlanOptions& options) {
  if (matmul.weight.kind != TensorShape::Kind::weight) {
    return fail(Errc::invalid, "{} is not a weight, so it cannot be multiplied by", describe(matmul.weight));
  }
  if (matmul.m == 0) return fail(Errc::invalid, "a matmul needs at least one row of activations");
  Team team =
      FT_TRY(options.group ? requested_team(site, options) : choose_team(site, matmul, options.sharing));
  pto::Program program = write_matmul(matmul, team.member_count());
  const pto::Verdict<pto::Checked> checked = pto::check(program, team.member_count());
  if (!checked) return Failure{checked.error().error()};
  pto::Verdict<Blueprint> blueprint =
      Blueprint::make(*checked, site.topology, std::move(team), options.fidelity);
  if (!blueprint) return Failure{blueprint.error().error()};
  Design design{std::move(program), std::move(*blueprint)};
  if (matmul.addend != Matmul::Addend::none) design.addend = checked->tensors().size() - 1;
  design.matmul = matmul;
  return design;
}

}  // namespace fttt::ops
