#include "loader/convert/shards.hpp"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>

#include "loader/convert/container.hpp"
#include "loader/convert/json_tree.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

Result<void> load_shards(Checkpoint& checkpoint, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) {
    const size_t index = checkpoint.files.size();
    WatchedFile file = FT_TRY(open_part(path, FileKind::safetensors, index + 1, paths.size()));
    auto tensors = read_safetensors(file, index);
    if (!tensors) return in_context(printable(path), tensors.error());
    FT_TRY(add_part(checkpoint, std::move(file), std::move(*tensors)));
  }
  return {};
}

Result<void> load_indexed(Checkpoint& checkpoint, const std::string& index_path, const JsonTree& shard_of) {
  if (shard_of.kind != JsonTree::Kind::object || shard_of.items.empty()) {
    return fail(Errc::invalid, "{} has no weight_map; download it again", printable(index_path));
  }
  std::set<std::string> paths;
  for (const JsonTree& item : shard_of.items) {
    if (item.text.empty() || item.text.size() > limits::name_bytes ||
        item.text.find_first_of({'/', '\0'}) != item.text.npos) {
      return fail(Errc::invalid, "{} puts tensor {} in {}, which is not a file name in its folder",
                  printable(index_path), quote(item.key), quote(item.text));
    }
    paths.insert(folder_of(index_path) + item.text);
    if (paths.size() > limits::files) {
      return fail(Errc::invalid, "{} names more shards than the limit of {}", printable(index_path),
                  limits::files);
    }
  }
  checkpoint.index_path = index_path;
  FT_TRY(load_shards(checkpoint, {paths.begin(), paths.end()}));

  std::set<std::string_view> found;
  for (const SourceTensor& tensor : checkpoint.tensors) found.insert(tensor.stored_name);
  for (const JsonTree& item : shard_of.items) {
    if (!found.contains(item.key)) {
      return fail(Errc::invalid, "{} promises tensor {}, which is missing from {}; download both again",
                  printable(index_path), quote(item.key), quote(item.text));
    }
  }
  return {};
}

Result<void> load_by_name(Checkpoint& checkpoint, const std::string& path) {
  const auto part = PartName::parse(path);
  if (!part) return load_shards(checkpoint, {path});
  if (part->count > limits::files) return too_many_parts(path, part->count);
  std::vector<std::string> paths;
  for (uint64_t number = 1; number <= part->count; ++number) paths.push_back(part->path_of(number));
  return load_shards(checkpoint, paths);
}

// The shards in which the index puts the checkpoint's tensors; empty unless they are some, but not all, of
// those that it lists.
std::set<std::string_view> shards_covering(const Checkpoint& checkpoint, const JsonTree& shard_of) {
  std::map<std::string_view, std::string_view> listed;
  for (const JsonTree& item : shard_of.items) listed[item.key] = item.text;
  std::set<std::string_view> shards;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    const auto found = listed.find(tensor.stored_name);
    if (found == listed.end() || checkpoint.tensors.size() >= listed.size()) return {};
    shards.insert(found->second);
  }
  return shards;
}

bool any_shard_exists(const std::string& folder, const JsonTree& shard_of) {
  std::set<std::string_view> shards;
  for (const JsonTree& item : shard_of.items) {
    if (!item.text.empty() && shards.size() < limits::files) shards.insert(item.text);
  }
  return std::ranges::any_of(shards, [&](std::string_view shard) {
    return access((folder + std::string{shard}).c_str(), F_OK) == 0;
  });
}

// Any one shard stands for the model: its index names the others or, with none, its own name does. A file
// that the index does not name may be the whole model in another form, or a shard that was renamed.
Result<void> load_beside_index(Checkpoint& checkpoint, const std::string& path,
                               const std::string& index_path) {
  const std::string folder = folder_of(path), name = path.substr(folder.size());
  const bool is_configured = path == folder_of(checkpoint.settings.path) + checkpoint.settings.weights_file;
  // transformers reads such a file without a look at the index, which save_pretrained may have left behind.
  const bool is_whole = name == "model.safetensors" || is_configured;
  checkpoint.description_paths.push_back(index_path);
  const auto index = read_json_object(index_path);
  if (!index) return is_whole ? load_by_name(checkpoint, path) : Failure{index.error()};

  const JsonTree& shard_of = (*index)["weight_map"];
  const auto is_this_file = [&](const JsonTree& item) { return item.text == name; };
  if (!is_configured && std::ranges::any_of(shard_of.items, is_this_file))
    return load_indexed(checkpoint, index_path, shard_of);

  FT_TRY(load_by_name(checkpoint, path));
  if (is_configured || (is_whole && !any_shard_exists(folder, shard_of))) return {};
  const auto shards = shards_covering(checkpoint, shard_of);
  if (shards.empty() || (is_whole && shards.size() > 1)) {
    if (is_whole) {
      checkpoint.warnings.push_back(fmt::format(
          "reading {}, as transformers would, and not the shards beside it; name {} to read those",
          printable(path), printable(index_path)));
    }
    return {};
  }
  return fail(Errc::invalid,
              "{} holds only {} of the {} tensors that {} lists; if it is a shard, name it {} again",
              printable(path), checkpoint.tensors.size(), shard_of.items.size(), printable(index_path),
              quote(shard_of[checkpoint.tensors.front().stored_name].text));
}

Result<void> load_files(Checkpoint& checkpoint, const std::string& path) {
  if (path.ends_with(".index.json")) {
    checkpoint.description_paths.push_back(path);
    const JsonTree index = FT_TRY(read_json_object(path));
    return load_indexed(checkpoint, path, index["weight_map"]);
  }
  const std::string& configured = checkpoint.settings.weights_file;
  const bool has_own_index = configured.ends_with(".index.json") && folder_of(configured).empty();
  const std::string index_path =
      folder_of(path) + (has_own_index ? configured : "model.safetensors.index.json");
  return is_present(index_path) ? load_beside_index(checkpoint, path, index_path)
                                : load_by_name(checkpoint, path);
}

}  // namespace

Result<void> load_weights(Checkpoint& checkpoint, const std::string& path) {
  FT_TRY(load_files(checkpoint, path));
  std::map<std::string_view, size_t> file_of;
  for (const SourceTensor& tensor : checkpoint.tensors) {
    const size_t file = tensor.pieces[0].file;
    const auto [first, is_new] = file_of.try_emplace(tensor.stored_name, file);
    if (is_new) continue;
    return fail(Errc::invalid, "two tensors are named {}, in {} and {}; download the model again",
                quote(tensor.stored_name), printable(checkpoint.files[first->second].path()),
                printable(checkpoint.files[file].path()));
  }
  return {};
}

}  // namespace fttt::convert
