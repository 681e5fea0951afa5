// Builds the one object that --json prints. Members keep their order.
//
//   Json::object().set("name", name).set("shape", Json::array().push(k).push(n))
#pragma once

#include <concepts>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fttt::cli {

class Json {
 public:
  Json(std::nullptr_t = nullptr) : text_{"null"} {}
  template <std::same_as<bool> T>
  Json(T value) : text_{value ? "true" : "false"} {}
  template <std::integral T>
  requires(!std::same_as<T, bool>) Json(T value) : text_{std::to_string(value)} {}
  Json(double value);  // JSON has no infinity or NaN: they become null.
  Json(std::string_view text);
  Json(const std::string& text) : Json{std::string_view{text}} {}
  Json(const char* text) : Json{std::string_view{text}} {}
  template <class T>
  Json(const std::optional<T>& value) : Json{value ? Json(*value) : Json()} {}
  template <class T>
  Json(const std::vector<T>& values) : Json{array()} {
    for (const T& value : values) push(value);
  }

  static Json object();
  static Json array();

  Json& set(std::string_view key, const Json& value);  // Each key once.
  Json& push(const Json& value);

  const std::string& text() const { return text_; }

 private:
  Json& append(std::string_view item);

  std::string text_;
};

// Prints it on one line of standard output.
void print(const Json& json);

}  // namespace fttt::cli
