#include "runtime/exec/weight_values.hpp"

#include "runtime/device/store/placement.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::exec {
namespace {

constexpr uint64_t weight_tiles_per_read = 1024;

// One expert's outputs from `first` up to `end`, each as a row of K values.
Result<void> read_weight_outputs(Device& device, const Tensor& weight, uint64_t expert, uint64_t first,
                                 uint64_t end, float* out) {
  const TensorShape& shape = weight.shape;
  const uint64_t tile_bytes = shape.tile_bytes();
  const uint64_t end_tile = ceil_div(end, tile::side) * shape.tile_rows();
  std::vector<std::byte> tiles;
  for (uint64_t number = first / tile::side * shape.tile_rows(); number < end_tile;) {
    const DramRun run = run_at(weight, expert * shape.bytes() + number * tile_bytes,
                               std::min(end_tile - number, weight_tiles_per_read) * tile_bytes);
    tiles.resize(run.bytes);
    FT_TRY(device.read_dram(run.bank, run.address, tiles));
    for (uint64_t at = 0; at < run.bytes; at += tile_bytes, ++number) {
      const tile::Values decoded = tile::decode(shape.format, &tiles[at]);
      const uint64_t top = number % shape.tile_rows() * tile::side;
      const uint64_t left = number / shape.tile_rows() * tile::side;
      const uint64_t height = std::min<uint64_t>(tile::side, shape.rows - top);
      for (uint64_t output = std::max(first, left); output < std::min(end, left + tile::side); ++output) {
        float* row = out + (output - first) * shape.rows + top;
        for (uint64_t input = 0; input < height; ++input)
          row[input] = decoded[input * tile::side + output - left];
      }
    }
  }
  return {};
}

}  // namespace

Result<void> check_weight_rows(const TensorShape& shape, uint64_t first, uint32_t rows, size_t count) {
  if (shape.kind != TensorShape::Kind::weight) {
    return fail(Errc::invalid, "this is {}, not a weight: read it with ft_tt_tensor_read()", describe(shape));
  }
  const uint64_t all_rows = uint64_t{shape.experts} * shape.columns;
  if (!fits_within(first, rows, all_rows)) {
    return fail(Errc::invalid, "asked for {} rows from row {} of a weight that has {}", rows, first,
                all_rows);
  }
  if (count != uint64_t{rows} * shape.rows) {
    return fail(Errc::invalid, "{} rows of {} values need a count of {}, not {}", rows, shape.rows,
                uint64_t{rows} * shape.rows, count);
  }
  return {};
}

Result<void> read_weight_rows(Device& device, const Tensor& weight, uint64_t first, uint32_t rows,
                              std::span<float> out) {
  const TensorShape& shape = weight.shape;
  FT_TRY(check_weight_rows(shape, first, rows, out.size()));
  for (uint64_t done = 0; done < rows;) {
    const uint64_t expert = (first + done) / shape.columns, output = (first + done) % shape.columns;
    const uint64_t count = std::min(rows - done, shape.columns - output);
    FT_TRY(read_weight_outputs(device, weight, expert, output, output + count, &out[done * shape.rows]));
    done += count;
  }
  return {};
}

}  // namespace fttt::exec
