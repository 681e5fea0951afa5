#include "runtime/pto/vector_rules.hpp"

#include <algorithm>
#include <bit>

namespace fttt::pto {
namespace {

constexpr Fault vector_fault = Fault::tile_legality;

bool is_among(DType dtype, std::initializer_list<DType> dtypes) {
  return std::ranges::find(dtypes, dtype) != dtypes.end();
}

bool rearranges(const VectorOperation& vector) {
  return vector.form == Form::extract || vector.form == Form::concatenate;
}

bool takes_types(const VectorOperation& vector, DType from, DType to) {
  using enum DType;
  const bool common_float = is_among(from, {fp32, fp16, bf16});
  const bool any_float = common_float || is_among(from, {fp64, tf32, hf32, e4m3, e5m2});
  const bool index = is_among(from, {s32, u32, s16, u16});
  if (vector.code == Vector::tcvt) return to != e8m0 || common_float;
  if (rearranges(vector)) return from != hif4x2;
  if (vector.form == Form::count) return index;
  if (vector.form == Form::triangle) return index || from == fp32 || from == fp16;
  const Function function = vector.function;
  if (function == Function::exp_difference) return common_float && (to == from || to == fp32);
  if (function == Function::arg_max) return common_float || index || from == s8 || from == u8;
  if (function == Function::exp || function == Function::reciprocal || function == Function::rsqrt)
    return any_float;
  return any_float || index || is_among(from, {s64, u64, s8, u8});
}

// The sources fill the bindings from the first, and the last binding has the destination.
bool is_packed(const Bundle& bundle) {
  const size_t sources = bundle.sources().size();
  if (bundle.bindings.size() != (sources > 2 ? 2 : 1) || !bundle.bindings.back().destination) return false;
  for (size_t ordinal = 0; ordinal < sources; ++ordinal) {
    if (!bundle.bindings[ordinal / 2].sources.at(ordinal % 2)) return false;
  }
  return true;
}

Verdict<void> check_vector_dimensions(const VectorOperation& vector, const Bundle& bundle) {
  const std::string_view name = vector.operation().name;
  if (!bundle.dimensions[0] && !rearranges(vector))
    return forbid(vector_fault, "", "{} needs LB0, its valid columns", name);
  for (size_t index = 0; index < bundle.dimensions.size(); ++index) {
    if (bundle.dimension(index) >= 1 && bundle.dimension(index) <= max_extent) continue;
    return forbid(vector_fault, "", "LB{} must be 1 to {}, not {}", index, max_extent,
                  bundle.dimension(index));
  }
  if (vector.form == Form::count && bundle.dimension(1) != 1)
    return forbid(vector_fault, "", "TCI makes one row, not {}; TCOLEXPAND repeats it", bundle.dimension(1));
  const bool generates = vector.form == Form::count || vector.form == Form::triangle;
  if (generates && bundle.dimensions[2] && bundle.dimension(2) < bundle.dimension(0))
    return forbid(vector_fault, "", "LB2 must be at least {}, not {}", bundle.dimension(0),
                  bundle.dimension(2));
  return {};
}

Verdict<void> check_register(std::string_view meaning, const Affine& value, const Domain& domain,
                             int64_t least, int64_t most) {
  const Interval range = range_of(value, domain);
  if (range.low >= least && range.high <= most) return {};
  return forbid(vector_fault, "", "{} must be {} to {}, but it can be {}", meaning, least, most,
                range.low < least ? range.low : range.high);
}

std::string source_name(size_t ordinal) { return fmt::format("source {}", ordinal); }

Verdict<void> expect_source(size_t ordinal, const TileDescriptor& source, const Shape& shape,
                            uint32_t row_length) {
  if (source.shape != shape) {
    const char* advice = is_cube(source.shape.layout) ? "; a subview of it arrives row-major" : "";
    return forbid(vector_fault, source_name(ordinal), "it must be {}, but it is {}{}", to_string(shape),
                  to_string(source.shape), advice);
  }
  if (source.storage_columns == row_length) return {};
  return forbid(vector_fault, source_name(ordinal), "its rows must be {} columns long, but they are {}",
                row_length, source.storage_columns);
}

Verdict<void> check_rearranged(const VectorOperation& vector, const Bundle& bundle, const Shape& result,
                               std::span<const TileDescriptor> sources, const Domain& domain) {
  for (size_t ordinal = 0; ordinal < sources.size(); ++ordinal) {
    Shape wanted = sources[ordinal].shape;
    wanted.layout = Layout::row_major;
    wanted.dtype = result.dtype;
    if (vector.form == Form::concatenate) wanted.rows = result.rows;
    FT_TRY(expect_source(ordinal, sources[ordinal], wanted, sources[ordinal].storage_columns));
  }
  const Shape& first = sources[0].shape;
  if (vector.form == Form::concatenate) {
    if (first.columns + sources[1].shape.columns == result.columns) return {};
    return forbid(vector_fault, "", "TCONCAT of {} and {} columns does not make {}", first.columns,
                  sources[1].shape.columns, result.columns);
  }
  if (result.rows > first.rows || result.columns > first.columns)
    return forbid(vector_fault, "source 0", "{} has no window of {} x {}", to_string(first), result.rows,
                  result.columns);
  FT_TRY(check_register("the window's first row", bundle.register_value(0), domain, 0,
                        first.rows - result.rows));
  return check_register("the window's first column", bundle.register_value(1), domain, 0,
                        first.columns - result.columns);
}

}  // namespace

VectorHeader::VectorHeader(const VectorOperation& vector, const Bundle& bundle,
                           const TileDescriptor& first_source) {
  const auto& [columns, rows, length] = bundle.dimensions;
  const bool inherits = rearranges(vector);
  shape = {Layout::row_major, dtype_of(bundle.descriptor.dtype).value_or(DType::fp32),
           rows.value_or(inherits ? first_source.shape.rows : 1),
           columns.value_or(first_source.shape.columns)};
  row_length = length.value_or(inherits ? first_source.storage_columns : shape.columns);
  result = shape;
  result_row_length = row_length;
  if (vector.converts()) result.dtype = dtype_of(bundle.attribute_dtype).value_or(shape.dtype);
  if (vector.function == Function::arg_max) result.dtype = DType::u32;
  if (vector.function == Function::compare) result = predicate_shape(shape.rows, shape.columns);
  if (vector.form == Form::row_reduce) result.columns = result_row_length = 1;
}

Verdict<void> check_vector_bundle(const VectorOperation& vector, const Bundle& bundle, const Domain& domain) {
  const std::string_view name = vector.operation().name;
  if (vector.form == Form::triangle)
    FT_TRY(
        check_register("the diagonal", bundle.register_value(0), domain, -int64_t{max_extent}, max_extent));
  if (vector.form == Form::triangle || vector.form == Form::count)
    FT_TRY(check_register("the direction", bundle.register_value(1), domain, 0, 1));
  if (dtype_of(bundle.attribute_dtype) && !vector.converts())
    return forbid(vector_fault, "", "{} takes no data type in B.DATR; TCVT converts", name);
  if (bundle.comparison > static_cast<uint32_t>(Comparison::greater_equal))
    return forbid(vector_fault, "", "the comparison must be 0 to 5, not {}", bundle.comparison);
  if (!is_packed(bundle))
    return forbid(vector_fault, "",
                  "{}'s sources must fill its bindings in order, and the last has the result", name);
  const bool open_schema = vector.form == Form::elementwise && vector.operation().sources < 3 &&
                           vector.function != Function::compare && vector.code != Vector::tcvt;
  if (bundle.scalar && vector.registers() == 0 && !open_schema && !rearranges(vector))
    return forbid(vector_fault, "", "{} takes no scalar binding", name);
  FT_TRY(check_vector_dimensions(vector, bundle));
  const VectorHeader header{vector, bundle, {}};
  const DType from = header.shape.dtype, to = header.result.dtype;
  if (takes_types(vector, from, to)) return {};
  if (vector.converts())
    return forbid(vector_fault, "", "{} does not make {} from {}", name, name_of(to), name_of(from));
  return forbid(vector_fault, "", "{} does not take {}", name, name_of(from));
}

bool allocates_first(const VectorOperation& vector) {
  return rearranges(vector) || (vector.form == Form::elementwise && vector.function != Function::compare &&
                                vector.function != Function::select);
}

Verdict<void> check_vector_sources(const VectorOperation& vector, const Bundle& bundle,
                                   const VectorHeader& header, std::span<const TileDescriptor> sources,
                                   const Domain& domain) {
  if (rearranges(vector)) return check_rearranged(vector, bundle, header.result, sources, domain);
  for (size_t ordinal = 0; ordinal < sources.size(); ++ordinal) {
    Shape wanted = header.shape;
    uint32_t row_length = header.row_length;
    const bool last = ordinal + 1 == sources.size();
    if (last && vector.form == Form::row_expand) wanted.columns = row_length = 1;
    if (last && vector.form == Form::column_expand) wanted.rows = 1;
    if (ordinal == 0 && vector.function == Function::select)
      wanted = predicate_shape(wanted.rows, wanted.columns);
    FT_TRY(expect_source(ordinal, sources[ordinal], wanted, row_length));
  }
  return {};
}

Verdict<TileDescriptor> describe_vector_result(const VectorHeader& header, uint32_t size_code,
                                               std::span<const TileDescriptor> sources) {
  TileDescriptor tile = FT_TRY(describe_result(std::nullopt, size_code, 0));
  if (header.result.layout != Layout::predicate) {
    if (std::has_single_bit(header.result_row_length) && header.result_row_length >= header.result.columns)
      return describe_result(header.result, size_code, header.result_row_length);
    return forbid(Fault::tile_allocation, "",
                  "its rows must be a power of two long and at least {}, not {}; set LB2",
                  header.result.columns, header.result_row_length);
  }
  tile = {header.result, Location::any, sources[0].storage_rows, sources[0].storage_columns,
          tile.capacity_bytes};
  if (tile.storage_rows * tile.storage_columns <= 8 * tile.capacity_bytes) return tile;
  return forbid(Fault::tile_allocation, "", "{} x {} bits do not fit size code {}, which is {} bytes",
                tile.storage_rows, tile.storage_columns, size_code, tile.capacity_bytes);
}

Verdict<void> check_physical_rows(const VectorOperation& vector, const TileDescriptor& result,
                                  std::span<const TileDescriptor> sources) {
  if (rearranges(vector) || vector.form == Form::row_reduce) return {};
  for (size_t ordinal = 0; ordinal < sources.size() - (vector.expands() ? 1 : 0); ++ordinal) {
    if (sources[ordinal].storage_rows == result.storage_rows) continue;
    return forbid(
        vector_fault, source_name(ordinal),
        "it has room for {} rows and the result for {}, but they must agree; a load or TEXTRACT can "
        "give a tile any room",
        sources[ordinal].storage_rows, result.storage_rows);
  }
  return {};
}

}  // namespace fttt::pto
