// The matrix unit takes NaN and infinity for large numbers. So the host notes where an operand holds them,
// works out which results they reach, and corrects those as it delivers them.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/tensor/tensor.hpp"

namespace fttt {

// Where a dense matrix is not finite. Null means nowhere, which costs no allocation.
using NonFiniteMap = std::shared_ptr<const NonFinite>;

// Looks at row-major fp32 or bf16 `values` as they will be once rounded to the format of `shape`.
NonFiniteMap find_non_finite(const TensorShape& shape, const void* values, tile::Format values_format);

// The map of y = relu(x W + addend), where an addend of one row is added to every row. A row of x that is
// not finite makes its row of y NaN. Elsewhere the addend's NaNs and infinities pass through.
NonFiniteMap non_finite_of_matmul(const TensorShape& y, const NonFiniteMap& x, const NonFiniteMap& addend,
                                  bool relu);

// What is left of `map` after the chosen tiles have been overwritten.
NonFiniteMap without_tiles(const NonFinite& map, const TileSelection& tiles);

// Corrects `count` elements from number `first` on. `values` is the whole row-major matrix.
void mark_non_finite(const NonFinite& map, uint64_t first, uint32_t count, void* values,
                     tile::Format values_format);

// Such as "NaN or infinity in 2 of its 8 rows, first at row 1, column 5".
std::string describe(const NonFinite& map);

}  // namespace fttt
