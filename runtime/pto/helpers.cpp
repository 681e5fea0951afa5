// The helpers that fill in a bundle. They judge nothing: a wrong operand gives a bundle that the checker
// refuses with the rule it breaks.
#include <algorithm>
#include <bit>

#include "runtime/pto/operations.hpp"
#include "runtime/pto/post_process.hpp"
#include "runtime/pto/program.hpp"
#include "runtime/pto/vector_rules.hpp"

namespace fttt::pto {
namespace {

uint32_t power_of_two_columns(const Shape& shape) {
  return std::bit_ceil(std::min(shape.columns, max_extent));
}

uint32_t smallest_size_code(const Shape& shape) {
  if (const auto grid = cube_geometry(shape)) return size_code_for(grid->required_bytes());
  return size_code_for(uint64_t{shape.rows} * power_of_two_columns(shape) * bits_of(shape.dtype) / 8);
}

Bundle transfer_bundle(uint32_t selector, const Shape& shape) {
  Bundle bundle;
  bundle.descriptor = {OperationClass::tile_memory, selector, static_cast<uint32_t>(shape.dtype)};
  bundle.dimensions = {shape.columns, shape.rows, std::nullopt};
  return bundle;
}

}  // namespace

// As the first member that gets here sees it, in the first iteration.
Program::Write Program::value_of(const Source& source) const {
  if (source.tile >= tile_count() || writes_[source.tile].empty()) return {};
  const std::vector<Write>& writes = writes_[source.tile];
  const uint32_t member = current_members().first;
  const auto latest = std::find_if(writes.rbegin(), writes.rend(),
                                   [&](const Write& write) { return write.members.holds(member); });
  Write value = latest == writes.rend() ? writes.back() : *latest;
  if (!source.subview) return value;

  const auto offset = static_cast<uint64_t>(evaluate(source.subview->offset_cells, {.member = member}));
  if (const auto view = derive_subview(value.shape, Location::matrix, offset, source.subview->size_code)) {
    value.shape = view->shape;
    value.size_code = smallest_size_code(view->shape);
    value.row_length = power_of_two_columns(view->shape);
  }
  return value;
}

TileDescriptor Program::row_major_value(const Source& source) const {
  const Write value = value_of(source);
  const uint32_t capacity = size_code_bytes(value.size_code).value_or(0);
  return {value.shape, Location::any,
          row_major_rows(capacity, value.row_length, value.shape.dtype).value_or(value.shape.rows),
          value.row_length, capacity};
}

void Program::record_write(const Bundle& bundle) {
  const std::optional<Shape> shape = result_shape(bundle);
  if (!shape) return;
  const Destination result = bundle.destinations().front();
  Write write{current_members(), *shape, result.size_code, power_of_two_columns(*shape)};
  const Operation& operation = *decode(bundle.descriptor);
  const std::vector<const Source*> sources = bundle.sources();
  const TileDescriptor first = sources.empty() ? TileDescriptor{} : row_major_value(*sources[0]);
  if (const VectorOperation* vector = find_vector_operation(operation)) {
    const VectorHeader header{*vector, bundle, first};
    write.shape = header.result;
    write.row_length = header.result_row_length;
  } else if (!is_cube(shape->layout)) {
    write.row_length =
        bundle.dimensions[2].value_or(sources.empty() ? shape->columns : first.storage_columns);
  }
  writes_[result.tile].push_back(write);
}

// What a legal transfer's or matrix operation's first destination is.
std::optional<Shape> Program::result_shape(const Bundle& bundle) const {
  const Operation* operation = decode(bundle.descriptor);
  if (operation == nullptr || bundle.destinations().empty()) return std::nullopt;
  const std::vector<const Source*> sources = bundle.sources();
  const size_t main_source = operation->is_matrix_with(code::acc) ? 1 : 0;
  Shape shape{.layout = conversion::layout_of(bundle.attribute_layout)};
  if (main_source < sources.size()) {
    shape = value_of(*sources[main_source]).shape;
    if (sources[main_source]->subview && !operation->is_matrix()) shape.layout = Layout::row_major;
  }
  if (operation->is_matrix()) {
    const auto mode = pre_quant_mode(bundle.post.value_or(PostProcess{}).pre_quant).value_or(PreQuant{});
    const DType output = mode.output.value_or(accumulator_of(shape.dtype).value_or(DType::fp32));
    return Shape{shape.layout, output, bundle.dimension(0), bundle.dimension(1)};
  }
  const DType dtype = effective_dtype(bundle.descriptor, bundle.attribute_dtype, {}).value_or(shape.dtype);
  return Shape{shape.layout, dtype, bundle.dimension(1), bundle.dimension(0)};
}

Destination Program::destination(Into into, uint32_t size_code) {
  const TileId tile = into ? *into : new_tile();
  return {.tile = tile, .hand = tile % hands, .size_code = size_code};
}

TileId Program::tload(const Block& from, Layout layout, Into into, const Extent& room) {
  if (!is_cube(layout) && layout != Layout::row_major) refuse(decline("", "the {} layout", name_of(layout)));
  const DType dtype = from.tensor < tensors_.size() ? tensors_[from.tensor].dtype : DType::bf16;
  const Shape shape{layout, dtype, from.rows, from.columns};
  if (is_cube(layout) && (room.rows != 0 || room.columns != 0))
    refuse_bundle(malformed("", "only a row-major tile can be given room").value());
  const Shape physical{layout, dtype, room.rows != 0 ? room.rows : shape.rows,
                       room.columns != 0 ? room.columns : shape.columns};
  const Destination result = destination(into, smallest_size_code(physical));
  Bundle bundle = transfer_bundle(code::tload, shape);
  bundle.attribute_layout = conversion::code_for(layout, false);
  if (!is_cube(layout)) bundle.dimensions[2] = room.columns != 0 ? room.columns : power_of_two_columns(shape);
  bundle.bindings = {{.destination = result, .last = true}};
  bundle.address = Address{from.tensor, from.row, from.column};
  add(std::move(bundle));
  return result.tile;
}

void Program::tstore(const Block& to, const Source& from) {
  const Shape value = value_of(from).shape;
  Bundle bundle = transfer_bundle(code::tstore, {value.layout, value.dtype, to.rows, to.columns});
  // TSTORE sees a subview row-major, so there is no layout to undo.
  if (!from.subview) bundle.attribute_layout = conversion::code_for(value.layout, true);
  bundle.bindings = {{.sources = {from}, .last = true}};
  bundle.address = Address{to.tensor, to.row, to.column};
  add(std::move(bundle));
}

TileId Program::tmov(const Source& from, Into into) {
  const Write value = value_of(from);
  const Destination result = destination(into, value.size_code);
  Bundle bundle = transfer_bundle(code::tmov, value.shape);
  bundle.descriptor.dtype = dtype_none;
  bundle.bindings = {{.destination = result, .sources = {from}, .last = true}};
  add(std::move(bundle));
  return result.tile;
}

TileId Program::multiply(const Product& product, Into into) {
  const Shape a = value_of(product.a).shape;
  const Shape b = value_of(product.b).shape;
  const uint32_t selector =
      (product.gemv ? code::gemv : 0) + (product.c ? code::acc : 0) + (product.bias ? code::bias : 0);
  if (product.c && product.bias)
    refuse_bundle(forbid(Fault::illegal_instruction, "Bias", "no operation takes both C and a bias").value());
  Bundle bundle;
  bundle.descriptor = {OperationClass::tile_matrix, selector, static_cast<uint32_t>(a.dtype)};
  if (b.dtype != a.dtype) bundle.attribute_dtype = static_cast<uint32_t>(b.dtype);
  bundle.dimensions = {a.rows, b.columns, a.columns};
  bundle.post = product.post;
  if (product.c) {
    bundle.bindings = {{.sources = {product.c, product.a}}, {.sources = {product.b}}};
  } else if (product.bias) {
    bundle.bindings = {{.sources = {product.a, product.b}}, {.sources = {product.bias}}};
  } else {
    bundle.bindings = {{.sources = {product.a, product.b}}};
  }
  bundle.bindings.back().last = true;

  Destination& result = bundle.bindings.back().destination.emplace(destination(into, 1));
  const bool keeps_capacity = product.c && product.post.pre_quant == 0;
  result.size_code = keeps_capacity ? value_of(*product.c).size_code
                                    : smallest_size_code(result_shape(bundle).value_or(Shape{}));
  const TileId tile = result.tile;
  add(std::move(bundle));
  return tile;
}

}  // namespace fttt::pto
