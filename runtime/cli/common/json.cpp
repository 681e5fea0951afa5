#include "runtime/cli/common/json.hpp"

#include <fmt/core.h>

#include <cmath>

#include "runtime/base/text.hpp"

namespace fttt::cli {

Json::Json(double value) : text_{std::isfinite(value) ? fmt::format("{}", value) : "null"} {}

Json::Json(std::string_view text) : text_{json_string(text)} {}

Json Json::object() {
  Json json;
  json.text_ = "{}";
  return json;
}

Json Json::array() {
  Json json;
  json.text_ = "[]";
  return json;
}

Json& Json::set(std::string_view key, const Json& value) {
  return append(fmt::format("{}: {}", json_string(key), value.text_));
}

Json& Json::push(const Json& value) { return append(value.text_); }

Json& Json::append(std::string_view item) {
  const bool is_first = text_.size() == 2;
  text_.insert(text_.size() - 1, fmt::format("{}{}", is_first ? "" : ", ", item));
  return *this;
}

void print(const Json& json) { fmt::print("{}\n", json.text()); }

}  // namespace fttt::cli
