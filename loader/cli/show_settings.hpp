// How the commands show the settings in a trailer.
#pragma once

#include <cmath>

#include "loader/artifact/settings.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/json.hpp"

namespace fttt::cli {

inline fttw::Settings readable_settings(std::string_view trailer) {
  const Result<fttw::Settings> settings = fttw::decode_trailer(trailer);
  if (!settings) warn("a model's settings are not shown: " + settings.error().message);
  return settings.value_or(fttw::Settings{});
}

inline bool is_exact_integer(double number) {
  return number == std::floor(number) && std::abs(number) <= 0x1p53;
}

// Each key has a string, a number, or an array of several numbers.
inline Json settings_json(std::string_view trailer) {
  const fttw::Settings settings = readable_settings(trailer);
  Json::object_t members;
  for (const fttw::Setting& setting : settings.all()) {
    Json numbers = Json::array();
    for (const double number : setting.numbers)
      numbers.push_back(is_exact_integer(number) ? Json(static_cast<int64_t>(number)) : Json(number));
    // The keys are distinct, so the search that emplace() would make is not needed.
    members.emplace_back(setting.key, setting.is_text()     ? Json(setting.text)
                                      : numbers.size() == 1 ? numbers[0]
                                                            : numbers);
  }
  return members;
}

// The shortest text that parses back to the same number. Most settings were fp32, which needs fewer digits.
inline std::string setting_number_text(double number) {
  if (is_exact_integer(number)) return std::to_string(static_cast<int64_t>(number));
  const auto narrow = static_cast<float>(number);
  return narrow == number ? fmt::format("{}", narrow) : fmt::format("{}", number);
}

inline void print_settings(std::string_view trailer) {
  constexpr size_t most_numbers = 6;
  const fttw::Settings settings = readable_settings(trailer);
  if (!settings.all().empty()) fmt::print("Settings:\n");
  for (const auto& [key, numbers, text] : settings.all()) {
    std::string value = printable(text);
    for (size_t i = 0; i < std::min(numbers.size(), most_numbers); ++i)
      value += (i == 0 ? "" : ", ") + setting_number_text(numbers[i]);
    if (numbers.size() > most_numbers) value += fmt::format(" and {} more", numbers.size() - most_numbers);
    fmt::print("  {:<44} {}\n", printable(key), value);
  }
}

}  // namespace fttt::cli
