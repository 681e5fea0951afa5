// The one object that --json prints. Members keep their order.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

template <class T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(ordered_json& json, const std::optional<T>& value) {
    if (value) json = *value;
  }
};

namespace fttt::cli {

using Json = nlohmann::ordered_json;

// One line that is safe to show, with its line feed. A whole number has no point, so that any reader may take
// it as an integer. Infinity and NaN become null, and bytes that are not UTF-8 become U+FFFD.
std::string json_line(Json json);

// Prints json_line() on standard output.
void print(Json json);

}  // namespace fttt::cli
