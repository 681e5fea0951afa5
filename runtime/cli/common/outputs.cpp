#include "runtime/cli/common/outputs.hpp"

#include <algorithm>
#include <filesystem>

#include "loader/sniff/replace.hpp"
#include "runtime/base/text.hpp"

namespace fttt::cli {
namespace {

bool same_place(const std::string& path, const std::string& other) {
  std::error_code failed;
  const auto place = [&](const std::string& name) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(name, failed), failed);
  };
  return !other.empty() && (same_file(path, other) || (place(path) == place(other) && !failed));
}

}  // namespace

Result<void> check_outputs(const std::vector<std::string>& outputs, std::vector<std::string> inputs) {
  for (const std::string& output : outputs) {
    if (output.empty()) continue;
    if (std::ranges::any_of(inputs, [&](const std::string& other) { return same_place(output, other); })) {
      return fail(Errc::invalid, "{} is also an input or another output, and would be overwritten",
                  quote(output));
    }
    FT_TRY(check_replaceable(output));
    inputs.push_back(output);
  }
  return {};
}

}  // namespace fttt::cli
