// Finding the checkpoint that a path means.
#include "loader/convert/checkpoint.hpp"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <set>

#include "loader/convert/container.hpp"
#include "runtime/base/standard_streams.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

bool is_folder(const std::string& path) {
  struct stat status;
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

// Hidden names are left out: macOS puts a "._" twin beside every file on a foreign disk.
Result<std::set<std::string>> visible_names(const std::string& folder) {
  const std::unique_ptr<DIR, int (*)(DIR*)> listing{
      above_standard_streams([&] { return opendir(folder.c_str()); }), closedir};
  if (!listing) return file_failure("list", folder, errno);
  std::set<std::string> names;
  while (const dirent* entry = readdir(listing.get())) {
    if (entry->d_name[0] != '.') names.insert(entry->d_name);
  }
  return names;
}

// The names that end so, with one part standing for all the parts of a model.
std::vector<std::string> models_ending(const std::set<std::string>& names, std::string_view ending) {
  std::vector<std::string> models;
  std::set<std::string> first_parts;
  for (const std::string& name : names) {
    const auto part = PartName::parse(name);
    if (name.ends_with(ending) && (!part || first_parts.insert(part->path_of(1)).second))
      models.push_back(name);
  }
  return models;
}

// The hub's cache keeps each revision under snapshots/, and names the current one in refs/main.
Result<std::string> current_snapshot(const std::string& folder) {
  constexpr uint64_t max_reference_bytes = 256;
  const std::string snapshots = folder + "snapshots/";
  if (is_present(folder + "refs/main")) {
    const std::string revision = FT_TRY(read_whole_file(folder + "refs/main", max_reference_bytes));
    return snapshots + revision.substr(0, revision.find_first_of("\r\n")) + "/";
  }
  const auto revisions = FT_TRY(visible_names(snapshots));
  if (revisions.size() != 1) {
    return fail(Errc::invalid, "{} holds {} revisions; name one", printable(snapshots), revisions.size());
  }
  return snapshots + *revisions.begin() + "/";
}

// The file that config.json names; empty if it names none. Its other faults are reported only if it is
// needed.
Result<std::string> configured_weights(const std::string& folder) {
  const auto settings = read_settings(folder);
  if (!settings || settings->weights_file.empty()) return "";
  const std::string& name = settings->weights_file;
  if (name.starts_with('/') || ("/" + name).find("/../") != name.npos || name.find('\0') != name.npos) {
    return fail(Errc::invalid, "{} gives transformers_weights as {}, which is not a file in its folder",
                printable(settings->path), quote(name));
  }
  if (!is_present(folder + name)) {
    return fail(Errc::io, "{} says that the weights are in {}, which is missing; download it",
                printable(settings->path), quote(name));
  }
  return folder + name;
}

// With its final slash.
Result<std::string> models_folder(std::string folder) {
  if (folder.empty()) folder = "./";
  if (!folder.ends_with('/')) folder += '/';
  if (is_folder(folder + "snapshots") && is_folder(folder + "blobs")) return current_snapshot(folder);
  return folder;
}

Result<std::string> model_in_folder(const std::string& folder) {
  const auto names = FT_TRY(visible_names(folder));
  // A folder of GGUF files often has a copy of the original's config.json.
  if (models_ending(names, ".gguf").empty() || !models_ending(names, ".safetensors").empty()) {
    std::string configured = FT_TRY(configured_weights(folder));
    if (!configured.empty()) return configured;
  }

  // In the order that transformers looks.
  for (const char* usual : {"model.safetensors", "model.safetensors.index.json"}) {
    if (names.contains(usual)) return folder + usual;
  }
  for (const char* ending : {".safetensors.index.json", ".safetensors", ".gguf"}) {
    const auto models = models_ending(names, ending);
    if (models.size() == 1) return folder + models[0];
    if (models.size() > 1) {
      return fail(Errc::invalid, "{} holds {} models, such as {} and {}; name the file to convert",
                  printable(folder), models.size(), quote(models[0]), quote(models[1]));
    }
  }
  for (const std::string& name : names) {
    if (name.ends_with(".pth") || name.ends_with(".pt") || name.starts_with("pytorch_model")) {
      return fail(Errc::invalid, "{} has its weights only in {}, {}; download them as safetensors or GGUF",
                  printable(folder), quote(name), describe(FileKind::pytorch_zip));
    }
  }
  return fail(Errc::invalid, "{} holds no .safetensors or .gguf file; download the model's weights into it",
              printable(folder));
}

}  // namespace

Heads Heads::with_defaults(uint64_t model_width) const {
  Heads heads = *this;
  if (heads.keys == 0) heads.keys = queries;
  if (heads.rows == 0 && queries != 0) heads.rows = model_width / queries;
  if (heads.rotary_rows == 0) heads.rotary_rows = heads.rows;
  return heads;
}

Result<Checkpoint> open_checkpoint(const std::string& path, const std::string& family) {
  std::string model = path, folder = folder_of(path);
  if (is_folder(path) || (path == folder + "config.json" && is_present(path))) {
    folder = FT_TRY(models_folder(is_folder(path) ? path : folder));
    model = FT_TRY(model_in_folder(folder));
  }
  if (model.ends_with(".index.json")) return open_hugging_face(model, folder, family);

  // A link to nothing is what the hub's cache shows of a download that never finished.
  struct stat status;
  if (stat(model.c_str(), &status) != 0 && errno == ENOENT && is_present(model)) {
    return fail(Errc::io, "{} is missing: it is a link to nothing; download it again", printable(model));
  }
  const InputFile file = FT_TRY(InputFile::open(model));
  const FileKind kind = FT_TRY(kind_of(file));
  if (kind == FileKind::safetensors) return open_hugging_face(model, folder, family);
  if (kind != FileKind::gguf) return not_a_checkpoint(file, kind);
  if (!family.empty()) {
    return fail(Errc::invalid, "{} is a GGUF file, which names its own family; drop {}", printable(model),
                family == no_family ? "--generic" : "--family");
  }
  return open_gguf(model);
}

}  // namespace fttt::convert
