// Writes the steps of the vector unit: a strip of rows goes from a tensor to a buffer and on to a half of
// Dst, routines work on it there, and it goes back the same way.
#pragma once

#include "runtime/library/routines.hpp"
#include "runtime/library/writer.hpp"

namespace fttt::library {

inline constexpr uint32_t half_rows = hw::tensix::dst_rows / 2;
// Where a second operand lies in a half of Dst, and so the most rows that each of the two can have.
inline constexpr uint32_t second_operand = half_rows / 2;
inline constexpr uint32_t faces_per_tile = 2;  // Across.
inline constexpr uint32_t fp32_row_bytes = tile::face_side * sizeof(float);
inline constexpr uint32_t minus_infinity = 0xFF80'0000;

constexpr uint32_t row_bytes_of(tile::Format format) {
  return tile::bytes(format) / tile::elements * tile::face_side;
}

// Up to 16 rows of a matrix. Its faces follow each other, in a buffer and in Dst.
struct Strip {
  // Rows that a register's lanes hold apart: Dst has whole groups of four for each face.
  static Strip of(uint32_t matrix_rows, uint32_t most) {
    const uint32_t rows = std::min(matrix_rows, most);
    return {rows, round_up(rows, sfpu::group_rows)};
  }

  // Four or eight rows of whole tiles, whose other rows lie between the faces.
  static Strip in_tiles(uint32_t rows) { return {rows, rows, true}; }

  uint32_t groups() const { return dst_rows / sfpu::group_rows; }
  uint32_t bytes(uint32_t faces, tile::Format format = tile::Format::fp32) const {
    return faces * rows * row_bytes_of(format);
  }

  uint32_t rows;      // Of each face in a buffer,
  uint32_t dst_rows;  // and in Dst.
  bool is_in_tiles = false;
};

// The mover waits for each load and each store, so with many rows it moves this much of x at a time.
inline constexpr uint32_t vector_batch_bytes = 32 * 1024;

// A node's rows that are worked on together, where each needs two registers of its own.
inline constexpr uint32_t reducing_strip_rows = 8;

// The rows that a member takes at a time, in the nodes that work on a head beside a second operand.
inline Strip head_strip(uint32_t rows, uint32_t head_tiles) {
  const bool fits = head_tiles * faces_per_tile * tile::face_side <= second_operand;
  return Strip::of(rows, rows > tile::side && fits ? tile::face_side : reducing_strip_rows);
}

class VectorWriter : public StepWriter {
 public:
  using StepWriter::StepWriter;

  // A node of many rows moves enough to be limited by DRAM, so its loads go by NoC 0.
  StepList finish(uint32_t most_rows_on_noc1 = tile::side);

  // Rows and faces count from the corner of the port's region.
  NamedStep& load_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                       const Strip& strip, BufferName target);
  // The same, for any number of faces.
  void load_long_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                      const Strip& strip, BufferName target);
  NamedStep& store_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                        const Strip& strip, BufferName source);
  // Loads whole tiles of a view of one row, ahead if it can. It gives the buffer.
  BufferName load_one_row(const graph::View& view, const Index& face, uint32_t faces, BufferName otherwise);

  // The first unpack() takes a half of Dst. Routines may come between unpacks, but not between packs.
  void unpack(BufferName source, const Index& faces, const Strip& strip, uint32_t first_row = 0,
              const Index& bytes = 0);
  // The source has one row, which fills the strip's first `groups`, or all of them.
  void unpack_repeated(BufferName source, uint32_t faces, const Strip& strip, uint32_t first_row,
                       uint32_t groups = UINT32_MAX);
  void run(const VectorLoop& loop, const Index& first_row, const Index& count);
  void run(const Routine& routine, const Index& first_row = 0, const Index& count = 1, uint32_t stride = 0);
  abi::Words words_of(const VectorLoop& loop) const;
  // Comes before a loop that unpacks more into the open half, and that may not run at all.
  void begin_loop_of_unpacks() {
    hand_over();
    has_computed_ = true;
  }
  void set_lanes(uint32_t target, const Index& bits);
  // Frees the half. The caller commits the value.
  NamedStep& pack(BufferName target, const Index& faces, const Strip& strip, tile::Format format,
                  const Index& bytes = 0, uint32_t first_row = 0);
  // The same, but another pack must follow, which frees the half.
  void pack_part(BufferName target, const Index& faces, const Strip& strip, tile::Format format,
                 const Index& bytes, uint32_t first_row) {
    pack(target, faces, strip, format, bytes, first_row).step.faces.flags &= ~abi::FacesStep::closes;
  }
  // The same as pack(), as the whole of the target's next value.
  void pack_value(BufferName target, uint32_t faces, const Strip& strip, tile::Format format);
  void discard();
  // Frees a buffer's value. The buffer then has room for only one.
  void release(BufferName source) { add(abi::Op::release).source = source; }

  // Overwrites all but the first `valid` columns of some faces. It spoils x, t1 and t2.
  void fill_tail(const Index& first_row, uint32_t faces, const Strip& strip, const Index& valid,
                 uint32_t bits);

  // Sets the `found` variables from a number, or from the scalar that has that number.
  void look_up(const Index& number, bool is_scalar);

 private:
  NamedStep& move_rows(abi::Op op, const Port& port, const Index& row, const Index& face, uint32_t faces,
                       const Strip& strip);
  void hand_over();

  bool is_open_ = false, has_computed_ = false;
  std::optional<size_t> last_unpack_;  // While the math hart has not been told of it.
};

}  // namespace fttt::library
