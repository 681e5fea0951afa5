// Every row of every file of conformance vectors.
#include <set>

#include "runtime/pto/bindings.hpp"
#include "runtime/pto/matrix.hpp"
#include "runtime/pto/tile_file.hpp"
#include "tests/host/pto/table.hpp"
#include "tests/support/support.hpp"

namespace fttt::pto::test {
namespace {

std::string name_or_dash(std::optional<DType> dtype) { return dtype ? std::string{name_of(*dtype)} : "-"; }

template <class T>
std::string fault_name(const Verdict<T>& verdict) {
  return std::string{name_of(verdict ? Fault::none : verdict.error().fault)};
}

Shape shape_in(const Row& row, const std::string& prefix) {
  return {row.layout(), dtype_named(row.text("dtype")), row.number(prefix + "_rows"),
          row.number(prefix + "_columns")};
}

std::vector<std::string> role_names(const std::vector<Role>& roles) {
  std::vector<std::string> names;
  names.reserve(roles.size());
  for (const Role role : roles) names.emplace_back(name_of(role));
  return names;
}

// The parent in its slot, and a one-cell tile in each of the hand's other occupied slots.
TileFile file_with(const TileDescriptor& parent, Slot parent_slot, uint32_t occupied) {
  TileFile tiles;
  const uint32_t hand = parent_slot / slots_per_hand;
  const TileDescriptor filler{.shape = {}, .capacity_bytes = cell_bytes};
  for (Slot slot = hand * slots_per_hand; slot < (hand + 1) * slots_per_hand; ++slot) {
    REQUIRE(tiles.allocate(hand, slot == parent_slot ? parent : filler).value() == slot);
  }
  for (uint32_t place = 0; place < slots_per_hand; ++place) {
    if ((occupied >> place & 1) == 0) tiles.release(hand * slots_per_hand + place);
  }
  return tiles;
}

Bundle bundle_in(const Row& row) {
  Bundle bundle;
  bundle.post = row.post();
  for (const std::string& text : split(row.text("bindings"), ',')) {
    const std::vector<std::string> parts = split(text, ':');
    Binding& binding = bundle.bindings.emplace_back(Binding{.last = parts.at(3) == "1"});
    if (const auto hand = optional_number(parts.at(0))) binding.destination = Destination{.hand = *hand};
    for (size_t index = 0; index < 2; ++index) {
      if (const auto tile = optional_number(parts.at(1 + index))) binding.sources[index] = Source{*tile};
    }
  }
  std::vector<uint32_t> registers;
  for (const std::string& text : split(row.text("scalar"), ':')) registers.push_back(std::stoul(text));
  if (!registers.empty())
    bundle.scalar = {registers.at(0), {registers.at(1), registers.at(2), registers.at(3)}};
  return bundle;
}

}  // namespace

TEST_CASE("vectors: data types") {
  for_each_row("dtypes.tsv", [](const Row& row) {
    const auto dtype = dtype_of(row.number("code"));
    CHECK(name_or_dash(dtype) == row.text("name"));
    CHECK(dtype_field_valid(row.number("code")) == row.flag("field_valid"));
    if (!dtype) return;
    CHECK(bits_of(*dtype) == row.number("bits"));
    CHECK(cube_geometry({Layout::m32, *dtype, 1, 1}).has_value() == row.flag("cube"));
    CHECK(name_or_dash(accumulator_of(*dtype)) == row.text("accumulator"));
    CHECK(is_mx_input(*dtype) == row.flag("mx_input"));
  });
}

TEST_CASE("vectors: size codes") {
  for_each_row("size_codes.tsv", [](const Row& row) {
    CHECK(size_code_bytes(row.number("size_code")) == row.maybe("bytes"));
    CHECK(describe_result(Shape{}, row.number("size_code"), 0).has_value() == row.flag("local_object"));
  });
}

TEST_CASE("vectors: operations") {
  CHECK(all_operations().size() == 109);
  for_each_row("operations.tsv", [](const Row& row) {
    const std::map<std::string, OperationClass> classes{{"TEPL", OperationClass::tile_element},
                                                        {"TLSU", OperationClass::tile_memory},
                                                        {"CUBE", OperationClass::tile_matrix}};
    const Operation* operation = decode({classes.at(row.text("family")), row.number("code")});
    REQUIRE(operation != nullptr);
    CHECK(operation->name == row.text("name"));
    CHECK(operation->destinations == row.number("destinations"));
    CHECK(operation->sources == row.number("sources"));
    CHECK(operation->scalars == row.number("scalars"));
  });
}

TEST_CASE("vectors: pre-quant modes") {
  for_each_row("pre_quant.tsv", [](const Row& row) {
    const auto mode = pre_quant_mode(row.number("mode"));
    REQUIRE(mode.has_value() == row.flag("legal"));
    if (!mode) return;
    const std::map<std::string, Parameter> parameters{
        {"none", Parameter::none}, {"scalar", Parameter::scalar}, {"vector", Parameter::vector}};
    CHECK(name_or_dash(mode->accumulator) == row.text("accumulator"));
    CHECK(name_or_dash(mode->output) == row.text("output"));
    CHECK(mode->parameter == parameters.at(row.text("parameter")));
  });
}

TEST_CASE("vectors: cell geometry") {
  for_each_row("geometry.tsv", [](const Row& row) {
    const Shape shape = shape_in(row, "valid");
    CHECK(cube_shape_legal(shape, row.number("capacity")) == row.flag("legal"));
    const auto grid = cube_geometry(shape);
    REQUIRE(grid.has_value() == row.maybe("cell_rows").has_value());
    if (!grid) return;
    CHECK(grid->cell_rows == row.number("cell_rows"));
    CHECK(grid->cell_columns == row.number("cell_columns"));
    CHECK(grid->storage_rows() == row.number("storage_rows"));
    CHECK(grid->storage_columns() == row.number("storage_columns"));
    CHECK(grid->k_repeat() == row.number("k_repeat"));
    CHECK(grid->n_repeat() == row.number("n_repeat"));
    CHECK(grid->cell_count() == row.number("cell_count"));
    CHECK(grid->required_bytes() == row.number("required_bytes"));
  });
}

TEST_CASE("vectors: element order") {
  for_each_row("element_index.tsv", [](const Row& row) {
    const auto grid = cube_geometry(shape_in(row, "valid"));
    REQUIRE(grid.has_value());
    if (grid) CHECK(grid->element_index(row.number("row"), row.number("column")) == row.number("index"));
  });
}

TEST_CASE("vectors: subviews") {
  for_each_row("subview.tsv", [](const Row& row) {
    const uint64_t offset = std::stoull(row.text("offset"));
    if (!row.flag("allocated")) {
      const ViewUse use{all_operations().front(), 0, {}};
      CHECK(fault_name(TileFile{}.materialise(0, offset, row.number("size_code"), use)) == row.text("fault"));
      return;
    }
    const auto view =
        derive_subview(shape_in(row, "parent"), row.location("location"), offset, row.number("size_code"));
    REQUIRE(fault_name(view) == row.text("fault"));
    if (!view) return;
    CHECK(view->origin_row == row.number("origin_row"));
    CHECK(view->origin_column == row.number("origin_column"));
    CHECK(view->shape == shape_in(row, "valid"));
    CHECK(view->geometry.storage_rows() == row.number("rows"));
    CHECK(view->geometry.storage_columns() == row.number("columns"));
    CHECK(view->geometry.cell_count() == row.number("cell_count"));
    CHECK(view->geometry.required_bytes() == row.number("capacity_bytes"));
  });
}

TEST_CASE("vectors: materialised views") {
  for_each_row("materialise.tsv", [](const Row& row) {
    const TileDescriptor parent{.shape = shape_in(row, "parent"), .capacity_bytes = max_tile_bytes};
    const Slot parent_slot = row.number("parent_index");
    TileFile tiles = file_with(parent, parent_slot, row.number("hand_occupied"));
    const ViewUse use{row.operation(), row.number("ordinal"), row.maybe("lb2")};
    const auto slot =
        tiles.materialise(parent_slot, std::stoull(row.text("offset")), row.number("size_code"), use);
    REQUIRE(fault_name(slot) == row.text("fault"));
    if (!slot) return;
    CHECK(*slot == row.number("index"));
    const TileDescriptor& copy = tiles.find(*slot)->descriptor;
    CHECK(name_of(copy.shape.layout) == row.text("view_layout"));
    CHECK(copy.location == row.location("view_location"));
    CHECK(copy.storage_rows == row.number("rows"));
    CHECK(copy.storage_columns == row.number("columns"));
  });
}

TEST_CASE("vectors: descriptors") {
  for_each_row("descriptor.tsv", [](const Row& row) {
    const auto verdict = check_descriptor(row.descriptor(), RuleSet::none);
    CHECK(fault_name(verdict) == (row.flag("legal") ? "None" : "IllegalInstruction"));
    const Operation* operation = decode(row.descriptor());
    if (verdict || row.text("operation") != "-") {
      CHECK((operation != nullptr ? operation->name : "-") == row.text("operation"));
    }
  });
}

TEST_CASE("vectors: effective data types") {
  for_each_row("effective_dtype.tsv", [](const Row& row) {
    std::vector<std::optional<DType>> sources;
    for (const char* column : {"local", "shared"}) {
      for (const std::string& name : split(row.text(column), ',')) {
        sources.push_back(name == "?" ? std::nullopt : std::optional{dtype_named(name)});
      }
    }
    CHECK(name_or_dash(effective_dtype(row.descriptor(), row.maybe("attribute_dtype"), sources)) ==
          row.text("effective"));
  });
}

TEST_CASE("vectors: binding streams") {
  for_each_row("bindings.tsv", [](const Row& row) {
    const std::map<std::string, std::string> words_for{{"missing-fpatr", "needs B.FPATR"},
                                                       {"stray-fpatr", "takes no B.FPATR"},
                                                       {"duplicate-destination", "must be distinct"},
                                                       {"surplus-stream", "at most 9 sources"},
                                                       {"destination-count", "destination count"},
                                                       {"source-count", "source count"},
                                                       {"termination", "marked last"},
                                                       {"scalar-schema", "scalar binding"}};
    const Operation& operation = row.operation();
    const auto verdict = check_bindings(operation, bundle_in(row), operation.sources, Fault::bundle_control);
    REQUIRE(verdict.has_value() == row.flag("complete"));
    if (!verdict) CHECK(fttt::test::contains(verdict.error().rule, words_for.at(row.text("reason"))));
  });
}

TEST_CASE("vectors: post-processing fields") {
  for_each_row("post_process.tsv", [](const Row& row) {
    CHECK(check_post_process(row.post().value_or(PostProcess{})).has_value() == row.flag("legal"));
  });
}

TEST_CASE("vectors: matrix headers") {
  for_each_row("matrix.tsv", [](const Row& row) {
    const MatrixHeader header{dtype_named(row.text("left")),
                              dtype_named(row.text("right")),
                              row.number("m"),
                              row.number("n"),
                              row.number("k"),
                              row.post().value_or(PostProcess{}),
                              row.number("shared")};
    const auto signature = matrix_signature(row.operation(), header);
    REQUIRE(fault_name(signature) == row.text("fault"));
    if (!signature) return;
    CHECK(name_of(signature->accumulator) == row.text("accumulator"));
    CHECK(name_of(signature->output) == row.text("output"));
    CHECK(role_names(signature->sources) == split(row.text("local_sources"), ','));
    CHECK(role_names(signature->destinations) == split(row.text("destinations"), ','));
  });
}

TEST_CASE("the A2A3 rule set refuses the six MX forms and nothing else") {
  std::set<std::string_view> refused;
  for (const Operation& operation : all_operations()) {
    const Descriptor descriptor{operation.operation_class, operation.code,
                                static_cast<uint32_t>(DType::fp16)};
    CHECK(check_descriptor(descriptor, RuleSet::none).has_value());
    if (fault_name(check_descriptor(descriptor, RuleSet::a2a3)) == "IllegalInstruction")
      refused.insert(operation.name);
  }
  CHECK(refused == std::set<std::string_view>{"TMATMUL_MX", "TMATMUL_MX_BIAS", "TMATMUL_MX_ACC", "TGEMV_MX",
                                              "TGEMV_MX_BIAS", "TGEMV_MX_ACC"});
}

}  // namespace fttt::pto::test
