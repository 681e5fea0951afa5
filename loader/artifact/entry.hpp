// The records of an FTTW file, and what follows from a directory entry. docs/formats.md has the format.
#pragma once

#include <fttt/fttw.h>

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include "runtime/base/result.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::fttw {

using Header = ft_tt_artifact_header;
using Entry = ft_tt_artifact_entry;
static_assert(sizeof(Header) == 40 && sizeof(Entry) == 200);

inline constexpr std::string_view magic = "FTTW";
inline constexpr uint32_t newest_version = 3;
inline constexpr uint64_t alignment_bytes = 64;
inline constexpr uint32_t max_rank = 4;
inline constexpr uint32_t flag_split_half = 1;
inline constexpr uint32_t flag_pairs_reversed = 2;

// A file may hold a number that is not listed.
enum class Role : uint32_t {
  unknown,
  embedding,
  lm_head,
  attention,
  ffn_up,
  ffn_down,
  norm,
  bias,
  ssm_in,
  ssm_out,
  ssm_gate,
  ssm_conv,
  ssm_decay,
  projection,
  router,
  expert_up,
  expert_down,
};
inline constexpr uint32_t role_count = 17;

// The role that a tensor's GGUF name implies.
Role role_for_name(std::string_view name);

// The layout that a conversion gives a matrix of a known role: n_major for the operands of a matmul.
tile::Layout layout_for_role(Role role);

// Names as the commands print and read them: "ffn_up", "bfp8_b".
std::string_view to_string(Role role);
std::string_view to_string(tile::Format format);

// As in "576 x 192".
std::string dims_to_string(std::span<const uint64_t> dims);

// These take an entry that parse() or make_entry() has checked.
inline std::string_view name_of(const Entry& entry) { return entry.name; }
inline tile::Format format_of(const Entry& entry) { return tile::Format{entry.format}; }
inline tile::Layout layout_of(const Entry& entry) { return tile::Layout{entry.layout}; }
inline Role role_of(const Entry& entry) { return Role{entry.role}; }
inline std::span<const uint64_t> dims_of(const Entry& entry) { return {entry.dims, entry.n_dims}; }
inline bool is_vector(const Entry& entry) { return entry.n_dims == 1; }
inline bool is_stack(const Entry& entry) {
  return entry.n_dims == 3 && (role_of(entry) == Role::expert_up || role_of(entry) == Role::expert_down);
}
inline uint64_t experts_of(const Entry& entry) { return is_stack(entry) ? entry.dims[2] : 1; }
// K, the number of inputs. For a vector it is the length.
inline uint64_t inputs_of(const Entry& entry) { return entry.dims[0]; }
// N, the number of outputs of one expert. For a vector it is 1.
inline uint64_t outputs_of(const Entry& entry) {
  return entry.dims[1] * entry.dims[2] * entry.dims[3] / experts_of(entry);
}

// Sets the grid and byte_count that the entry's dims, role, format and layout imply. Empty if they overflow.
std::optional<Entry> with_implied_sizes(Entry entry);

// An entry that lacks only its data_offset. `dims` has the fastest axis first: {K, N} or {K, N, experts}.
Result<Entry> make_entry(std::string_view name, std::span<const uint64_t> dims, Role role,
                         tile::Format format, tile::Layout layout);

}  // namespace fttt::fttw
