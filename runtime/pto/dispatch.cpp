#include "runtime/pto/dispatch.hpp"

#include <algorithm>
#include <bit>

#include "runtime/pto/bindings.hpp"
#include "runtime/pto/matrix.hpp"
#include "runtime/pto/support.hpp"
#include "runtime/pto/vector_rules.hpp"

namespace fttt::pto {
namespace {

constexpr Fault legality = Fault::tile_legality;

template <class T>
Verdict<T> for_operand(std::string_view operand, Verdict<T> verdict) {
  if (!verdict) verdict.error().operand = operand;
  return verdict;
}

Element element_of(DType dtype) {
  if (dtype == DType::s32) return Element::s32;
  if (dtype == DType::u32) return Element::u32;
  return dtype == DType::fp32 ? Element::fp32 : Element::bf16;
}

Element element_of(const Shape& shape) {
  return shape.layout == Layout::predicate ? Element::predicate : element_of(shape.dtype);
}

// What faults while the bundle's commands are decoded, before its operation is looked at.
Verdict<void> check_commands(const Bundle& bundle, RuleSet rules) {
  constexpr Fault illegal = Fault::illegal_instruction;
  FT_TRY(check_descriptor(bundle.descriptor, rules));
  if (bundle.attribute_dtype && !dtype_field_valid(*bundle.attribute_dtype)) {
    return forbid(illegal, "", "B.DATR's data type code {} is reserved", *bundle.attribute_dtype);
  }
  if (bundle.attribute_layout > conversion::max_code) {
    return forbid(illegal, "", "B.DATR's layout code must be 0 to 31, not {}", bundle.attribute_layout);
  }
  for (const Binding& binding : bundle.bindings) {
    if (binding.destination && binding.destination->hand >= hands) {
      return forbid(illegal, "", "a destination's hand must be 0 to 3, not {}", binding.destination->hand);
    }
    if (binding.last && &binding != &bundle.bindings.back()) {
      return forbid(Fault::bundle_control, "", "a binding follows the one that is marked last");
    }
  }
  return {};
}

// A source as its operation sees it.
struct Seen {
  View view;
  TileDescriptor descriptor;
  bool opaque = false;
};

class Dispatcher {
 public:
  Dispatcher(const Program& program, const Bundle& bundle, const Operation& operation, const Domain& domain,
             TileFile& tiles, Dispatched& out)
      : program_{program},
        bundle_{bundle},
        operation_{operation},
        domain_{domain},
        tiles_{tiles},
        out_{out},
        sources_{bundle.sources()},
        destinations_{bundle.destinations()} {}

  Verdict<void> run() {
    const bool converts = is_cube(conversion::layout_of(bundle_.attribute_layout));
    if (converts) FT_TRY(check_conversion());
    const VectorOperation* vector = find_vector_operation(operation_);
    if (bundle_.comparison != 0 && (vector == nullptr || vector->function != Function::compare))
      return forbid(legality, "", "{} takes no comparison in B.DATR", operation_.name);
    if (operation_.is_matrix()) return multiply();
    if (bundle_.shared_sources != 0) return shared_transfer();
    Operation bound = operation_;
    if (vector != nullptr) bound.scalars = vector->registers();
    FT_TRY(check_bindings(bound, bundle_, operation_.sources, converts ? legality : Fault::bundle_control));
    const bool modelled = converts || bundle_.attribute_layout == conversion::none;
    if (modelled && operation_.is_memory(code::tload)) return load();
    if (modelled && operation_.is_memory(code::tstore)) return store();
    if (modelled && operation_.is_memory(code::tmov)) return move();
    if (modelled && vector != nullptr) return compute(*vector);
    return unmodelled();
  }

 private:
  void note(const Verdict<void>& support) {
    if (!support && !out_.unsupported) out_.unsupported = support.error();
  }

  Verdict<void> check_conversion() const {
    const bool stores = operation_.is_memory(code::tstore);
    const Layout layout = conversion::layout_of(bundle_.attribute_layout);
    if ((!stores && !operation_.is_memory(code::tload)) ||
        bundle_.attribute_layout != conversion::code_for(layout, stores)) {
      return forbid(legality, "", "{} cannot have B.DATR layout {}: 21 to 23 are TLOAD's, 24 to 26 TSTORE's",
                    operation_.name, bundle_.attribute_layout);
    }
    if (!bundle_.dimensions[0] || !bundle_.dimensions[1] || bundle_.dimensions[2]) {
      return forbid(legality, "", "a CUBE {} needs LB0 and LB1, and no LB2", operation_.name);
    }
    if (dtype_of(bundle_.attribute_dtype)) {
      return forbid(legality, "", "a CUBE {} needs DTYPE_NONE in B.DATR", operation_.name);
    }
    if (bundle_.bindings.size() != 1 || bundle_.bindings[0].sources[1] || bundle_.shared_sources != 0) {
      return forbid(legality, "", "a CUBE {} has one binding, with no second or Shared source",
                    operation_.name);
    }
    return {};
  }

  // Whatever the offset, the view must exist. An operation whose dimensions are checked needs one shape too.
  Verdict<void> check_offsets(const TileDescriptor& parent, const Subview& subview, bool one_shape) const {
    const auto view_at = [&](int64_t offset) {
      return derive_subview(parent.shape, parent.location, static_cast<uint64_t>(offset), subview.size_code);
    };
    const Interval range = range_of(subview.offset_cells, domain_);
    if (range.low < 0)
      return forbid(legality, "", "the subview starts at cell {}, before its parent", range.low);
    const Shape first = FT_TRY(view_at(range.low)).shape;
    FT_TRY(view_at(range.high));
    // M16 and M32 views only narrow as the offset grows; N8 views shorten at the end of every strip.
    const auto high = static_cast<uint32_t>(range.high);
    const std::vector<uint32_t> offsets = parent.shape.layout == Layout::n8
                                              ? values_of(subview.offset_cells, domain_, high + 1)
                                              : std::vector{high};
    for (const uint32_t offset : offsets) {
      const Shape shape = FT_TRY(view_at(offset)).shape;
      if (shape == first || !one_shape) continue;
      return forbid(
          legality, "",
          "the subview is {} x {} at cell {} but {} x {} at cell {}, and the bundle's dimensions cannot "
          "match both; give the odd one its own bundle",
          first.rows, first.columns, range.low, shape.rows, shape.columns, offset);
    }
    return {};
  }

  Verdict<Seen> see(uint32_t ordinal, bool one_shape) {
    const Source& source = *sources_[ordinal];
    const Tile* parent = tiles_.named(source.tile);
    if (parent == nullptr) return forbid(legality, "", "tile {} is read before it is written", source.tile);
    Seen seen{.view = {}, .descriptor = parent->descriptor, .opaque = parent->opaque};
    const Shape whole = parent->descriptor.shape;
    Slot slot = parent->slot;
    if (source.subview && !seen.opaque) {
      const Subview& subview = *source.subview;
      FT_TRY(check_offsets(seen.descriptor, subview, one_shape));
      const auto offset = static_cast<uint64_t>(evaluate(subview.offset_cells, domain_.low));
      slot = FT_TRY(
          tiles_.materialise(slot, offset, subview.size_code, {operation_, ordinal, bundle_.dimensions[2]}));
      out_.copies.push_back(slot);
      seen.descriptor = tiles_.find(slot)->descriptor;
      place_view(subview, cube_geometry(whole).value_or(Geometry{}), seen.view);
    }
    out_.sources.push_back(slot);
    seen.view.tile = source.tile;
    seen.view.element = element_of(whole);
    seen.view.parent_rows = whole.rows;
    seen.view.parent_columns = whole.columns;
    seen.view.rows = seen.descriptor.shape.rows;
    seen.view.columns = seen.descriptor.shape.columns;
    return seen;
  }

  void place_view(const Subview& subview, const Geometry& grid, View& view) {
    if (const auto origin = origin_of(subview.offset_cells, domain_, grid)) {
      view.row = origin->row;
      view.column = origin->column;
      return;
    }
    out_.inexpressible = decline("",
                                 "a subview's offset runs from one N8 strip into the next; step down a strip "
                                 "and across the strips in two loops")
                             .value();
  }

  static Verdict<void> expect(std::string_view operand, const Seen& seen, const Shape& wanted) {
    if (seen.opaque || seen.descriptor.shape == wanted) return {};
    return forbid(legality, operand, "it must be {}, but it is {}", to_string(wanted),
                  to_string(seen.descriptor.shape));
  }

  // With no shape, the tile is opaque. `row_major_columns` matters only to a row-major shape.
  Verdict<void> produce(uint32_t ordinal, const std::optional<Shape>& shape, uint32_t row_major_columns) {
    const Destination& destination = destinations_[ordinal];
    const TileDescriptor descriptor =
        FT_TRY(describe_result(shape, destination.size_code, row_major_columns));
    const Slot slot = FT_TRY(tiles_.allocate(destination.hand, descriptor));
    tiles_.find(slot)->opaque = !shape;
    out_.results.emplace_back(slot, destination.tile);
    return {};
  }

  // What LB0, LB1 and the types say that a TLOAD, TSTORE or TMOV moves.
  Verdict<Shape> moved_shape(Layout layout, std::optional<DType> source_dtype) const {
    const auto dtype = effective_dtype(bundle_.descriptor, bundle_.attribute_dtype, {&source_dtype, 1});
    if (!dtype) return forbid(legality, "", "nothing gives {} a data type", operation_.name);
    const Shape shape{layout, *dtype, bundle_.dimension(1), bundle_.dimension(0)};
    if (shape.rows < 1 || shape.rows > max_extent || shape.columns < 1 || shape.columns > max_extent) {
      return forbid(legality, "", "a tile has 1 to {} rows and columns, not {} x {}", max_extent, shape.rows,
                    shape.columns);
    }
    if (is_cube(layout) && bits_of(*dtype) == 64) {
      return forbid(legality, "", "{} has no CUBE layout", name_of(*dtype));
    }
    return shape;
  }

  Verdict<Block> block_of(const Shape& shape, bool stored) {
    const Address address = bundle_.address.value_or(Address{});
    const TensorDeclaration& tensor = program_.tensors()[address.tensor];
    const Interval rows = range_of(address.row, domain_);
    const Interval columns = range_of(address.column, domain_);
    const bool rows_fit = rows.low >= 0 && rows.high <= int64_t{tensor.rows} - shape.rows;
    if (!rows_fit || columns.low < 0 || columns.high > int64_t{tensor.columns} - shape.columns) {
      const Interval& strays = rows_fit ? columns : rows;
      return forbid(legality, "block", "a block of {} x {} at {} {} is outside tensor {}, which is {} x {}",
                    shape.rows, shape.columns, rows_fit ? "column" : "row",
                    strays.low < 0 ? strays.low : strays.high, address.tensor, tensor.rows, tensor.columns);
    }
    note(support_transfer(tensor, shape, stored));
    return Block{address.tensor, rebase(address.row, domain_), rebase(address.column, domain_), shape.rows,
                 shape.columns};
  }

  Verdict<void> load() {
    const Shape shape = FT_TRY(moved_shape(conversion::layout_of(bundle_.attribute_layout), {}));
    FT_TRY(for_operand("destination", produce(0, shape, bundle_.dimensions[2].value_or(shape.columns))));
    const Block block = FT_TRY(block_of(shape, false));
    out_.op = Op{.what = Load{.tile = destinations_[0].tile,
                              .element = element_of(shape.dtype),
                              .from = block,
                              .right_operand = shape.layout == Layout::n8,
                              .row_major = shape.layout == Layout::row_major}};
    return {};
  }

  Verdict<void> expect_moved(const Seen& seen, const Shape& shape) const {
    FT_TRY(expect("source", seen, shape));
    const uint32_t columns = seen.descriptor.storage_columns;
    if (seen.opaque || is_cube(shape.layout) || bundle_.dimensions[2].value_or(columns) == columns) return {};
    return forbid(legality, "source", "LB2 is {}, but its rows are {} columns long", bundle_.dimension(2),
                  columns);
  }

  Verdict<void> store() {
    const Shape shape = FT_TRY(moved_shape(conversion::layout_of(bundle_.attribute_layout), {}));
    const Seen seen = FT_TRY(for_operand("source", see(0, true)));
    FT_TRY(expect_moved(seen, shape));
    const Block block = FT_TRY(block_of(shape, true));
    out_.op = Op{.what = Store{seen.view, block}};
    return {};
  }

  Verdict<void> move() {
    const Seen seen = FT_TRY(for_operand("source", see(0, true)));
    const bool predicate = seen.view.element == Element::predicate;
    if (predicate) note(decline("source", "TMOV of a predicate; compare again"));
    if (seen.opaque || predicate) return produce_opaque();
    const Shape shape = FT_TRY(moved_shape(seen.descriptor.shape.layout, seen.descriptor.shape.dtype));
    FT_TRY(expect_moved(seen, shape));
    FT_TRY(for_operand("destination", produce(0, shape, seen.descriptor.storage_columns)));
    out_.op = Op{.what = Move{destinations_[0].tile, seen.view}};
    return {};
  }

  // C and D take A's layout.
  static Verdict<Layout> left_layout(const Shape& a, uint32_t m) {
    if (a.layout == Layout::m32 || (a.layout == Layout::m16 && m <= 16)) return a.layout;
    return forbid(legality, "A", "it must be CUBE_M32, or CUBE_M16 for an M up to 16, but it is {}",
                  to_string(a));
  }

  Verdict<void> multiply() {
    if (!bundle_.post) return forbid(Fault::bundle_control, "", "{} needs B.FPATR", operation_.name);
    const DType left = dtype_of(bundle_.descriptor.dtype).value_or(DType::bf16);
    const MatrixHeader header{left,
                              dtype_of(bundle_.attribute_dtype).value_or(left),
                              bundle_.dimension(0),
                              bundle_.dimension(1),
                              bundle_.dimension(2),
                              *bundle_.post,
                              bundle_.shared_sources};
    const MatrixSignature signature = FT_TRY(matrix_signature(operation_, header));
    FT_TRY(check_bindings(operation_, bundle_, signature.mathematical_sources, legality));
    if (bundle_.attribute_layout != conversion::none) {
      return forbid(legality, "", "{} takes no B.DATR layout", operation_.name);
    }
    note(support_matrix(operation_, header));
    // Each PE has its own share of a cooperative form's rows, which libfttt does not model.
    if (header.shared_sources != 0) return pass_opaque();

    std::vector<Seen> seen;
    seen.reserve(sources_.size());
    for (uint32_t ordinal = 0; ordinal < sources_.size(); ++ordinal) {
      seen.push_back(FT_TRY(for_operand(name_of(signature.sources[ordinal]), see(ordinal, true))));
    }
    if (std::ranges::any_of(seen, &Seen::opaque)) return produce_opaque();
    const Seen& a = seen[operation_.is_matrix_with(code::acc) ? 1 : 0];
    const Layout layout = FT_TRY(left_layout(a.descriptor.shape, header.m));
    Multiply product{.tile = destinations_[0].tile,
                     .element = element_of(signature.output),
                     .relu = header.post.relu == relu_plain,
                     .a = {},
                     .b = {},
                     .c = {},
                     .bias = {}};
    for (uint32_t ordinal = 0; ordinal < seen.size(); ++ordinal) {
      const Role role = signature.sources[ordinal];
      if (const auto wanted = shape_for(role, header, signature, layout)) {
        FT_TRY(expect(name_of(role), seen[ordinal], *wanted));
      }
      if (role == Role::c && header.post.pre_quant == 0) FT_TRY(check_capacities(seen[ordinal]));
      if (role == Role::a) product.a = seen[ordinal].view;
      if (role == Role::b) product.b = seen[ordinal].view;
      if (role == Role::c) product.c = seen[ordinal].view;
      if (role == Role::bias) product.bias = seen[ordinal].view;
    }
    for (uint32_t ordinal = 0; ordinal < destinations_.size(); ++ordinal) {
      const Role role = signature.destinations[ordinal];
      const Shape shape = shape_for(role, header, signature, layout).value_or(Shape{});
      FT_TRY(for_operand(name_of(role), produce(ordinal, shape, std::bit_ceil(shape.columns))));
    }
    out_.op = Op{.what = product};
    return {};
  }

  Verdict<void> check_capacities(const Seen& c) const {
    const uint32_t result_bytes = size_code_bytes(destinations_[0].size_code).value_or(0);
    if (c.descriptor.capacity_bytes == result_bytes) return {};
    return forbid(legality, "C",
                  "its capacity must equal D's unless D is converted, but they are {} and {} bytes",
                  c.descriptor.capacity_bytes, result_bytes);
  }

  Verdict<void> compute(const VectorOperation& vector) {
    FT_TRY(check_vector_bundle(vector, bundle_, domain_));
    std::vector<View> views;
    std::vector<TileDescriptor> sources;
    bool opaque = false;
    for (uint32_t ordinal = 0; ordinal < sources_.size(); ++ordinal) {
      const Seen seen = FT_TRY(for_operand(fmt::format("source {}", ordinal), see(ordinal, true)));
      views.push_back(seen.view);
      sources.push_back(seen.descriptor);
      opaque = opaque || seen.opaque;
    }
    if (opaque) return produce_opaque();

    const VectorHeader header{vector, bundle_, sources.empty() ? TileDescriptor{} : sources[0]};
    Verdict<void> suitable = check_vector_sources(vector, bundle_, header, sources, domain_);
    if (!suitable && !allocates_first(vector)) return suitable;
    const Destination& destination = destinations_[0];
    const TileDescriptor result =
        FT_TRY(for_operand("destination", describe_vector_result(header, destination.size_code, sources)));
    const Slot slot = FT_TRY(for_operand("destination", tiles_.allocate(destination.hand, result)));
    out_.results.emplace_back(slot, destination.tile);
    if (!suitable) return suitable;
    FT_TRY(check_physical_rows(vector, result, sources));
    note(support_vector(vector, header.shape.dtype, header.result.dtype));
    out_.op = Op{.what = Compute{destination.tile,
                                 element_of(result.shape),
                                 result.shape.rows,
                                 result.shape.columns,
                                 vector.form,
                                 vector.function,
                                 static_cast<Comparison>(bundle_.comparison),
                                 std::move(views),
                                 {rebase(bundle_.register_value(0), domain_),
                                  rebase(bundle_.register_value(1), domain_)}}};
    return {};
  }

  Verdict<void> produce_opaque() {
    for (uint32_t ordinal = 0; ordinal < destinations_.size(); ++ordinal) {
      FT_TRY(for_operand("destination", produce(ordinal, std::nullopt, 0)));
    }
    return {};
  }

  // The rules that hold for every operation: sources exist, subviews can be copied, destinations fit.
  Verdict<void> pass_opaque() {
    for (uint32_t ordinal = 0; ordinal < sources_.size(); ++ordinal) {
      FT_TRY(for_operand(fmt::format("source {}", ordinal), see(ordinal, false)));
    }
    return produce_opaque();
  }

  Verdict<void> shared_transfer() {
    if (bundle_.post) return forbid(Fault::bundle_control, "", "{} takes no B.FPATR", operation_.name);
    if (!operation_.is_memory(code::tstore) && !operation_.is_memory(code::tmov)) {
      return forbid(legality, "", "{} takes no Shared source", operation_.name);
    }
    note(decline("", "Shared tiles do not exist here; use Local ones"));
    return pass_opaque();
  }

  Verdict<void> unmodelled() {
    if (bundle_.attribute_layout != conversion::none) {
      note(decline("", "{} with B.DATR layout {}; the layouts are 0 and 21 to 26", operation_.name,
                   bundle_.attribute_layout));
    }
    note(decline("", "{}; <fttt/pto.h> lists the operations that libfttt does", operation_.name));
    return pass_opaque();
  }

  const Program& program_;
  const Bundle& bundle_;
  const Operation& operation_;
  const Domain& domain_;
  TileFile& tiles_;
  Dispatched& out_;
  const std::vector<const Source*> sources_;
  const std::vector<Destination> destinations_;
};

Verdict<void> dispatch_into(const Program& program, const Bundle& bundle, const Domain& domain, RuleSet rules,
                            TileFile& tiles, Dispatched& out) {
  FT_TRY(check_commands(bundle, rules));
  if (const Operation* operation = decode(bundle.descriptor)) {
    FT_TRY(Dispatcher{program, bundle, *operation, domain, tiles, out}.run());
  } else if (!bundle.bindings.empty() || bundle.post) {
    return forbid(Fault::bundle_control, "", "a Control bundle takes no tile bindings and no B.FPATR");
  }
  const auto branch_type = bundle.descriptor.branch_type;
  if (branch_type && transfer_of(*branch_type) != Transfer::fallthrough) {
    out.unsupported =
        decline("", "branch type {}; bundles fall through, and loops are counted", *branch_type).value();
  }
  return {};
}

}  // namespace

Verdict<Dispatched> dispatch(const Program& program, uint32_t bundle, const Domain& domain, RuleSet rules,
                             TileFile& tiles) {
  Dispatched out;
  auto verdict = dispatch_into(program, program.bundles()[bundle], domain, rules, tiles, out);
  if (!verdict) {
    verdict.error().bundle = bundle;
    return Rejected{std::move(verdict.error())};
  }
  if (out.op) out.op->bundle = bundle;
  if (out.inexpressible) out.inexpressible->bundle = bundle;
  if (out.unsupported) {
    out.unsupported->bundle = bundle;
    out.op.reset();
  }
  return out;
}

void retire(const Dispatched& dispatched, TileFile& tiles) {
  for (const Slot copy : dispatched.copies) tiles.release(copy);
  for (const auto& [slot, name] : dispatched.results) tiles.rename(slot, name);
}

}  // namespace fttt::pto
