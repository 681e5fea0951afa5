// GGUF versions 2 and 3, whole or split: key-value metadata, a tensor table, padding, then the tensors.
#include <algorithm>
#include <bit>
#include <cstring>
#include <map>

#include "loader/convert/container.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

// Reads a file's header in order, through a small buffer: the tokenizer in it can take many megabytes.
class Cursor {
 public:
  explicit Cursor(const InputFile& file) : file_{file} {}

  uint64_t position() const { return position_; }

  Result<void> skip(uint64_t bytes) {
    if (!fits_within(position_, bytes, file_.size())) {
      return fail(Errc::invalid, "truncated: it ends inside its header, after {} bytes; download it again",
                  file_.size());
    }
    position_ += bytes;
    return {};
  }

  // Valid until the next call.
  Result<std::string_view> take(size_t bytes) {
    const uint64_t start = position_;
    FT_TRY(skip(bytes));
    if (position_ > buffer_start_ + buffer_.size()) {
      buffer_.resize(std::min<uint64_t>(std::max(bytes, buffer_bytes), file_.size() - start));
      buffer_start_ = start;
      FT_TRY(file_.read_at(start, std::as_writable_bytes(std::span{buffer_})));
    }
    return std::string_view{buffer_}.substr(start - buffer_start_, bytes);
  }

  Result<uint64_t> number(size_t bytes) {
    uint64_t value = 0;
    std::memcpy(&value, FT_TRY(take(bytes)).data(), bytes);
    return value;
  }

  Result<uint64_t> count(std::string_view of_what, uint64_t limit) {
    const uint64_t value = FT_TRY(number(8));
    if (value > limit) return fail(Errc::invalid, "it claims {} {}; the limit is {}", value, of_what, limit);
    return value;
  }

  Result<std::string> name() {
    const uint64_t bytes = FT_TRY(count("bytes in a name", limits::name_bytes));
    return std::string{FT_TRY(take(bytes))};
  }

 private:
  static constexpr size_t buffer_bytes = 64 * 1024;

  const InputFile& file_;
  std::string buffer_;
  uint64_t buffer_start_ = 0, position_ = 0;
};

struct ValueType {
  enum class Kind { natural, integer, other, string, array };
  Kind kind;
  uint32_t bytes;
};

Result<ValueType> read_value_type(Cursor& cursor) {
  using enum ValueType::Kind;
  static constexpr ValueType types[] = {{natural, 1}, {integer, 1}, {natural, 2}, {integer, 2}, {natural, 4},
                                        {integer, 4}, {other, 4},   {other, 1},   {string, 0},  {array, 0},
                                        {natural, 8}, {integer, 8}, {other, 8}};
  const uint64_t number = FT_TRY(cursor.number(4));
  if (number >= std::size(types)) return fail(Errc::invalid, "damaged: unknown metadata type {}", number);
  return types[number];
}

Result<void> skip_array(Cursor& cursor, uint64_t depth) {
  if (depth > limits::nesting) {
    return fail(Errc::invalid, "its metadata nests arrays deeper than the limit of {}", limits::nesting);
  }
  const ValueType type = FT_TRY(read_value_type(cursor));
  const uint64_t items = FT_TRY(cursor.count("items in an array", limits::gguf_array_items));
  if (type.bytes != 0) return cursor.skip(items * type.bytes);
  for (uint64_t i = 0; i < items; ++i) {
    if (type.kind == ValueType::Kind::array) {
      FT_TRY(skip_array(cursor, depth + 1));
    } else {
      const uint64_t bytes = FT_TRY(cursor.count("bytes in a string", limits::gguf_string_bytes));
      FT_TRY(cursor.skip(bytes));
    }
  }
  return {};
}

struct GgufPart {
  std::string architecture;
  std::map<std::string, std::optional<uint64_t>> numbers;  // Every key; only natural numbers have a value.
  std::vector<SourceTensor> tensors;

  uint64_t number(const std::string& key) const {
    const auto found = numbers.find(key);
    return found == numbers.end() ? 0 : found->second.value_or(0);
  }
};

Result<void> read_key(Cursor& cursor, GgufPart& part) {
  using enum ValueType::Kind;
  const std::string key = FT_TRY(cursor.name());
  const auto [slot, is_new] = part.numbers.try_emplace(key);
  if (!is_new) return fail(Errc::invalid, "damaged: metadata key {} appears twice", quote(key));

  const ValueType type = FT_TRY(read_value_type(cursor));
  if (type.kind == array) return skip_array(cursor, 1);
  if (type.kind == string && key == "general.architecture") {
    part.architecture = FT_TRY(cursor.name());
  } else if (type.kind == string) {
    const uint64_t bytes = FT_TRY(cursor.count("bytes in a string", limits::gguf_string_bytes));
    FT_TRY(cursor.skip(bytes));
  } else {
    const uint64_t value = FT_TRY(cursor.number(type.bytes));
    const bool top_bit = value >> (8 * type.bytes - 1) != 0;
    if (type.kind == natural || (type.kind == integer && !top_bit)) slot->second = value;
  }
  return {};
}

// Its offset is still relative to the first tensor.
Result<SourceTensor> read_tensor_record(Cursor& cursor, size_t file_index) {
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
  tensor.type = find_element_type(type_number);
  if (tensor.type == nullptr || tensor.type->decode == nullptr) {
    return fail(Errc::unsupported,
                "tensor {} has the unsupported type {}; use a file that llama-quantize wrote",
                quote(tensor.name),
                tensor.type ? std::string{tensor.type->name} : fmt::format("number {}", type_number));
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
  if (!part.numbers.contains("general.alignment")) return default_alignment;
  const uint64_t alignment = part.number("general.alignment");
  if (alignment == 0 || alignment > UINT32_MAX || (alignment % 8 != 0 && !std::has_single_bit(alignment))) {
    return fail(Errc::invalid, "damaged: general.alignment is {}, not a 32-bit power of two or multiple of 8",
                alignment);
  }
  return alignment;
}

Result<GgufPart> parse_part(const InputFile& file, size_t file_index) {
  Cursor cursor{file};
  FT_TRY(cursor.skip(std::string_view{"GGUF"}.size()));
  const uint64_t version = FT_TRY(cursor.number(4));
  FT_TRY(check_version(version));
  const uint64_t tensors = FT_TRY(cursor.count("tensors", limits::tensors));
  const uint64_t keys = FT_TRY(cursor.count("metadata keys", limits::gguf_keys));

  GgufPart part;
  for (uint64_t i = 0; i < keys; ++i) FT_TRY(read_key(cursor, part));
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

void describe_model(Checkpoint& checkpoint, const GgufPart& part) {
  const auto number = [&](const char* key) { return part.number(part.architecture + "." + key); };
  checkpoint.architecture = part.architecture;
  checkpoint.block_count = number("block_count");
  checkpoint.heads = Heads{.queries = number("attention.head_count"),
                           .keys = number("attention.head_count_kv"),
                           .rows = number("attention.key_length"),
                           .rotary_rows = number("rope.dimension_count")}
                         .with_defaults(number("embedding_length"));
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
  for (uint64_t number = 1; number <= count; ++number) {
    const GgufPart part = FT_TRY(load_part(checkpoint, name->path_of(number), number, count));
    if (part.number("split.no") + 1 != number || part.number("split.count") != count ||
        part.number("split.tensors.count") != tensors) {
      return fail(Errc::invalid,
                  "{} is not part {} of this model: it says it is part {} of {}, of {} tensors in all",
                  printable(name->path_of(number)), number, part.number("split.no") + 1,
                  part.number("split.count"), part.number("split.tensors.count"));
    }
    if (number == 1) describe_model(checkpoint, part);
  }
  if (tensors != 0 && tensors != checkpoint.tensors.size()) {
    return fail(Errc::invalid,
                "the parts of {} hold {} tensors, not the {} they claim; download them all again",
                printable(path), checkpoint.tensors.size(), tensors);
  }
  return checkpoint;
}

}  // namespace

Result<Checkpoint> open_gguf(const std::string& path) {
  Checkpoint checkpoint;
  const GgufPart part = FT_TRY(load_part(checkpoint, path, 1, 1));
  if (part.number("split.count") > 1) return open_split(path, part);
  describe_model(checkpoint, part);
  return checkpoint;
}

}  // namespace fttt::convert
