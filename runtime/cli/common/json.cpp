#include "runtime/cli/common/json.hpp"

#include <fmt/core.h>

#include <cmath>

#include "runtime/base/text.hpp"

namespace fttt::cli {
namespace {

void drop_needless_points(Json& json) {
  constexpr double least_with_exponent = 1e16;
  if (json.is_structured()) {
    for (Json& item : json) drop_needless_points(item);
  } else if (json.is_number_float()) {
    const auto value = json.get<double>();
    if (value == std::trunc(value) && std::abs(value) < least_with_exponent)
      json = static_cast<int64_t>(value);
  }
}

}  // namespace

// The lines of an indented dump are joined, since only that form has a space after each colon.
std::string json_line(Json json) {
  drop_needless_points(json);
  std::string line;
  for (const char letter : json.dump(0, ' ', false, Json::error_handler_t::replace)) {
    if (letter != '\n') line += letter;
    if (letter == '\n' && line.ends_with(',')) line += ' ';
  }
  return printable(line) + '\n';  // Its spellings are also JSON's escapes.
}

void print(Json json) { fmt::print("{}", json_line(std::move(json))); }

}  // namespace fttt::cli
