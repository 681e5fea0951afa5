#include "tests/host/pto/table.hpp"

#include <sstream>
#include <stdexcept>

#include "tests/support/support.hpp"

namespace fttt::pto::test {

std::vector<std::string> split(const std::string& text, char separator) {
  std::vector<std::string> parts;
  std::istringstream stream{text == "-" ? "" : text};
  for (std::string part; std::getline(stream, part, separator);) parts.push_back(part);
  return parts;
}

std::optional<uint32_t> optional_number(const std::string& text) {
  if (text == "-") return std::nullopt;
  return std::stoul(text);
}

DType dtype_named(const std::string& name) {
  for (uint32_t code = 0; code < dtype_none; ++code) {
    if (const auto dtype = dtype_of(code); dtype && name_of(*dtype) == name) return *dtype;
  }
  throw std::invalid_argument{"no data type is named " + name};
}

Layout Row::layout() const {
  static const std::map<std::string, Layout> layouts{{"RowMajor", Layout::row_major},
                                                     {"ColumnMajor", Layout::column_major},
                                                     {"ZN", Layout::zn},
                                                     {"NZ", Layout::nz},
                                                     {"CUBE_M16", Layout::m16},
                                                     {"CUBE_M32", Layout::m32},
                                                     {"CUBE_N8", Layout::n8}};
  return layouts.at(text("layout"));
}

Location Row::location(const std::string& column) const {
  static const std::map<std::string, Location> locations{{"Vector", Location::vector},
                                                         {"Matrix", Location::matrix},
                                                         {"Memory", Location::memory},
                                                         {"Any", Location::any}};
  return locations.at(text(column));
}

const Operation& Row::operation() const {
  for (const Operation& operation : all_operations()) {
    if (operation.name == text("operation")) return operation;
  }
  throw std::invalid_argument{"no operation is named " + text("operation")};
}

Descriptor Row::descriptor() const {
  static const std::map<std::string, OperationClass> classes{{"Control", OperationClass::control},
                                                             {"TileElement", OperationClass::tile_element},
                                                             {"TileMemory", OperationClass::tile_memory},
                                                             {"TileMatrix", OperationClass::tile_matrix},
                                                             {"FixedPoint", OperationClass::fixed_point}};
  if (!fields.contains("mode")) return {classes.at(text("class")), maybe("selector"), maybe("dtype")};
  return {classes.at(text("class")), maybe("selector"), maybe("dtype"), maybe("mode"), maybe("branch_type")};
}

std::optional<PostProcess> Row::post() const {
  if (!maybe("pre_quant")) return std::nullopt;
  return PostProcess{number("pre_quant"),  number("relu"),    number("group_n"), flag("row_max"),
                     flag("row_max_init"), flag("group_max"), flag("max_abs"),   flag("c_scale")};
}

void for_each_row(const std::string& file, const std::function<void(const Row&)>& visit) {
  const auto lines = split(fttt::test::read_text(fttt::test::data_path("pto/" + file)), '\n');
  REQUIRE(lines.size() > 1);
  const std::vector<std::string> columns = split(lines.front(), '\t');
  for (size_t line = 1; line < lines.size(); ++line) {
    INFO(file, ":", line + 1, ": ", lines[line]);
    const std::vector<std::string> values = split(lines[line], '\t');
    REQUIRE(values.size() == columns.size());
    Row row;
    for (size_t index = 0; index < columns.size(); ++index) row.fields[columns[index]] = values[index];
    visit(row);
  }
}

}  // namespace fttt::pto::test
