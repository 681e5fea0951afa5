// The helper that fills in a vector operation's bundle. Like the others, it leaves judging to the checker.
#include <bit>
#include <cmath>

#include "runtime/pto/profile.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/vector_operations.hpp"
#include "runtime/pto/vector_rules.hpp"

namespace fttt::pto {
namespace {

// What the register holds for `number` + `value` to be a scalar of this type.
Verdict<Affine> scalar_register(double number, const Affine& value, DType dtype) {
  if (dtype != DType::fp32 && dtype != DType::bf16) {
    if (number == std::trunc(number) && std::abs(number) < 0x1p32)
      return value + static_cast<int64_t>(number);
    return malformed("", "{} is not a value of {}", number, name_of(dtype));
  }
  if (value != constant(value.base)) {
    return malformed("",
                     "only an integer operation's scalar may vary; for {}, make an S32 tile and convert it",
                     name_of(dtype));
  }
  if (value.base != 0) number += static_cast<double>(value.base);
  if (dtype == DType::bf16) return constant(std::bit_cast<uint32_t>(round_to_bf16(number)) >> 16);
  return constant(std::bit_cast<uint32_t>(static_cast<float>(number)));
}

// The valid region that LB0 and LB1 give.
Extent extent_for(const VectorOperation& vector, const Extent& asked,
                  std::span<const TileDescriptor> sources) {
  Extent extent{1, 1};
  if (!sources.empty()) extent = {sources[0].shape.rows, sources[0].shape.columns};
  if (vector.form == Form::concatenate && sources.size() > 1) extent.columns += sources[1].shape.columns;
  return {asked.rows != 0 ? asked.rows : extent.rows, asked.columns != 0 ? asked.columns : extent.columns};
}

}  // namespace

TileId Program::apply(Vector code, const std::vector<Source>& sources, const VectorOptions& options,
                      Into into) {
  const VectorOperation& vector = *find_vector_operation(static_cast<uint32_t>(code));
  std::vector<TileDescriptor> seen;
  seen.reserve(sources.size());
  for (const Source& source : sources) seen.push_back(row_major_value(source));
  const uint32_t main = vector.main_source().value_or(0);
  const TileDescriptor* model = main < seen.size() ? &seen[main] : nullptr;

  Bundle bundle;
  DType dtype = options.dtype.value_or(vector.form == Form::count ? DType::s32 : DType::fp32);
  if (model != nullptr) {
    dtype = model->shape.dtype;
    if (options.dtype.value_or(dtype) != dtype)
      bundle.attribute_dtype = static_cast<uint32_t>(*options.dtype);
  }
  bundle.descriptor = {OperationClass::tile_element, static_cast<uint32_t>(code),
                       static_cast<uint32_t>(dtype)};
  bundle.comparison = static_cast<uint32_t>(options.comparison);

  const Extent extent = extent_for(vector, options.extent, seen);
  Extent room{extent.rows, std::bit_ceil(std::min(extent.columns, max_extent))};
  if (model != nullptr && vector.main_source()) room = {model->storage_rows, model->storage_columns};
  if (model != nullptr && vector.form == Form::column_expand) room.columns = model->storage_columns;
  if (vector.form == Form::row_reduce) room.rows = extent.rows;
  if (options.room.rows != 0) room.rows = options.room.rows;
  if (options.room.columns != 0) room.columns = options.room.columns;
  bundle.dimensions = {extent.columns, extent.rows, room.columns};

  bundle.values = {options.values.begin(), options.values.end()};
  if (vector.form == Form::scalar) {
    const Verdict<Affine> scalar = scalar_register(options.number, options.values[0], dtype);
    if (!scalar) refuse_bundle(scalar.error());
    bundle.values[0] = scalar.value_or(Affine{});
  } else if (options.number != 0) {
    refuse_bundle(malformed("", "{} takes no number", vector.operation().name).value());
  }
  // A value that the operation does not take still gets a register, so that the checker names it.
  for (uint32_t slot = 0; slot < bundle.values.size(); ++slot) {
    if (slot >= vector.registers() && bundle.values[slot] == Affine{}) continue;
    if (!bundle.scalar) bundle.scalar.emplace();
    bundle.scalar->sources.at(slot) = slot + 1;
  }

  const VectorHeader header{vector, bundle, {}};
  const uint32_t bits = header.result.layout == Layout::predicate ? 1 : bits_of(header.result.dtype);
  const uint64_t elements = uint64_t{std::min(room.rows, max_extent)} * header.result_row_length;
  const Destination result = destination(into, size_code_for(elements * bits / 8));
  bundle.bindings.resize(std::max<size_t>(1, (sources.size() + 1) / 2));
  for (size_t ordinal = 0; ordinal < sources.size(); ++ordinal)
    bundle.bindings[ordinal / 2].sources.at(ordinal % 2) = sources[ordinal];
  bundle.bindings.back().destination = result;
  bundle.bindings.back().last = true;
  add(std::move(bundle));
  return result.tile;
}

}  // namespace fttt::pto
