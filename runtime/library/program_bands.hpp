// The steps of a program's vector operations. Each operation takes its tiles from L1 through Dst and back.
//
// For that a tile is cut into bands of up to 16 rows. A band is a row of short Tensix tiles, so its faces
// follow each other. Columns beyond the valid ones are zero, and rows beyond them may hold anything.
#pragma once

#include "runtime/library/vector_steps.hpp"

namespace fttt::library {

struct Bands {
  // A whole value, with no gaps.
  static Bands of(BufferName buffer, uint32_t rows, uint32_t columns,
                  tile::Format format = tile::Format::fp32);

  uint32_t count() const { return ceil_div(rows, tile::face_side); }
  uint32_t tiles() const { return ceil_div(columns, tile::side); }
  uint32_t face_bytes() const { return face_rows * row_bytes_of(format); }
  // Whole Tensix tiles hold two bands, so each has gaps.
  bool has_gaps() const { return tile_bytes != faces_per_tile * face_bytes(); }
  bool can_be_stored() const { return !has_gaps() && bytes.is_constant(); }
  Index at(const Index& band, const Index& tile) const {
    return bytes + band * band_bytes + tile * tile_bytes;
  }
  Bands part(uint32_t first_tile, uint32_t part_columns) const;

  BufferName buffer;
  tile::Format format;
  uint32_t rows, columns;  // The valid ones.
  uint32_t face_rows;      // As stored, which may be more.
  uint32_t tile_bytes, band_bytes;
  Index bytes = 0;  // From the start of the value.
};

// Each call that is given a `result` commits it. Results come from Bands::of().
class BandWriter : public VectorWriter {
 public:
  // `depth` loops enclose its steps.
  BandWriter(const NodeContext& context, uint32_t depth) : VectorWriter{context, {}}, loop_depth_{depth} {}

  // The sources are FP32, and so is the result.
  pto::Verdict<void> compute(const pto::Compute& compute, std::span<const Bands> sources,
                             const std::array<Index, 2>& values, const Bands& result);
  // From FP32. A BF16 result is rounded by the packer.
  void copy(const Bands& source, const Bands& result);
  // BF16 tiles as FP32, in a buffer that is kept for the operation's source of that number. If the tiles are
  // whole, `source.band_bytes` is that of two bands.
  Bands widen(const Bands& source, uint32_t ordinal);

  // From any row of a tensor. The result is FP32, and of a BF16 tensor it has one row.
  void load_bands(const Port& port, const Index& row, const Index& tile_column, const Bands& result);
  // To any row. The source is FP32, or can be stored as it is and has the tensor's format.
  void store_bands(const Port& port, const Index& row, const Index& tile_column, const Bands& source);

 private:
  // What an operation finds at each of its result's elements.
  struct Input {
    enum class Kind : uint8_t {
      tile,
      one_column,      // The row's only element.
      one_row,         // The column's only element.
      column,          // `start` + the column, as an integer.
      column_less_row  // The same, less the row.
    };
    Kind kind;
    Bands bands{};
    Index start = 0;
  };
  using Inputs = std::vector<Input>;

  template <class Body>
  void loop(uint32_t count, Body body);
  template <class Body>
  void for_chunks(uint32_t tiles, uint32_t most, Body body);

  static uint32_t rows_for_each(const Inputs& inputs);
  void unpack_tiles(const Bands& source, const Index& band, const Index& first, uint32_t tiles,
                    const Strip& strip, uint32_t first_row);
  void unpack_input(const Input& input, const Bands& filler, const Index& band, const Index& first,
                    uint32_t tiles, const Strip& strip, uint32_t first_row);
  void spread_column(const Strip& strip, uint32_t faces, uint32_t first_row);
  void count_columns(const Index& start, bool less_row, const Strip& strip, uint32_t faces,
                     uint32_t first_row);
  Bands filler_for(const Inputs& inputs, const Bands& result, uint32_t tiles);

  // These three do not commit.
  void map_groups(const Inputs& inputs, const Routine& routine, uint32_t stride, const Bands& result);
  void map(const Inputs& inputs, const Routine& function, const Bands& result, bool has_scalar = false);
  void shift(Bands source, const Index& column, const Bands& result);

  void complete(const Bands& result);
  Bands without_gaps(const Bands& source, uint32_t ordinal);
  void reduce(const Bands& source, Fold fold, const Bands& result);
  pto::Verdict<void> reduce_rows(const pto::Compute& compute, const Bands& source, const Bands& result);
  pto::Verdict<void> extract(const Bands& source, const Index& row, const Index& column, const Bands& result);
  void concatenate(const Bands& left, const Bands& right, const Bands& result);
  pto::Verdict<void> generate(const pto::Compute& compute, const std::array<Index, 2>& values,
                              const Bands& result);
  void move_bands(abi::Op op, const Port& port, const Index& row, const Index& tile_column,
                  const Bands& bands);

  uint32_t loop_depth_;
};

}  // namespace fttt::library
