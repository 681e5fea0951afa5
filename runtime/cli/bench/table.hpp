// A CSV file that is read by column name and printed again with one more column.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::bench {

// Cells are separated by whichever of comma, semicolon and tab the header uses. Lines that start with # are
// comments. Names and values are compared without case, quotes or surrounding blanks.
class Table {
 public:
  struct Line {
    size_t number = 0;
    std::vector<std::string> cells;  // As written. A comment or an empty line is one cell.
    bool is_row = false;
  };

  // The header is the first line that is not a comment, and must have each of `required` once.
  static Result<Table> parse(std::string_view text, std::span<const std::string_view> required);

  const std::vector<Line>& lines() const { return lines_; }
  std::string value(const Line& row, std::string_view column) const;

  // The text with `values`, one for each row, in the column `name`, which is added if it is new.
  std::string with_column(std::string_view name, std::span<const uint32_t> values) const;

 private:
  size_t index_of(std::string_view column) const;

  char separator_ = ',';
  size_t header_ = 0;  // An index into lines_.
  std::vector<std::string> names_;
  std::vector<Line> lines_;
};

}  // namespace fttt::bench
