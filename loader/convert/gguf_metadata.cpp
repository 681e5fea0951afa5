#include "loader/convert/gguf_metadata.hpp"

#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

struct ValueType {
  enum class Kind { natural, integer, other, string, array };
  Kind kind;
  uint32_t bytes;
};

Result<ValueType> read_value_type(GgufCursor& cursor) {
  using enum ValueType::Kind;
  static constexpr ValueType types[] = {{natural, 1}, {integer, 1}, {natural, 2}, {integer, 2}, {natural, 4},
                                        {integer, 4}, {other, 4},   {other, 1},   {string, 0},  {array, 0},
                                        {natural, 8}, {integer, 8}, {other, 8}};
  const uint64_t number = FT_TRY(cursor.number(4));
  if (number >= std::size(types)) return fail(Errc::invalid, "damaged: unknown metadata type {}", number);
  return types[number];
}

// A negative number, a fraction or a truth value counts nothing, and gives 0.
Result<uint64_t> read_count(GgufCursor& cursor, ValueType type) {
  using enum ValueType::Kind;
  const uint64_t value = FT_TRY(cursor.number(type.bytes));
  const bool top_bit = value >> (8 * type.bytes - 1) != 0;
  return type.kind == natural || (type.kind == integer && !top_bit) ? value : 0;
}

Result<void> skip_values(GgufCursor& cursor, ValueType type, uint64_t count, uint64_t depth) {
  if (type.bytes != 0) return cursor.skip(count * type.bytes);
  for (uint64_t i = 0; i < count; ++i) {
    if (type.kind == ValueType::Kind::string) {
      const uint64_t bytes = FT_TRY(cursor.count("bytes in a string", limits::gguf_string_bytes));
      FT_TRY(cursor.skip(bytes));
      continue;
    }
    if (depth == limits::nesting) {
      return fail(Errc::invalid, "its metadata nests arrays deeper than the limit of {}", limits::nesting);
    }
    const ValueType item_type = FT_TRY(read_value_type(cursor));
    const uint64_t items = FT_TRY(cursor.count("items in an array", limits::gguf_array_items));
    FT_TRY(skip_values(cursor, item_type, items, depth + 1));
  }
  return {};
}

}  // namespace

Result<GgufMetadata> GgufMetadata::read(GgufCursor& cursor, uint64_t keys) {
  GgufMetadata metadata;
  for (uint64_t i = 0; i < keys; ++i) FT_TRY(metadata.read_key(cursor));

  // A head has one size in every layer. If that is not given, it follows from the first layer with heads.
  const Value& counts = metadata.find(metadata.key_of("attention.head_count"));
  const auto first = std::ranges::find_if(counts.items, [](uint64_t count) { return count != 0; });
  const Heads given{.queries = first == counts.items.end() ? counts.number : *first,
                    .rows = metadata.number(metadata.key_of("attention.key_length"))};
  metadata.head_rows_ = given.with_defaults(metadata.number(metadata.key_of("embedding_length"))).rows;
  return metadata;
}

Result<void> GgufMetadata::read_key(GgufCursor& cursor) {
  const std::string key = FT_TRY(cursor.name());
  const auto [slot, is_new] = values_.try_emplace(key);
  if (!is_new) return fail(Errc::invalid, "damaged: metadata key {} appears twice", quote(key));
  Value& value = slot->second;

  const ValueType type = FT_TRY(read_value_type(cursor));
  if (type.kind == ValueType::Kind::string) {
    if (key != "general.architecture") return skip_values(cursor, type, 1, 0);
    architecture_ = FT_TRY(cursor.name());
    return {};
  }
  if (type.kind != ValueType::Kind::array) {
    value.number = FT_TRY(read_count(cursor, type));
    return {};
  }
  const ValueType item_type = FT_TRY(read_value_type(cursor));
  value.length = FT_TRY(cursor.count("items in an array", limits::gguf_array_items));
  if (item_type.bytes == 0 || value.length > room_items_ || key.starts_with("tokenizer."))
    return skip_values(cursor, item_type, value.length, 1);
  room_items_ -= value.length;
  value.items.resize(value.length);
  for (uint64_t& item : value.items) item = FT_TRY(read_count(cursor, item_type));
  return {};
}

const GgufMetadata::Value& GgufMetadata::find(const std::string& key) const {
  static const Value missing{};
  const auto found = values_.find(key);
  return found == values_.end() ? missing : found->second;
}

uint64_t GgufMetadata::item(const std::string& key, uint64_t index) const {
  const Value& value = find(key);
  return index < value.items.size() ? value.items[index] : value.number;
}

uint64_t GgufMetadata::rotary_rows() const {
  const std::string key = key_of("rope.dimension_count");
  const uint64_t rows = has(key) ? number(key) : head_rows_;
  // Layers with a sliding window may have a number of their own, and nothing here says which they are.
  return has(key + "_swa") && number(key + "_swa") != rows ? 0 : rows;
}

Heads GgufMetadata::heads(uint64_t layer) const {
  const std::string keys = key_of("attention.head_count_kv");
  const uint64_t queries = item(key_of("attention.head_count"), layer);
  return {queries, length(keys) != 0 || number(keys) != 0 ? item(keys, layer) : queries, head_rows_,
          rotary_rows()};
}

}  // namespace fttt::convert
