// PTO's 109 tile operations and the rules of a bundle's header.
// Source: tile-operations.json, descriptor-legality.asl, numeric-profile-applicability.json.
#pragma once

#include <span>

#include "runtime/pto/bundle.hpp"
#include "runtime/pto/rejection.hpp"

namespace fttt::pto {

// A target's list of operations that it refuses although they decode.
enum class RuleSet : uint8_t { none, a2a3 };

namespace code {
inline constexpr uint32_t tload = 0, tstore = 1, tmov = 2;
// A matrix operation's code is TMATMUL's, 0, plus any of these.
inline constexpr uint32_t bias = 1, acc = 2, mx = 4, gemv = 16;
}  // namespace code

struct Operation {
  OperationClass operation_class;
  uint32_t code;
  std::string_view name;
  uint32_t destinations, sources, scalars;

  bool is_matrix() const { return operation_class == OperationClass::tile_matrix; }
  bool is_matrix_with(uint32_t form) const { return is_matrix() && (code & form) != 0; }
  bool is_memory(uint32_t which) const {
    return operation_class == OperationClass::tile_memory && code == which;
  }
};

std::span<const Operation> all_operations();

// The operation that a header selects, or null.
const Operation* decode(const Descriptor& descriptor);

// How control leaves a bundle. The values are those of the branch type field.
enum class Transfer : uint8_t { fallthrough = 1, indirect = 5, indirect_call = 6, function_return = 7 };

// Empty for an illegal branch type.
std::optional<Transfer> transfer_of(uint32_t branch_type);

// The fault is IllegalInstruction.
Verdict<void> check_descriptor(const Descriptor& descriptor, RuleSet rules);

// The bundle's element type, if anything supplies one. `sources` are the types of its Local sources and then
// of its Shared ones, each in stream order, and empty where a source has no usable descriptor.
std::optional<DType> effective_dtype(const Descriptor& descriptor, std::optional<uint32_t> attribute_dtype,
                                     std::span<const std::optional<DType>> sources);

}  // namespace fttt::pto
