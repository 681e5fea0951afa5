#include "runtime/library/program_bands.hpp"

#include "runtime/library/program_routines.hpp"

namespace fttt::library {
namespace {

// Buffers for what an operation makes on its way. The first two kinds have one for each source.
enum class Spare : uint32_t { widened = 0, copied = 3, first = 6, second, blank, staged };

BufferName spare(Spare which, Writer writer, uint32_t ordinal = 0) {
  return {BufferName::Owner::program, pto::max_tiles + static_cast<uint32_t>(which) + ordinal, writer};
}

// Where a source of one column waits in a half of Dst.
constexpr uint32_t one_column_row = half_rows - tile::face_side;

Strip strip_of(const Bands& bands) { return Strip::of(bands.rows, tile::face_side); }

// What is left of an index that steps by multiples of a face's side. Empty if it steps otherwise.
std::optional<uint32_t> place_in_face(const Index& index) {
  if (!(index - index.constant()).is_multiple_of(tile::face_side)) return std::nullopt;
  return static_cast<uint64_t>(index.constant()) % tile::face_side;
}

// For a group of rows: the columns of a face from `distance` on, and then the first ones of the next face,
// which is the second operand.
Routine shift_routine(uint32_t distance) {
  using namespace reg;
  Routine routine;
  routine.even_columns(t1);
  for (const uint32_t parity : {0U, 1U}) {
    routine.load_bits(kept(parity), parity * odd_columns).load_bits(x, second_operand + parity * odd_columns);
    routine.set_bits(t2, distance - parity).if_greater(t2, t1).copy(kept(parity), x).all_lanes();
  }
  for (const uint32_t parity : {0U, 1U}) {
    const uint32_t from = kept((parity + distance) % 2);
    for (uint32_t lane = (parity + distance) / 2; lane % sfpu::row_lanes != 0; lane++)
      routine.word(sfpu::rotate(from, from));
    routine.store_bits(from, parity * odd_columns);
  }
  return routine;
}

}  // namespace

Bands Bands::of(BufferName buffer, uint32_t rows, uint32_t columns, tile::Format format) {
  const uint32_t face_rows = std::min(rows, tile::face_side);
  const uint32_t tile_bytes = faces_per_tile * face_rows * row_bytes_of(format);
  return {buffer, format, rows, columns, face_rows, tile_bytes, tile_bytes * ceil_div(columns, tile::side)};
}

Bands Bands::part(uint32_t first_tile, uint32_t part_columns) const {
  Bands part = *this;
  part.bytes = at(0, first_tile);
  part.columns = part_columns;
  return part;
}

// It is unrolled if the program's own loops leave no variable.
template <class Body>
void BandWriter::loop(uint32_t count, Body body) {
  if (count <= 1 || loop_depth_ == abi::max_loop_depth) {
    for (uint32_t index = 0; index < count; index++) body(Index{index});
    return;
  }
  const size_t start = steps().size();
  abi::LoopStep step{abi::variable::node_loop(loop_depth_++), 0, count, 0, 0};
  add(abi::Op::repeat);
  body(Index::variable(step.variable));
  step.length = steps().size() - start;
  add(abi::Op::end_repeat).step.loop = step;
  steps()[start].step.loop = step;
  loop_depth_--;
}

// Calls body(first, count, is_last).
template <class Body>
void BandWriter::for_chunks(uint32_t tiles, uint32_t most, Body body) {
  const uint32_t before_last = (tiles - 1) / most;
  loop(before_last, [&](const Index& chunk) { body(chunk * most, most, false); });
  body(Index{int64_t{before_last} * most}, tiles - before_last * most, true);
}

uint32_t BandWriter::rows_for_each(const Inputs& inputs) {
  const bool has_one_column = std::ranges::count(inputs, Input::Kind::one_column, &Input::kind) != 0;
  const uint32_t rows = (has_one_column ? one_column_row : half_rows) / std::max<size_t>(inputs.size(), 1);
  return rows - rows % sfpu::group_rows;
}

void BandWriter::unpack_tiles(const Bands& source, const Index& band, const Index& first, uint32_t tiles,
                              const Strip& strip, uint32_t first_row) {
  const uint32_t run = source.has_gaps() ? 1 : tiles;
  for (uint32_t done = 0; done < tiles; done += run) {
    unpack(source.buffer, int64_t{run} * faces_per_tile, {source.face_rows, strip.dst_rows},
           first_row + done * faces_per_tile * strip.dst_rows, source.at(band, first + done));
  }
}

// The vector unit may write only to rows that the unpacker has filled, so an input that it makes gets the
// filler first.
void BandWriter::unpack_input(const Input& input, const Bands& filler, const Index& band, const Index& first,
                              uint32_t tiles, const Strip& strip, uint32_t first_row) {
  if (input.kind == Input::Kind::one_row) {
    unpack_tiles(input.bands, 0, first, tiles, strip, first_row);
    if (strip.rows != 1) steps().back().step.faces.copies = strip.dst_rows;
  } else if (input.kind == Input::Kind::tile) {
    unpack_tiles(input.bands, band, first, tiles, strip, first_row);
  } else {
    unpack_tiles(filler, 0, 0, tiles, strip, first_row);
  }
  if (input.kind == Input::Kind::one_column)
    unpack(input.bands.buffer, 1, {input.bands.face_rows, strip.dst_rows}, one_column_row,
           input.bands.at(band, 0));
}

// With the other lanes cleared, adding up the bits gives every lane those of the first.
void BandWriter::spread_column(const Strip& strip, uint32_t faces, uint32_t first_row) {
  using namespace reg;
  Routine gather, face;
  gather.even_columns(t2);
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t row = group * sfpu::group_rows, target = kept(group);
    gather.load_bits(target, row).if_greater(t2, zero).set_bits(target, 0).all_lanes();
    for (uint32_t distance = 1; distance < sfpu::row_lanes; distance *= 2) {
      for (uint32_t moved = 0; moved < distance; moved++)
        gather.word(sfpu::rotate(t1, moved == 0 ? target : t1));
      gather.add_integers(target, t1);
    }
    face.store_bits(target, row).store_bits(target, row + odd_columns);
  }
  run(gather, one_column_row);
  run(face, first_row, faces, strip.dst_rows);
}

void BandWriter::count_columns(const Index& start, bool less_row, const Strip& strip, uint32_t faces,
                               uint32_t first_row) {
  using namespace reg;
  Routine begin, face;
  if (less_row) {
    begin.word(sfpu::shift_left(x, sfpu::twice_lane, -4));
    const Routine negate = negated_integer_routine();
    for (const uint32_t word : negate.words()) begin.word(word);
    begin.add_integers(t1, x);
  }
  set_lanes(t1, start);
  run(begin.even_columns(x).add_integers(x, t1));
  for (uint32_t row = 0; row < strip.dst_rows; row += sfpu::group_rows) {
    face.add_integer(t1, x, less_row ? -static_cast<int32_t>(row) : 0).store_bits(t1, row);
    face.add_integer(t1, t1, 1).store_bits(t1, row + odd_columns);
  }
  run(face.add_integer(x, x, tile::face_side), first_row, faces, strip.dst_rows);
}

// Any `tiles` tiles will do. If the operation reads none, the mover commits a value without writing it.
Bands BandWriter::filler_for(const Inputs& inputs, const Bands& result, uint32_t tiles) {
  if (inputs[0].kind == Input::Kind::tile || inputs[0].kind == Input::Kind::one_row) return inputs[0].bands;
  const Bands blank =
      Bands::of(spare(Spare::blank, Writer::mover), strip_of(result).dst_rows, tiles * tile::side);
  NamedStep& named = add(abi::Op::convert);
  named.source = blank.buffer;
  commit(named, blank.buffer, blank.band_bytes);
  return blank;
}

// Runs `routine` at every `stride` addresses. Input i lies i times rows_for_each() further on, and the result
// replaces the first.
void BandWriter::map_groups(const Inputs& inputs, const Routine& routine, uint32_t stride,
                            const Bands& result) {
  const Strip strip = strip_of(result);
  const uint32_t input_rows = rows_for_each(inputs), tile_rows = faces_per_tile * strip.dst_rows;
  const uint32_t most = std::min(input_rows / tile_rows, result.tiles());
  const Bands filler = filler_for(inputs, result, most);
  loop(result.count(), [&](const Index& band) {
    for_chunks(result.tiles(), most, [&](const Index& first, uint32_t tiles, bool is_last) {
      const uint32_t faces = tiles * faces_per_tile;
      for (uint32_t ordinal = 0; ordinal < inputs.size(); ordinal++)
        unpack_input(inputs[ordinal], filler, band, first, tiles, strip, ordinal * input_rows);
      for (uint32_t ordinal = 0; ordinal < inputs.size(); ordinal++) {
        const Input& input = inputs[ordinal];
        const bool less_row = input.kind == Input::Kind::column_less_row;
        if (input.kind == Input::Kind::one_column) spread_column(strip, faces, ordinal * input_rows);
        if (input.kind != Input::Kind::column && !less_row) continue;
        count_columns(input.start + first * tile::side - band * (less_row ? tile::face_side : 0), less_row,
                      strip, faces, ordinal * input_rows);
      }
      if (!routine.words().empty()) run(routine, 0, tiles * tile_rows / stride, stride);
      if (is_last && result.columns % tile::side != 0)
        fill_tail(int64_t{tiles - 1} * tile_rows, faces_per_tile, strip, result.columns % tile::side, 0);
      pack(result.buffer, faces, strip, result.format, result.at(band, first));
    });
  });
}

// With `has_scalar`, the operand after the inputs is in scalar_operand.
void BandWriter::map(const Inputs& inputs, const Routine& function, const Bands& result, bool has_scalar) {
  Routine routine;
  if (has_scalar || !function.words().empty()) {
    for (uint32_t ordinal = 0; ordinal < inputs.size(); ordinal++)
      routine.load_bits(operand_registers.at(ordinal), ordinal * rows_for_each(inputs));
    if (has_scalar) routine.copy(operand_registers.at(inputs.size()), scalar_operand);
    for (const uint32_t word : function.words()) routine.word(word);
    routine.store_bits(reg::x, 0);
  }
  map_groups(inputs.empty() ? Inputs{{Input::Kind::column}} : inputs, routine, odd_columns, result);
}

// The result's column j is the source's `column` + j, which steps by whole faces. The source has no gaps. Up
// to three faces beyond its ends are read, and their columns are of no use.
void BandWriter::shift(Bands source, const Index& column, const Bands& result) {
  const uint32_t distance = place_in_face(column).value_or(0);
  source.bytes = source.bytes + (column - distance) / tile::face_side * source.face_bytes();
  if (distance == 0) return map({{Input::Kind::tile, source}}, {}, result);
  Bands next = source;
  next.bytes = source.bytes + source.face_bytes();
  map_groups({{Input::Kind::tile, source}, {Input::Kind::tile, next}}, shift_routine(distance),
             sfpu::group_rows, result);
}

void BandWriter::complete(const Bands& result) {
  commit(add(abi::Op::commit), result.buffer, result.count() * result.band_bytes);
}

void BandWriter::copy(const Bands& source, const Bands& result) {
  map({{Input::Kind::tile, source}}, {}, result);
  complete(result);
}

Bands BandWriter::without_gaps(const Bands& source, uint32_t ordinal) {
  Bands copied = Bands::of(spare(Spare::copied, Writer::packer, ordinal), source.rows, source.columns);
  if (!source.has_gaps() && source.face_rows == copied.face_rows) return source;
  copy(source, copied);
  return copied;
}

Bands BandWriter::widen(const Bands& source, uint32_t ordinal) {
  Bands result = Bands::of(spare(Spare::widened, Writer::mover, ordinal),
                           std::max(source.rows, source.face_rows), source.columns);
  result.rows = source.rows;
  for (uint32_t band = 0; band < source.count(); band++) {
    NamedStep& named = add(abi::Op::convert);
    named.source = source.buffer;
    named.target = result.buffer;
    abi::ConvertStep& step = named.step.convert;
    step.source_bytes =
        offset(source.at(band / 2, 0) + int64_t{band % 2} * faces_per_tile * source.face_bytes());
    step.target_bytes = offset(result.at(band, 0));
    step.runs = source.tiles();
    step.from = source.tile_bytes / sizeof(uint16_t);
    step.to = source.face_rows * tile::side;
    step.source_format = hardware_code(source.format);
    step.target_format = hardware_code(result.format);
  }
  commit(steps().back(), result.buffer, result.count() * result.band_bytes);
  return result;
}

// Each group of rows has a register that gathers its columns, eight at a time.
void BandWriter::reduce(const Bands& source, Fold fold, const Bands& result) {
  using namespace reg;
  // These two NaNs are the ends of the hardware's order, so they lose to any number.
  const uint32_t neutral = fold == Fold::sum ? 0 : fold == Fold::maximum ? 0xFFFF'FFFF : 0x7FFF'FFFF;
  const Strip strip = strip_of(source);
  const uint32_t tile_rows = faces_per_tile * strip.dst_rows;
  Routine begin, face, end;
  for (uint32_t group = 0; group < strip.groups(); group++) {
    const uint32_t row = group * sfpu::group_rows;
    begin.set_bits(kept(group), neutral);
    for (const uint32_t address : {row, row + odd_columns}) {
      face.load_bits(x, address);
      if (fold != Fold::sum) replace_nan(face, x, neutral);
      face.fold(fold, kept(group), x);
    }
    replace_nan(end.fold_lanes(fold, kept(group)), kept(group), quiet_nan_bits).store_bits(kept(group), row);
  }
  loop(source.count(), [&](const Index& band) {
    run(begin);
    for_chunks(source.tiles(), half_rows / tile_rows, [&](const Index& first, uint32_t tiles, bool is_last) {
      unpack_tiles(source, band, first, tiles, strip, 0);
      if (is_last && source.columns % tile::side != 0)
        fill_tail(int64_t{tiles - 1} * tile_rows, faces_per_tile, strip, source.columns % tile::side,
                  neutral);
      run(face, 0, int64_t{tiles} * faces_per_tile, strip.dst_rows);
      if (!is_last) discard();
    });
    run(end);
    fill_tail(0, faces_per_tile, strip, 1, 0);
    pack(result.buffer, faces_per_tile, strip, result.format, result.at(band, 0));
  });
  complete(result);
}

pto::Verdict<void> BandWriter::reduce_rows(const pto::Compute& compute, const Bands& source,
                                           const Bands& result) {
  if (compute.function == pto::Function::arg_max) {
    const Bands largest = Bands::of(spare(Spare::first, Writer::packer), source.rows, 1);
    const Bands winners = Bands::of(spare(Spare::second, Writer::packer), source.rows, source.columns);
    reduce(source, Fold::maximum, largest);
    map({{Input::Kind::tile, source}, {Input::Kind::one_column, largest}, {Input::Kind::column}},
        winner_routine(), winners);
    complete(winners);
    reduce(winners, Fold::minimum, result);
  } else if (compute.function != pto::Function::add) {
    reduce(source, compute.function == pto::Function::maximum ? Fold::maximum : Fold::minimum, result);
  } else if (compute.element == pto::Element::fp32) {
    reduce(source, Fold::sum, result);
  } else {
    return pto::decline("source 0",
                        "on the card, TROWSUM cannot round each step to BF16; convert the tile to FP32");
  }
  return {};
}

pto::Verdict<void> BandWriter::extract(const Bands& source, const Index& row, const Index& column,
                                       const Bands& result) {
  if (!place_in_face(column))
    return pto::decline("", "on the card, a window's first column may vary only by multiples of {}",
                        tile::face_side);
  const std::optional<uint32_t> in_band = place_in_face(row);
  if (source.count() > 1 && (!in_band || (*in_band != 0 && *in_band + result.rows > tile::face_side))) {
    return pto::decline("",
                        "on the card, a window of a tile of over {0} rows must start at a multiple of {0} "
                        "rows, or lie at a fixed place between two such multiples",
                        tile::face_side);
  }
  Bands window = without_gaps(source, 0);
  const Index first = source.count() > 1 ? Index{in_band.value_or(0)} : row;
  window.bytes = window.at((row - first) / tile::face_side, 0) + first * fp32_row_bytes;
  shift(window, column, result);
  complete(result);
  return {};
}

void BandWriter::concatenate(const Bands& left, const Bands& right, const Bands& result) {
  const uint32_t whole = left.columns / tile::side, rest = left.columns % tile::side;
  Bands after = right;  // Its tiles match the result's from `whole` on.
  if (rest != 0) {
    after = Bands::of(spare(Spare::first, Writer::packer), result.rows, rest + right.columns);
    shift(without_gaps(right, 1), -int64_t{rest}, after);
    complete(after);
  }
  if (whole != 0) map({{Input::Kind::tile, left}}, {}, result.part(0, whole * tile::side));
  const uint32_t shared = rest != 0 ? 1 : 0;
  if (rest != 0) {
    const auto [column, on_left, on_right] = operand_registers;
    Routine choose;
    choose.set_bits(reg::t1, 0)
        .if_greater(reg::t1, column)
        .copy(on_right, on_left)
        .all_lanes()
        .copy(reg::x, on_right);
    map({{Input::Kind::column, {}, -int64_t{rest}},
         {Input::Kind::tile, left.part(whole, rest)},
         {Input::Kind::tile, after}},
        choose, result.part(whole, std::min(after.columns, tile::side)));
  }
  if (after.tiles() > shared) {
    const uint32_t columns = after.columns - shared * tile::side;
    map({{Input::Kind::tile, after.part(shared, columns)}}, {}, result.part(whole + shared, columns));
  }
  complete(result);
}

pto::Verdict<void> BandWriter::generate(const pto::Compute& compute, const std::array<Index, 2>& values,
                                        const Bands& result) {
  if (!values[1].is_constant())
    return pto::decline("", "on the card, the direction of TCI or TTRI cannot vary");
  const bool reversed = values[1] != 0;
  if (compute.form == pto::Form::triangle) {
    map({{Input::Kind::column_less_row, {}, values[0] * -1}}, triangle_routine(reversed, compute.element),
        result);
  } else {
    map({{Input::Kind::column, {}, values[0] * (reversed ? -1 : 1)}},
        reversed ? negated_integer_routine() : Routine{}, result);
  }
  complete(result);
  return {};
}

pto::Verdict<void> BandWriter::compute(const pto::Compute& compute, std::span<const Bands> sources,
                                       const std::array<Index, 2>& values, const Bands& result) {
  Inputs inputs;
  for (const Bands& source : sources) inputs.push_back({Input::Kind::tile, source});
  const pto::Element from = compute.operand_element();
  switch (compute.form) {
    case pto::Form::row_reduce:
      return reduce_rows(compute, sources[0], result);
    case pto::Form::extract:
      return extract(sources[0], values[0], values[1], result);
    case pto::Form::count:
    case pto::Form::triangle:
      return generate(compute, values, result);
    case pto::Form::concatenate:
      concatenate(sources[0], sources[1], result);
      return {};
    case pto::Form::elementwise:
      break;
    case pto::Form::scalar:
      set_lanes(scalar_operand, values[0] * (from == pto::Element::bf16 ? 1 << 16 : 1));
      break;
    case pto::Form::row_expand:
      inputs.back().kind = Input::Kind::one_column;
      break;
    case pto::Form::column_expand:
      inputs.back() = {Input::Kind::one_row, without_gaps(sources.back(), 0)};
      break;
  }
  map(inputs, function_routine(compute.function, compute.comparison, from, compute.element), result,
      compute.form == pto::Form::scalar);
  complete(result);
  return {};
}

// One step for each run of rows that is sure to lie in one face at both ends.
void BandWriter::move_bands(abi::Op op, const Port& port, const Index& row, const Index& tile_column,
                            const Bands& bands) {
  uint32_t unit = tile::face_side;
  while (port.matrix.rows > tile::face_side && !(row - row.constant()).is_multiple_of(unit)) unit /= 2;
  const uint64_t lead = port.matrix.rows > tile::face_side ? row.constant() : 0;
  for (uint32_t first = 0, rows = 0; first < bands.rows; first += rows) {
    const uint32_t in_band = first % tile::face_side;
    rows = std::min<uint64_t>({bands.rows - first, tile::face_side - in_band, unit - (lead + first) % unit});
    const Index face = tile_column * faces_per_tile;
    const uint32_t faces = bands.tiles() * faces_per_tile;
    NamedStep& named = op == abi::Op::load_rows
                           ? load_rows(port, row + first, face, faces, {rows, rows}, bands.buffer)
                           : store_rows(port, row + first, face, faces, {rows, rows}, bands.buffer);
    named.step.commits = 0;
    named.step.rows.buffer_rows = bands.face_rows;
    named.step.rows.buffer_bytes =
        bands.at(first / tile::face_side, 0).constant() + int64_t{in_band} * row_bytes_of(bands.format);
  }
}

// A read from DRAM cannot start at every row of BF16, so the mover picks that row out of whole tiles.
void BandWriter::load_bands(const Port& port, const Index& row, const Index& tile_column,
                            const Bands& result) {
  if (port.matrix.format == tile::Format::fp32) {
    move_bands(abi::Op::load_rows, port, row, tile_column, result);
  } else {
    constexpr uint32_t staged_tiles = 8;
    const BufferName staged = spare(Spare::staged, Writer::mover);
    look_up(row, false);
    for_chunks(result.tiles(), staged_tiles, [&](const Index& first, uint32_t tiles, bool /*is_last*/) {
      load(abi::Op::load, port, Index::variable(abi::variable::found_tile), tile_column + first, tiles,
           staged);
      NamedStep& named = add(abi::Op::convert);
      named.source = staged;
      named.target = result.buffer;
      abi::ConvertStep& step = named.step.convert;
      step.target_bytes = offset(result.at(0, first));
      step.runs = 1;
      step.from = step.to = tiles * tile::side;
      step.source_format = hardware_code(port.matrix.format);
      step.target_format = hardware_code(result.format);
      step.line = abi::ConvertStep::row;
      step.stored_rows = port.matrix.stored_rows();
    });
  }
  commit(steps().back(), result.buffer, result.count() * result.band_bytes);
}

void BandWriter::store_bands(const Port& port, const Index& row, const Index& tile_column,
                             const Bands& source) {
  if (source.format == port.matrix.format && source.can_be_stored())
    return move_bands(abi::Op::store_rows, port, row, tile_column, source);
  const Bands ready =
      Bands::of(spare(Spare::first, Writer::packer), source.rows, source.columns, port.matrix.format);
  copy(source, ready);
  move_bands(abi::Op::store_rows, port, row, tile_column, ready);
}

}  // namespace fttt::library
