// Arguments that several commands take.
#pragma once

#include <algorithm>
#include <charconv>
#include <optional>
#include <string>
#include <vector>

namespace fttt::cli {

// In the order of ft_tt_fidelity, after the default.
inline const std::vector<std::string> fidelity_names = {"lofi", "hifi2", "hifi3", "hifi4"};

// From 1; an option that was not given is 0.
inline uint32_t choice_number(const std::vector<std::string>& names, const std::string& name) {
  return name.empty() ? 0 : 1 + (std::ranges::find(names, name) - names.begin());
}

// The items of a list as people and programs write one: "1,2,3", "1 2 3" or "[1, 2, 3]". Two commas in a row
// give an empty item.
inline std::vector<std::string_view> split_list(std::string_view text) {
  constexpr std::string_view blanks = " \t\r\n", separators = ", \t\r\n";
  const auto skip_blanks = [&] { text.remove_prefix(std::min(text.find_first_not_of(blanks), text.size())); };
  skip_blanks();
  text = text.substr(0, text.find_last_not_of(blanks) + 1);
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  std::vector<std::string_view> items;
  for (skip_blanks(); !text.empty(); skip_blanks()) {
    items.push_back(text.substr(0, text.find_first_of(separators)));
    text.remove_prefix(items.back().size());
    skip_blanks();
    if (text.starts_with(',')) text.remove_prefix(1);
  }
  return items;
}

// Decimal digits alone.
inline std::optional<uint32_t> whole_number(std::string_view text) {
  uint32_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  return error == std::errc{} && end == text.end() ? std::optional{number} : std::nullopt;
}

}  // namespace fttt::cli
