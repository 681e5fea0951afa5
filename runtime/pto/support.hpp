// Which of the bundles that PTO allows libfttt runs. Every refusal here is Errc::unsupported.
#pragma once

#include "runtime/pto/matrix.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/vector_operations.hpp"

namespace fttt::pto {

Verdict<void> support_tensor(uint32_t index, const TensorDeclaration& tensor);
Verdict<void> support_transfer(const TensorDeclaration& tensor, const Shape& shape, bool stored);
Verdict<void> support_matrix(const Operation& operation, const MatrixHeader& header);
Verdict<void> support_vector(const VectorOperation& vector, DType from, DType to);

}  // namespace fttt::pto
