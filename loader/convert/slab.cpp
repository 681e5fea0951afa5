#include "loader/convert/slab.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// At most 1 MiB read and 1 MiB written, which stays in a core's cache between the two.
constexpr uint64_t slab_values = 1 << 18;
constexpr uint64_t slab_columns = slab_values / tile::side;
static_assert(slab_columns % largest_block_elements == 0 && max_reordered_vector <= slab_values);

// Values are widened this many columns at a time. The extra stride keeps the rows in different cache sets.
constexpr uint64_t window_columns = largest_block_elements;
constexpr uint64_t window_stride = window_columns + 16;

uint64_t all_rows(const fttw::Entry& entry) { return fttw::outputs_of(entry) * fttw::experts_of(entry); }

// The first `size` items of a buffer that only ever grows, so that it is not cleared again and again.
template <class T>
std::span<T> room(std::vector<T>& buffer, size_t size) {
  if (buffer.size() < size) buffer.resize(size);
  return {buffer.data(), size};
}

void widen(const ElementType& type, const std::byte* row, uint64_t column, uint64_t columns, float* out) {
  type.decode(row + type.bytes_of(column), columns / type.block_elements, out);
}

// `row` and `column` are the artifact's. The position is the checkpoint's, as NumPy would index it.
Failure not_finite(const Origin& origin, uint64_t row, uint64_t column, float value) {
  const SourceTensor& tensor = *origin.tensor;
  if (origin.transposed) {
    const uint64_t matrix = row / tensor.dims[0];
    row = matrix * tensor.dims[1] + std::exchange(column, row % tensor.dims[0]);
  }
  std::string position = std::to_string(tensor.first_column + column);
  for (size_t axis = 1; axis < tensor.dims.size(); row /= tensor.dims[axis++]) {
    position.insert(0, fmt::format("{}, ", row % tensor.dims[axis] + (axis == 1 ? tensor.first_row : 0)));
  }
  const bool one_name = tensor.name == tensor.stored_name || tensor.pieces.size() > 1;
  const std::string name =
      one_name ? quote(tensor.name) : fmt::format("{} ({})", quote(tensor.stored_name), tensor.name);
  if (std::isfinite(value)) {
    return fail(
        Errc::invalid,
        "tensor {} holds {} at [{}], which rounds to infinity in bf16; use --format to keep it in fp32", name,
        value, position);
  }
  return fail(Errc::invalid,
              "tensor {} holds {} at [{}]; the checkpoint is damaged, or overflowed when it was made", name,
              std::isnan(value) ? "NaN" : "infinity", position);
}

}  // namespace

std::optional<Slab> next_slab(const Plan& plan, const Slab& previous) {
  Slab slab{.entry = previous.entry, .row = previous.row, .column = previous.column + previous.columns};
  if (slab.column == fttw::inputs_of(plan.entries[slab.entry])) {
    slab.column = 0;
    slab.row += previous.rows;
  }
  if (slab.row == all_rows(plan.entries[slab.entry])) slab = {.entry = slab.entry + 1};
  if (slab.entry == plan.entries.size()) return std::nullopt;

  const fttw::Entry& entry = plan.entries[slab.entry];
  const uint64_t width = fttw::inputs_of(entry);
  slab.columns = std::min(width - slab.column, fttw::is_vector(entry) ? slab_values : slab_columns);
  // Several strips make one run of tiles only if each is whole.
  const uint64_t strips = std::max<uint64_t>(1, slab_columns / round_up(width, tile::side));
  slab.rows = std::min(all_rows(entry) - slab.row, strips * tile::side);
  return slab;
}

// Makes one read for each run of rows that is contiguous in the checkpoint.
Result<void> SlabPacker::read(const Slab& slab) {
  const Origin& origin = plan_.origins[slab.entry];
  if (Gatherer::is_needed(origin)) {
    const std::span<float> values = room(gathered_, slab.rows * slab.columns);
    rows_ = std::as_bytes(values).data();
    type_ = find_element_type("F32");
    return gatherer_.gather(origin, {slab.row, slab.rows, slab.column, slab.columns}, values);
  }

  const SourceTensor& tensor = *origin.tensor;
  const bool is_vector = fttw::is_vector(plan_.entries[slab.entry]);
  const uint64_t skipped_bytes =
      tensor.type->bytes_of(tensor.first_column + origin.first_column + slab.column);
  const uint64_t row_bytes = tensor.type->bytes_of(slab.columns);
  const auto locate = [&](uint64_t slab_row) {
    const StoredRow row =
        locate_row(tensor, is_vector ? 0 : origin.reordering.source_of(slab.row + slab_row));
    return SourceTensor::Piece{row.piece->file, row.offset + skipped_bytes};
  };

  const std::span<std::byte> stored = room(stored_, slab.rows * row_bytes);
  rows_ = stored.data();
  type_ = tensor.type;
  for (uint64_t row = 0, run = 0; row < slab.rows; row += run) {
    const SourceTensor::Piece start = locate(row);
    for (run = 1; row + run < slab.rows; ++run) {
      const SourceTensor::Piece next = locate(row + run);
      if (next.file != start.file || next.offset != start.offset + run * row_bytes) break;
    }
    FT_TRY(checkpoint_.files[start.file].read_at(start.offset,
                                                 stored.subspan(row * row_bytes, run * row_bytes)));
  }
  return {};
}

Result<void> SlabPacker::check_finite(const Slab& slab) {
  const Origin& origin = plan_.origins[slab.entry];
  const fttw::Entry& entry = plan_.entries[slab.entry];
  const ElementType& type = *type_;
  const bool rounds = fttw::format_of(entry) == tile::Format::bf16;
  const std::span<float> values = room(values_, slab.columns);
  for (uint64_t row = 0; row < slab.rows; ++row) {
    widen(type, &rows_[row * type.bytes_of(slab.columns)], 0, slab.columns, values.data());
    for (uint64_t column = 0; column < slab.columns; ++column) {
      const float value = values[column];
      if (std::isfinite(rounds ? tile::from_bf16(tile::to_bf16(value)) : value)) continue;
      return not_finite(origin, origin.reordering.source_of(slab.row + row),
                        origin.first_column + slab.column + column, value);
    }
  }
  return {};
}

Result<SlabPacker::Packed> SlabPacker::pack_vector(const Slab& slab) {
  FT_TRY(check_finite(slab));
  const Origin& origin = plan_.origins[slab.entry];
  const std::span<float> values = room(values_, slab.columns);
  widen(*type_, rows_, 0, slab.columns, values.data());
  const std::span<std::byte> out = room(packed_, values.size_bytes());
  for (uint64_t i = 0; i < slab.columns; ++i) {
    std::memcpy(&out[i * sizeof(float)], &values[origin.reordering.source_of(i)], sizeof(float));
  }
  return Packed{plan_.entries[slab.entry].data_offset + slab.column * sizeof(float), out, {}};
}

Result<SlabPacker::Packed> SlabPacker::pack_tiles(const Slab& slab) {
  const fttw::Entry& entry = plan_.entries[slab.entry];
  const ElementType& type = *type_;
  const tile::Format format = fttw::format_of(entry);
  const uint64_t row_bytes = type.bytes_of(slab.columns);
  const std::span<float> window = room(values_, tile::side * window_stride);
  const std::span<std::byte> out = room(packed_, tile::packed_bytes(format, slab.rows, slab.columns));

  tile::Loss loss;
  std::byte* next_tile = out.data();
  for (uint64_t top = 0; top < slab.rows; top += tile::side) {
    const uint64_t rows = std::min<uint64_t>(tile::side, slab.rows - top);
    for (uint64_t left = 0; left < slab.columns; left += window_columns) {
      const uint64_t columns = std::min(window_columns, slab.columns - left);
      for (uint64_t row = 0; row < rows; ++row) {
        widen(type, &rows_[(top + row) * row_bytes], left, columns, &window[row * window_stride]);
      }
      loss += tile::pack(format, fttw::layout_of(entry), {window.data(), rows, columns, window_stride},
                         next_tile);
      next_tile += tile::packed_bytes(format, rows, columns);
    }
  }
  if (loss.non_finite) FT_TRY(check_finite(slab));

  const uint64_t before = tile::packed_bytes(format, slab.row, fttw::inputs_of(entry)) +
                          tile::packed_bytes(format, tile::side, slab.column);
  return Packed{entry.data_offset + before, out, loss};
}

Result<SlabPacker::Packed> SlabPacker::pack(const Slab& slab) {
  FT_TRY(read(slab));
  return fttw::is_vector(plan_.entries[slab.entry]) ? pack_vector(slab) : pack_tiles(slab);
}

}  // namespace fttt::convert
