#include "runtime/library/vector_steps.hpp"

#include <algorithm>
#include <utility>

namespace fttt::library {
namespace {

constexpr uint32_t most_requests = 128;  // Of a load on NoC 0, whose count of them has eight bits.

}  // namespace

StepList VectorWriter::finish(uint32_t most_rows_on_noc1) {
  // The rows of a pick are those of its y, and not of its table. An append has no y.
  const auto written = std::ranges::find(accesses(), true, &graph::Access::writes);
  const bool has_y =
      written != accesses().end() && matrix_of(*written->view).kind == TensorShape::Kind::dense;
  const bool has_many_rows =
      !accesses().empty() && (has_y ? *written : accesses().front()).view->region.rows > most_rows_on_noc1;
  for (NamedStep& named : steps()) {
    abi::Step& step = named.step;
    const bool loads_tiles = step.op == abi::Op::load || step.op == abi::Op::load_pages;
    if (!has_many_rows || (!loads_tiles && step.op != abi::Op::load_rows)) continue;
    const uint32_t requests =
        loads_tiles ? step.transfer.runs * step.transfer.run_tiles : step.rows.runs * step.rows.faces;
    step.reads_on_noc0 = requests <= most_requests ? 1 : 0;
  }
  return StepWriter::finish();
}

NamedStep& VectorWriter::move_rows(abi::Op op, const Port& port, const Index& row, const Index& face,
                                   uint32_t faces, const Strip& strip) {
  NamedStep& named = add(op);
  abi::RowsStep& step = named.step.rows;
  step.row = offset(port.region.row + row);
  step.face = offset(port.region.column / tile::face_side + face);
  step.tensor_rows = port.matrix.rows;
  step.tensor_tile_columns = port.matrix.tile_columns();
  step.tensor = port.tensor;
  step.faces = faces;
  step.rows = step.buffer_rows = strip.rows;
  step.row_bytes = row_bytes_of(port.matrix.format);
  step.runs = 1;
  return named;
}

NamedStep& VectorWriter::load_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                                   const Strip& strip, BufferName target) {
  NamedStep& named = move_rows(abi::Op::load_rows, port, row, face, faces, strip);
  commit(named, target, strip.bytes(faces));
  return named;
}

void VectorWriter::load_long_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                                  const Strip& strip, BufferName target) {
  for (uint32_t first = 0; first < faces; first += most_requests) {
    NamedStep& named =
        move_rows(abi::Op::load_rows, port, row, face + first, std::min(most_requests, faces - first), strip);
    named.target = target;
    named.step.rows.buffer_bytes = strip.bytes(first);
  }
  commit(steps().back(), target, strip.bytes(faces));
}

NamedStep& VectorWriter::store_rows(const Port& port, const Index& row, const Index& face, uint32_t faces,
                                    const Strip& strip, BufferName source) {
  NamedStep& named = move_rows(abi::Op::store_rows, port, row, face, faces, strip);
  named.source = source;
  return named;
}

BufferName VectorWriter::load_one_row(const graph::View& view, const Index& face, uint32_t faces,
                                      BufferName otherwise) {
  if (!can_read_ahead(view) || matrix_of(view).stored_rows() != 1) {
    load_rows(port(view), 0, face, faces, {1, 1}, otherwise);
    return otherwise;
  }
  load(abi::Op::load_ahead, port(view), 0, face / faces_per_tile, faces / faces_per_tile, stream_buffer);
  return stream_buffer;
}

void VectorWriter::unpack(BufferName source, const Index& faces, const Strip& strip, uint32_t first_row,
                          const Index& bytes) {
  last_unpack_ = steps().size();
  NamedStep& named = add(abi::Op::unpack_faces);
  named.source = source;
  abi::FacesStep& step = named.step.faces;
  step.bytes = offset(bytes);
  step.faces = offset(faces);
  step.first_row = first_row;
  step.buffer_rows = strip.rows;
  step.dst_rows = strip.dst_rows;
  if (strip.is_in_tiles) step.flags |= abi::FacesStep::in_tiles;
  if (!std::exchange(is_open_, true)) step.flags |= abi::FacesStep::opens;
  if (std::exchange(has_computed_, false)) step.flags |= abi::FacesStep::after_math;
}

void VectorWriter::unpack_repeated(BufferName source, uint32_t faces, const Strip& strip, uint32_t first_row,
                                   uint32_t groups) {
  unpack(source, faces, {1, strip.dst_rows}, first_row);
  // Rows beyond a strip of one may hold anything, and it is quicker to leave them so.
  if (strip.rows != 1) steps().back().step.faces.copies = std::min(groups, strip.groups()) * sfpu::group_rows;
}

void VectorWriter::hand_over() {
  if (last_unpack_) steps()[*last_unpack_].step.faces.flags |= abi::FacesStep::hands_over;
  last_unpack_.reset();
}

void VectorWriter::run(const Routine& routine, const Index& first_row, const Index& count, uint32_t stride) {
  run({.body = routine, .stride = stride}, first_row, count);
}

void VectorWriter::run(const VectorLoop& loop, const Index& first_row, const Index& count) {
  hand_over();
  has_computed_ = is_open_;
  abi::VectorStep& step = add(abi::Op::vector).step.vector;
  step.first_row = offset(first_row);
  step.count = offset(count);
  step.words = words_of(loop);
  step.stride = loop.stride;
}

abi::Words VectorWriter::words_of(const VectorLoop& loop) const {
  std::vector<uint32_t> words;
  for (const Routine* part : {&loop.before, &loop.body, &loop.after})
    words.insert(words.end(), part->words().begin(), part->words().end());
  const auto size = [](const Routine& part) { return static_cast<uint16_t>(part.words().size()); };
  return {static_cast<uint16_t>(context().words.first_of(words)), size(loop.before), size(loop.body),
          size(loop.after)};
}

void VectorWriter::set_lanes(uint32_t target, const Index& bits) {
  abi::LanesStep& step = add(abi::Op::set_lanes).step.lanes;
  step.value = offset(bits);
  step.target = target;
}

NamedStep& VectorWriter::pack(BufferName target, const Index& faces, const Strip& strip, tile::Format format,
                              const Index& bytes, uint32_t first_row) {
  discard();
  NamedStep& named = steps().back();
  named.target = target;
  abi::FacesStep& step = named.step.faces;
  step.bytes = offset(bytes);
  step.faces = offset(faces);
  step.first_row = first_row;
  step.buffer_rows = strip.rows;
  step.dst_rows = strip.dst_rows;
  if (strip.is_in_tiles) step.flags |= abi::FacesStep::in_tiles;
  step.format = hardware_code(format);
  return named;
}

void VectorWriter::pack_value(BufferName target, uint32_t faces, const Strip& strip, tile::Format format) {
  commit(pack(target, faces, strip, format), target, strip.bytes(faces, format));
}

void VectorWriter::discard() {
  hand_over();
  is_open_ = has_computed_ = false;
  add(abi::Op::pack_faces).step.faces.flags = abi::FacesStep::closes;
}

void VectorWriter::fill_tail(const Index& first_row, uint32_t faces, const Strip& strip, const Index& valid,
                             uint32_t bits) {
  constexpr uint32_t column = reg::t1, limit = reg::t2;
  run(Routine{}.set_bits(reg::x, bits).even_columns(column));
  set_lanes(limit, valid);
  Routine face;
  for (const uint32_t odd : {0U, odd_columns}) {
    face.if_at_most(limit, column);
    for (uint32_t group = 0; group < strip.groups(); group++)
      face.store(reg::x, group * sfpu::group_rows + odd);
    face.all_lanes().add_integer(column, column, odd == 0 ? 1 : tile::face_side - 1);
  }
  run(face, first_row, faces, strip.dst_rows);
}

void VectorWriter::look_up(const Index& number, bool is_scalar) {
  abi::LanesStep& step = add(abi::Op::look_up).step.lanes;
  step.value = offset(number);
  step.is_scalar = is_scalar ? 1 : 0;
}

}  // namespace fttt::library
