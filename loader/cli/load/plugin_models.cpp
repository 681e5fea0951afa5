#include "loader/cli/load/plugin_models.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

namespace fttt::cli {

std::string shown_name(std::string_view staged_name) {
  const auto digits = [](size_t count) {
    std::string pattern;
    while (count-- > 0) pattern += "[0-9a-f]";
    return pattern;
  };
  // A card that is opened alone shows its part of a list's model under a longer name.
  const std::string name{staged_name.substr(0, staged_name.find(" (part "))};
  const auto matches = [&](const std::string& pattern) {
    return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME) == 0;
  };
  if (matches("ggml/" + digits(32))) return "ggml/ungrouped";
  if (matches(fmt::format("ggml/{}/[0-9]*-{}", digits(8), digits(32))))
    return name.substr(0, name.rfind('/'));
  return std::string{staged_name};
}

}  // namespace fttt::cli
