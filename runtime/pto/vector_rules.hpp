// PTO's rules for the vector operations.
// Source: tile-schema.asl and the other schemas beside it, destination-shape.asl, operand-schema.asl,
// reduction-and-expansion.asl, layout-rearrangement.asl, dtype-layout.asl.
#pragma once

#include "runtime/pto/domain.hpp"
#include "runtime/pto/vector_operations.hpp"

namespace fttt::pto {

// What a bundle's type and dimensions say, with the defaults filled in. It judges nothing.
struct VectorHeader {
  // TEXTRACT and TCONCAT take what they omit from their first source.
  VectorHeader(const VectorOperation& vector, const Bundle& bundle, const TileDescriptor& first_source);

  Shape shape;              // Row-major, of the sources' type.
  uint32_t row_length = 0;  // LB2.
  Shape result;
  uint32_t result_row_length = 0;
};

// What needs no tile: the bindings' places, the attributes, the dimensions, the types and the registers.
Verdict<void> check_vector_bundle(const VectorOperation& vector, const Bundle& bundle, const Domain& domain);

// Whether PTO allocates the result before it looks at the sources. That decides which fault comes first.
bool allocates_first(const VectorOperation& vector);

Verdict<void> check_vector_sources(const VectorOperation& vector, const Bundle& bundle,
                                   const VectorHeader& header, std::span<const TileDescriptor> sources,
                                   const Domain& domain);

Verdict<TileDescriptor> describe_vector_result(const VectorHeader& header, uint32_t size_code,
                                               std::span<const TileDescriptor> sources);

// Operands of the result's shape must have its physical rows too.
Verdict<void> check_physical_rows(const VectorOperation& vector, const TileDescriptor& result,
                                  std::span<const TileDescriptor> sources);

}  // namespace fttt::pto
