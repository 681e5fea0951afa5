#include "loader/convert/gather.hpp"

#include <algorithm>

#include "loader/convert/container.hpp"

namespace fttt::convert {

StoredRow locate_row(const SourceTensor& tensor, uint64_t row) {
  const std::vector<uint64_t>& whole = tensor.fused_dims.empty() ? tensor.dims : tensor.fused_dims;
  const uint64_t pitch_bytes = tensor.type->bytes_of(whole[0]);
  if (whole.size() == 1) return {tensor.pieces.data(), 0, 0, tensor.pieces[0].offset};
  if (tensor.pieces.size() > 1) {
    const uint64_t piece_rows = element_count(std::span{whole}.subspan(1, whole.size() - 2));
    const SourceTensor::Piece& piece = tensor.pieces[row / piece_rows];
    return {&piece, 0, row % piece_rows, piece.offset + row % piece_rows * pitch_bytes};
  }
  const uint64_t matrix = row / tensor.dims[1], inner = tensor.first_row + row % tensor.dims[1];
  return {tensor.pieces.data(), matrix, inner,
          tensor.pieces[0].offset + (matrix * whole[1] + inner) * pitch_bytes};
}

Result<float> Gatherer::scale_at(const Scales& scales, uint64_t index) {
  constexpr uint64_t cached_scales = 1024;
  if (cached_ != &scales || index < cache_start_ || index - cache_start_ >= cache_.size()) {
    cached_ = nullptr;
    cache_start_ = index - index % cached_scales;
    cache_.resize(std::min(cached_scales, scales.count - cache_start_));
    bytes_.resize(scales.type->bytes_of(cache_.size()));
    FT_TRY(
        checkpoint_.files[scales.file].read_at(scales.offset + scales.type->bytes_of(cache_start_), bytes_));
    scales.type->decode(bytes_.data(), cache_.size(), cache_.data());
    cached_ = &scales;
  }
  return cache_[index - cache_start_];
}

// Part of one row, as the checkpoint has its rows.
Result<void> Gatherer::read_run(const SourceTensor& tensor, uint64_t row, uint64_t column,
                                std::span<float> out) {
  const StoredRow place = locate_row(tensor, row);
  column += tensor.first_column;
  bytes_.resize(tensor.type->bytes_of(out.size()));
  FT_TRY(checkpoint_.files[place.piece->file].read_at(place.offset + tensor.type->bytes_of(column), bytes_));
  tensor.type->decode(bytes_.data(), out.size(), out.data());
  if (!place.piece->scales) return {};

  const Scales& scales = *place.piece->scales;
  const uint64_t first =
      place.matrix * scales.matrix_stride + place.row / scales.block_rows * scales.row_stride;
  while (!out.empty()) {
    const float scale = FT_TRY(scale_at(scales, first + column / scales.block_columns));
    const uint64_t length =
        std::min<uint64_t>(out.size(), scales.block_columns - column % scales.block_columns);
    for (float& value : out.first(length)) value *= scale;
    out = out.subspan(length);
    column += length;
  }
  return {};
}

// The rectangle's rows are stored columns, and may belong to several matrices.
Result<void> Gatherer::gather_transposed(const SourceTensor& tensor, const Rectangle& area,
                                         std::span<float> out) {
  for (uint64_t done = 0; done < area.rows; done += run_.size()) {
    const uint64_t matrix = (area.row + done) / tensor.dims[0], first = (area.row + done) % tensor.dims[0];
    run_.resize(std::min(area.rows - done, tensor.dims[0] - first));
    for (uint64_t column = 0; column < area.columns; ++column) {
      FT_TRY(read_run(tensor, matrix * tensor.dims[1] + area.column + column, first, run_));
      for (size_t i = 0; i < run_.size(); ++i) out[(done + i) * area.columns + column] = run_[i];
    }
  }
  return {};
}

Result<void> Gatherer::gather(const Origin& origin, const Rectangle& area, std::span<float> out) {
  const SourceTensor& tensor = *origin.tensor;
  if (origin.transposed) return gather_transposed(tensor, area, out);
  for (uint64_t row = 0; row < area.rows; ++row) {
    const uint64_t source = tensor.dims.size() == 1 ? 0 : origin.reordering.source_of(area.row + row);
    FT_TRY(read_run(tensor, source, area.column, out.subspan(row * area.columns, area.columns)));
  }
  return {};
}

}  // namespace fttt::convert
