#include "runtime/cli/common/device_spec.hpp"

#include <algorithm>
#include <filesystem>

#include "runtime/backend/backend.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::cli {
namespace {

constexpr std::string_view fake_prefix = "fake:";
constexpr std::string_view state_key = "state=";

// npos if the spec has no such option.
size_t state_option_at(const std::string& spec) {
  if (!spec.starts_with(fake_prefix)) return spec.npos;
  const size_t found =
      fmt::format(",{}", spec.substr(fake_prefix.size())).find(fmt::format(",{}", state_key));
  return found == spec.npos ? found : fake_prefix.size() + found;
}

// A path in a folder that is not there, or to anything but a regular file, is left for the device to refuse.
bool would_become_state_file(const std::string& path) {
  namespace fs = std::filesystem;
  std::error_code failed;
  if (path.empty()) return false;
  if (fs::status(path, failed).type() != fs::file_type::not_found) return fs::file_size(path, failed) == 0;
  return fs::is_directory(fs::absolute(path, failed).parent_path(), failed);
}

// Empty if the spec names none.
std::string state_file_of(const std::string& spec) {
  const size_t option = state_option_at(spec);
  if (option == spec.npos) return {};
  const std::string rest = spec.substr(option + state_key.size());
  return rest.substr(0, rest.find(','));
}

}  // namespace

std::vector<std::string> state_files_of(const std::string& list, std::vector<std::string> others) {
  for (const std::string& spec : split_specs(list)) others.push_back(state_file_of(spec));
  return others;
}

bool ends_with_process(const std::string& list) {
  return std::ranges::any_of(split_specs(list), [](const std::string& spec) {
    return spec.starts_with("ttsim") || (spec.starts_with("fake") && state_file_of(spec).empty());
  });
}

Result<void> require_state_file(const std::string& list) {
  for (const std::string& path : state_files_of(list)) {
    if (!would_become_state_file(path)) continue;
    return fail(
        Errc::not_found,
        "no model is staged: the state file {} does not exist or is empty; check its name, or stage one",
        quote(path));
  }
  return {};
}

std::string spec_for_looking(const std::string& spec) {
  const Result<void> present = require_state_file(spec);
  if (present) return spec;
  warn(present.error().message);
  const size_t option = state_option_at(spec);
  const size_t comma = spec.find(',', option);
  return comma == spec.npos ? spec.substr(0, option - 1) : spec.substr(0, option) + spec.substr(comma + 1);
}

}  // namespace fttt::cli
