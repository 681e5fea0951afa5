// Reading the values of a tensor that cannot be decoded as it lies: one with scales, or one to be transposed.
#pragma once

#include "loader/convert/plan.hpp"

namespace fttt::convert {

// Where one row of a tensor is stored. Rows are counted through all of its matrices.
struct StoredRow {
  const SourceTensor::Piece* piece;
  uint64_t matrix, row;  // In the piece, and in that matrix. They count the other half of a fused tensor.
  uint64_t offset;       // In the file, of the stored row's first value.
};

StoredRow locate_row(const SourceTensor& tensor, uint64_t row);

// One thread's buffers. Their size follows the rectangle's, and not the tensor's.
class Gatherer {
 public:
  struct Rectangle {
    uint64_t row, rows, column, columns;  // Of the artifact's tensor.
  };

  explicit Gatherer(const Checkpoint& checkpoint) : checkpoint_{checkpoint} {}

  static bool is_needed(const Origin& origin) {
    return origin.transposed || origin.tensor->pieces[0].scales.has_value();
  }

  // Writes the rectangle as fp32, row by row.
  Result<void> gather(const Origin& origin, const Rectangle& area, std::span<float> out);

 private:
  Result<void> gather_transposed(const SourceTensor& tensor, const Rectangle& area, std::span<float> out);
  Result<void> read_run(const SourceTensor& tensor, uint64_t row, uint64_t column, std::span<float> out);
  Result<float> scale_at(const Scales& scales, uint64_t index);

  const Checkpoint& checkpoint_;
  std::vector<std::byte> bytes_;
  std::vector<float> run_;

  // The scales that were read last.
  const Scales* cached_ = nullptr;
  uint64_t cache_start_ = 0;
  std::vector<float> cache_;
};

}  // namespace fttt::convert
