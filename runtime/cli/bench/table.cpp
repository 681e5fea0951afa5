#include "runtime/cli/bench/table.hpp"

#include <algorithm>
#include <cctype>

#include "runtime/base/text.hpp"

namespace fttt::bench {
namespace {

constexpr std::string_view separators = ",;\t";
constexpr std::string_view padding = " \t\"";

std::string plain_value(std::string_view cell) {
  cell.remove_prefix(std::min(cell.find_first_not_of(padding), cell.size()));
  std::string value{cell.substr(0, cell.find_last_not_of(padding) + 1)};
  for (char& letter : value) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  return value;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
  text.remove_prefix(line.size());
  text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<size_t>(1, text.size()));
  return line;
}

std::vector<std::string> split_cells(std::string_view line, char separator) {
  std::vector<std::string> cells(1);
  bool quoted = false;
  for (const char letter : line) {
    quoted ^= letter == '"';
    if (letter == separator && !quoted) {
      cells.emplace_back();
    } else {
      cells.back() += letter;
    }
  }
  return cells;
}

std::string printable_with_tabs(std::string_view text) {
  std::string shown;
  for (size_t tab = text.find('\t'); tab != text.npos; tab = text.find('\t')) {
    shown += printable(text.substr(0, tab)) + '\t';
    text.remove_prefix(tab + 1);
  }
  return shown + printable(text);
}

// Spreadsheets pad such lines with separators, and quote comments.
bool holds_nothing(std::string_view line) {
  const size_t first = line.find_first_not_of(" \t\",;");
  return first == line.npos || line[first] == '#';
}

}  // namespace

Result<Table> Table::parse(std::string_view text, std::span<const std::string_view> required) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.find('\0') != text.npos)
    return fail(Errc::invalid, "it is not UTF-8 text; save it as CSV in UTF-8");
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  Table table;
  while (!text.empty()) {
    const std::string_view line = take_line(text);
    const size_t number = table.lines_.size() + 1;
    if (holds_nothing(line)) {
      table.lines_.push_back({number, {std::string{line}}});
      continue;
    }
    if (std::ranges::count(line, '"') % 2 != 0)
      return fail(Errc::invalid, "line {} leaves a quote open; keep each cell on one line", number);
    const bool is_row = !table.names_.empty();
    if (const size_t first = line.find_first_of(separators); !is_row && first != line.npos) {
      table.separator_ = line[first];
    }
    const Line& added = table.lines_.emplace_back(Line{number, split_cells(line, table.separator_), is_row});
    if (is_row) {
      if (added.cells.size() == table.names_.size()) continue;
      return fail(Errc::invalid, "line {} has {} cells, and the header has {}; start a comment with #",
                  number, added.cells.size(), table.names_.size());
    }
    table.header_ = number - 1;
    for (const std::string& cell : added.cells) table.names_.push_back(plain_value(cell));
    for (const std::string_view name : required) {
      const auto count = std::count(table.names_.begin(), table.names_.end(), name);
      if (count == 1) continue;
      return fail(Errc::invalid,
                  "the header, line {}, has {} column named {}; start any line above it with #", number,
                  count == 0 ? "no" : "more than one", quote(name));
    }
  }
  if (table.names_.empty()) return fail(Errc::invalid, "it has no header line");
  return table;
}

size_t Table::index_of(std::string_view column) const {
  return std::find(names_.begin(), names_.end(), column) - names_.begin();
}

std::string Table::value(const Line& row, std::string_view column) const {
  return plain_value(row.cells.at(index_of(column)));
}

std::string Table::with_column(std::string_view name, std::span<const uint32_t> values) const {
  const size_t column = index_of(name);
  std::string text;
  auto value = values.begin();
  for (const Line& line : lines_) {
    std::vector<std::string> cells = line.cells;
    if (line.is_row || &line == &lines_[header_]) {
      cells.resize(std::max(cells.size(), column + 1));
      cells[column] = line.is_row ? std::to_string(*value++) : std::string{name};
    }
    for (const std::string& cell : cells)
      text += printable_with_tabs(cell) + (&cell == &cells.back() ? '\n' : separator_);
  }
  return text;
}

}  // namespace fttt::bench
