// A model as the Hugging Face hub stores it: config.json, and safetensors shards with or without an index.
#include <algorithm>

#include "loader/convert/adopt_family.hpp"
#include "loader/convert/config_settings.hpp"
#include "loader/convert/container.hpp"
#include "loader/convert/quantised.hpp"
#include "loader/convert/shards.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

void warn_if_not_the_configured_file(Checkpoint& checkpoint) {
  const ModelSettings& settings = checkpoint.settings;
  if (settings.weights_file.empty()) return;
  const std::string configured = folder_of(settings.path) + settings.weights_file;
  const auto is_configured = [&](const std::string& path) { return same_file(configured, path); };
  if (is_configured(checkpoint.index_path) || is_configured(checkpoint.files.front().path())) return;
  checkpoint.warnings.push_back(fmt::format("{} says that the weights are in {}, so {} may be out of date",
                                            printable(settings.path), quote(settings.weights_file),
                                            printable(checkpoint.files.front().path())));
}

}  // namespace

Result<Checkpoint> open_hugging_face(const std::string& path, const std::string& folder,
                                     const std::string& family) {
  Checkpoint checkpoint;
  checkpoint.settings = FT_TRY(read_settings(folder));
  const ModelSettings& settings = checkpoint.settings;
  if (!settings.path.empty()) checkpoint.description_paths.push_back(settings.path);
  const bool generic = family == no_family;
  const auto stated = generic ? nullptr : stated_family(settings, family);
  if (!stated) return in_context(printable(path), stated.error());
  FT_TRY(load_weights(checkpoint, path));
  warn_if_not_the_configured_file(checkpoint);

  const auto is_known = [](const SourceTensor& tensor) { return parse_name(tensor.name).has_value(); };
  const bool has_family =
      !generic && (*stated != nullptr || std::ranges::any_of(checkpoint.tensors, is_known));
  checkpoint.naming = has_family ? Naming::family : generic ? Naming::generic : Naming::unknown;
  resolve_quantisation(checkpoint);
  if (!has_family) return checkpoint;

  if (!settings.problem.empty())
    return fail(Errc::invalid, "{}: {}", printable(settings.path), settings.problem);
  const auto adopted = adopt_family(checkpoint, *stated, !family.empty());
  if (!adopted) return in_context(printable(path), adopted.error());
  if (!settings.path.empty()) record_configuration(checkpoint);
  return checkpoint;
}

}  // namespace fttt::convert
