#include "tests/host/fuzz/targets.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "loader/artifact/artifact.hpp"
#include "loader/convert/convert.hpp"
#include "loader/npy/npy.hpp"
#include "runtime/base/text.hpp"

namespace fttt::fuzz {
namespace {

void promise(bool holds, std::string_view what) {
  if (holds) return;
  fmt::print(stderr, "broken promise: {}\n", what);
  std::abort();
}

template <class T>
bool accepted(const Result<T>& result) {
  if (!result) promise(printable(result.error().message) == result.error().message, "a message is printable");
  return result.has_value();
}

void put(const std::string& path, std::span<const std::byte> bytes) {
  promise(accepted(write_whole_file(path, {reinterpret_cast<const char*>(bytes.data()), bytes.size()})),
          "the scratch directory can be written");
}

// The options follow from the input's size, which leaves the input itself a plain checkpoint.
bool try_conversion(const std::string& source, uint64_t choice, const std::string& scratch,
                    const std::string& family = "") {
  const auto checkpoint = convert::open_checkpoint(source, family);
  if (!accepted(checkpoint)) return false;
  bool converted = false;
  for (const auto rope : {convert::Rope::source, convert::Rope::split_half, convert::Rope::gguf}) {
    convert::Options options;
    options.preset = static_cast<convert::Preset>(choice % 6);
    options.rope = rope;
    options.prediction_block = choice % 7 == 1 && rope == convert::Rope::gguf;
    if (choice % 5 == 1) options.roles = {{"*", fttw::Role::expert_up}};
    if (choice % 4 == 1) options.transposes = {{"*", true}};
    if (choice % 11 == 1) options.skips = {{"*s", true}};
    const auto plan = convert::make_plan(*checkpoint, options);
    if (!accepted(plan)) continue;
    const bool is_new =
        !converted || std::any_of(plan->origins.begin(), plan->origins.end(), [](auto& origin) {
          return origin.reordering.moves() || origin.first_column != 0;
        });
    if (!is_new || !accepted(convert::write_artifact(*checkpoint, *plan, scratch + "/out.fttw", 1))) continue;
    promise(accepted(fttw::Artifact::open(scratch + "/out.fttw")), "a conversion gives a valid artifact");
    converted = true;
  }
  return converted;
}

// The trailer's checksum would keep nearly every changed input from the reader of its records.
void try_setting_records(std::string_view file) {
  const size_t start = file.find("FTTWSETS");
  if (start == file.npos || file.size() - start <= fttw::trailer_header_bytes) return;
  const std::string_view records = file.substr(start + fttw::trailer_header_bytes);
  const auto settings = fttw::decode_setting_records(records);
  if (!accepted(settings)) return;
  const auto again = fttw::encode_trailer(*settings);
  promise(!again || again->substr(fttw::trailer_header_bytes) == records,
          "settings mean exactly their bytes");
}

template <class Value>
bool try_array(const Result<npy::Array<Value>>& array) {
  if (!accepted(array)) return false;
  uint64_t count = 1;
  for (const uint64_t extent : array->shape) count *= extent;
  promise(count == array->values.size(), "an array has as many values as its shape says");
  return true;
}

}  // namespace

bool try_fttw(std::span<const std::byte> input, const std::string&) {
  try_setting_records({reinterpret_cast<const char*>(input.data()), input.size()});
  const auto file = fttw::parse(input);
  if (!accepted(file)) return false;
  for (const fttw::Entry& entry : std::span{file->directory, file->header.tensor_count}) {
    // A copy of its own, so that a sanitizer sees a read that strays into a neighbour.
    const auto stored = input.subspan(entry.data_offset, entry.byte_count);
    const std::vector<std::byte> payload(stored.begin(), stored.end());
    promise(!fttw::dequantise(entry, payload).empty(), "a tensor has values");
  }
  return true;
}

bool try_gguf(std::span<const std::byte> input, const std::string& scratch) {
  const std::string path = scratch + "/model-00001-of-00002.gguf";
  put(path, input);
  put(scratch + "/model-00002-of-00002.gguf", input.subspan(input.size() / 2));
  return try_conversion(path, input.size(), scratch);
}

bool try_safetensors(std::span<const std::byte> input, const std::string& scratch) {
  for (const char* name : {"/config.json", "/model.safetensors.index.json"}) {
    std::remove((scratch + name).c_str());
    if (input.empty() || input[0] != std::byte{'{'}) continue;
    const size_t end = std::find(input.begin(), input.end(), std::byte{0}) - input.begin();
    put(scratch + name, input.first(end));
    input = input.subspan(std::min(end + 1, input.size()));
  }
  put(scratch + "/model.safetensors", input);
  const bool as_generic = try_conversion(scratch, input.size(), scratch, convert::no_family);
  return try_conversion(scratch, input.size(), scratch) || as_generic;
}

bool try_npy(std::span<const std::byte> input, const std::string&) {
  return try_array(npy::parse_floats(input)) || try_array(npy::parse_int64(input));
}

}  // namespace fttt::fuzz
