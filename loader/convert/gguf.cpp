// GGUF versions 2 and 3, whole or split: key-value metadata, a tensor table, padding, then the tensors.
#include <algorithm>
#include <bit>
#include <map>
#include <set>

#include "loader/convert/container.hpp"
#include "loader/convert/gguf_blocks.hpp"
#include "loader/convert/gguf_metadata.hpp"
#include "loader/convert/gguf_roles.hpp"
#include "loader/convert/gguf_shapes.hpp"
#include "loader/convert/recorded_settings.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

struct GgufPart {
  GgufMetadata metadata;
  std::vector<SourceTensor> tensors;

  uint64_t number(const std::string& key) const { return metadata.number(key); }
};

// Forks of llama.cpp give other meanings to the numbers that it does not use.
constexpr ElementType type_of_unknown_size{UINT32_MAX, "unknown", 1, 0};

// Its offset is still relative to the first tensor.
Result<SourceTensor> read_tensor_record(GgufCursor& cursor, size_t file_index) {
  SourceTensor tensor{};
  tensor.name = tensor.stored_name = FT_TRY(cursor.name());
  const uint64_t rank = FT_TRY(cursor.number(4));
  if (rank > limits::rank) {
    return fail(Errc::invalid, "tensor {} has {} dimensions; the limit is {}", quote(tensor.name), rank,
                limits::rank);
  }
  for (uint64_t axis = 0; axis < rank; ++axis) tensor.dims.push_back(FT_TRY(cursor.number(8)));
  if (rank == 0) tensor.dims = {1};

  const auto type_number = static_cast<uint32_t>(FT_TRY(cursor.number(4)));
  tensor.type = is_index_table(tensor.name) ? find_index_type(type_number) : nullptr;
  if (tensor.type == nullptr) tensor.type = find_element_type(type_number);
  if (tensor.type == nullptr || tensor.type->decode == nullptr) {
    tensor.fault = fmt::format(
        "tensor {} has the unsupported type {}; use a file that llama.cpp's own llama-quantize wrote, or "
        "--skip it",
        quote(tensor.name),
        tensor.type ? std::string{tensor.type->name} : fmt::format("number {}", type_number));
    tensor.type = &type_of_unknown_size;
  }
  tensor.pieces = {{file_index, FT_TRY(cursor.number(8))}};
  return tensor;
}

Result<void> check_version(uint64_t version) {
  if (version == 2 || version == 3) return {};
  if (version == 2 << 24 || version == 3 << 24) {
    return fail(Errc::unsupported, "it is a big-endian GGUF; download the usual little-endian one");
  }
  return fail(Errc::unsupported, "GGUF version {} is not supported; use a file of version 2 or 3", version);
}

// The format asks for a multiple of 8, and llama.cpp for a power of two. Either will do.
Result<uint64_t> alignment_of(const GgufPart& part) {
  constexpr uint64_t default_alignment = 32;
  if (!part.metadata.has("general.alignment")) return default_alignment;
  const uint64_t alignment = part.number("general.alignment");
  if (alignment == 0 || alignment > UINT32_MAX || (alignment % 8 != 0 && !std::has_single_bit(alignment))) {
    return fail(Errc::invalid, "damaged: general.alignment is {}, not a 32-bit power of two or multiple of 8",
                alignment);
  }
  return alignment;
}

// Padding is zeros. Data is not, so its start is enough to tell them apart.
Result<bool> is_padding(const InputFile& file, uint64_t start, uint64_t end) {
  constexpr uint64_t most_bytes = 4 << 20;
  std::vector<std::byte> bytes(std::min(end - start, most_bytes));
  FT_TRY(file.read_at(start, bytes));
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == std::byte{0}; });
}

// A download that was resumed at the wrong place has a sound header, and every later tensor shifted. The only
// sign is that data runs on past the last tensor. `header_end` is before the header's own padding.
Result<void> check_unclaimed_bytes(const InputFile& file, std::span<const SourceTensor> tensors,
                                   uint64_t header_end, uint64_t alignment) {
  std::multimap<uint64_t, const SourceTensor*> by_offset;
  for (const SourceTensor& tensor : tensors) by_offset.emplace(tensor.pieces[0].offset, &tensor);
  uint64_t end = header_end;
  bool is_end_known = true;
  const SourceTensor *last = nullptr, *before_gap = nullptr;
  const auto data_follows = [&](uint64_t next) -> Result<bool> {
    if (next <= round_up(end, alignment) || !is_end_known) return false;
    return !FT_TRY(is_padding(file, end, next));
  };
  for (const auto& [offset, tensor] : by_offset) {
    if (before_gap == nullptr && FT_TRY(data_follows(offset))) before_gap = last;
    const uint64_t bytes = FT_TRY(stored_bytes(*tensor));
    end = std::max(end, offset + bytes);
    is_end_known = bytes != 0;
    last = tensor;
  }
  if (FT_TRY(data_follows(file.size()))) {
    return fail(
        Errc::invalid,
        "too long: it has {} bytes, but its tensors end at {} and what follows is not padding; a badly "
        "resumed download looks like that, so delete it and download it again",
        file.size(), end);
  }
  if (before_gap != nullptr) {
    warn(
        fmt::format("{} has data after tensor {} that belongs to no tensor; its shape or type may be damaged",
                    printable(file.path()), quote(before_gap->name)));
  }
  return {};
}

Result<GgufPart> parse_part(const InputFile& file, size_t file_index) {
  GgufCursor cursor{file};
  FT_TRY(cursor.skip(std::string_view{"GGUF"}.size()));
  const uint64_t version = FT_TRY(cursor.number(4));
  FT_TRY(check_version(version));
  const uint64_t tensors = FT_TRY(cursor.count("tensors", limits::tensors));
  const uint64_t keys = FT_TRY(cursor.count("metadata keys", limits::gguf_keys));

  GgufPart part;
  part.metadata = FT_TRY(GgufMetadata::read(cursor, keys));
  for (uint64_t i = 0; i < tensors; ++i)
    part.tensors.push_back(FT_TRY(read_tensor_record(cursor, file_index)));

  const uint64_t alignment = FT_TRY(alignment_of(part));
  const uint64_t data_start = round_up(cursor.position(), alignment);
  for (SourceTensor& tensor : part.tensors) {
    uint64_t& offset = tensor.pieces[0].offset;
    if (offset % alignment != 0 || !checked_add(data_start, offset)) {
      return fail(Errc::invalid, "damaged: tensor {} cannot be at offset {} with an alignment of {}",
                  quote(tensor.name), offset, alignment);
    }
    offset += data_start;
  }
  FT_TRY(check_extents(part.tensors, file.size()));
  FT_TRY(check_unclaimed_bytes(file, part.tensors, cursor.position(), alignment));
  return part;
}

// Adds the file and its tensors to the checkpoint, and gives its metadata.
Result<GgufPart> load_part(Checkpoint& checkpoint, const std::string& path, uint64_t number, uint64_t count) {
  WatchedFile file = FT_TRY(open_part(path, FileKind::gguf, number, count));
  auto part = parse_part(file, checkpoint.files.size());
  if (!part) return in_context(printable(path), part.error());
  FT_TRY(add_part(checkpoint, std::move(file), std::move(part->tensors)));
  return part;
}

// A scale that llama.cpp applies to the product is a tensor like any other here, so a product lacks it.
void warn_of_outer_scales(const Checkpoint& checkpoint) {
  constexpr std::string_view weight = ".weight";
  std::set<std::string_view> names;
  for (const SourceTensor& tensor : checkpoint.tensors) names.insert(tensor.name);
  for (const SourceTensor& tensor : checkpoint.tensors) {
    if (tensor.type->name != "NVFP4" || !tensor.name.ends_with(weight)) continue;
    const std::string scale = tensor.name.substr(0, tensor.name.size() - weight.size()) + ".scale";
    if (!names.contains(scale)) continue;
    warn(fmt::format(
        "as in the GGUF, products with {} and its like must still be multiplied by {} and its like",
        quote(tensor.name), quote(scale)));
    return;
  }
}

// Call it once every part's tensors are in the checkpoint.
void describe_model(Checkpoint& checkpoint, const GgufMetadata& metadata) {
  checkpoint.architecture = metadata.architecture();
  checkpoint.block_count = metadata.number(metadata.key_of("block_count"));
  checkpoint.heads = metadata.heads(0);
  const uint64_t layers = std::max(metadata.length(metadata.key_of("attention.head_count")),
                                   metadata.length(metadata.key_of("attention.head_count_kv")));
  for (uint64_t layer = 0; layer < std::min(layers, limits::tensors); ++layer)
    checkpoint.layer_heads.push_back(metadata.heads(layer));

  const std::string sections = metadata.key_of("rope.dimension_sections");
  checkpoint.has_rotary_sections = metadata.item(sections, 0) != 0 && metadata.item(sections, 1) != 0;
  check_gguf_shapes(checkpoint.tensors, metadata);
  warn_of_outer_scales(checkpoint);
  record_gguf_settings(checkpoint, metadata);
}

Result<Checkpoint> open_split(const std::string& path, const GgufPart& given) {
  const uint64_t count = given.number("split.count"), tensors = given.number("split.tensors.count");
  const auto name = PartName::parse(path);
  if (!name || name->count != count) {
    return fail(Errc::invalid,
                "{} is part {} of a GGUF split in {}, but the others cannot be found from its name; "
                "name the parts NAME-00001-of-{:05}.gguf and so on",
                printable(path), given.number("split.no") + 1, count, count);
  }
  Checkpoint checkpoint;
  GgufMetadata metadata;  // Only the first part describes the model.
  for (uint64_t number = 1; number <= count; ++number) {
    const GgufPart part = FT_TRY(load_part(checkpoint, name->path_of(number), number, count));
    if (part.number("split.no") + 1 != number || part.number("split.count") != count ||
        part.number("split.tensors.count") != tensors) {
      return fail(Errc::invalid,
                  "{} is not part {} of this model: it says it is part {} of {}, of {} tensors in all",
                  printable(name->path_of(number)), number, part.number("split.no") + 1,
                  part.number("split.count"), part.number("split.tensors.count"));
    }
    if (number == 1) metadata = part.metadata;
  }
  if (tensors != 0 && tensors != checkpoint.tensors.size()) {
    return fail(Errc::invalid,
                "the parts of {} hold {} tensors, not the {} they claim; download them all again",
                printable(path), checkpoint.tensors.size(), tensors);
  }
  describe_model(checkpoint, metadata);
  return checkpoint;
}

}  // namespace

Result<Checkpoint> open_gguf(const std::string& path) {
  Checkpoint checkpoint;
  const GgufPart part = FT_TRY(load_part(checkpoint, path, 1, 1));
  if (part.number("split.count") > 1) return open_split(path, part);
  describe_model(checkpoint, part.metadata);
  return checkpoint;
}

}  // namespace fttt::convert
