#include "loader/convert/gguf_metadata.hpp"

#include <bit>

#include "loader/convert/recorded_settings.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

struct ValueType {
  enum class Kind { natural, integer, real, truth, string, array };
  Kind kind;
  uint32_t bytes;
};

Result<ValueType> read_value_type(GgufCursor& cursor) {
  using enum ValueType::Kind;
  static constexpr ValueType types[] = {{natural, 1}, {integer, 1}, {natural, 2}, {integer, 2}, {natural, 4},
                                        {integer, 4}, {real, 4},    {truth, 1},   {string, 0},  {array, 0},
                                        {natural, 8}, {integer, 8}, {real, 8}};
  const uint64_t number = FT_TRY(cursor.number(4));
  if (number >= std::size(types)) return fail(Errc::invalid, "damaged: unknown metadata type {}", number);
  return types[number];
}

// Adds the number to `reals`. A negative number, a fraction or a truth value counts nothing, and gives 0.
Result<uint64_t> read_count(GgufCursor& cursor, ValueType type, std::vector<double>& reals) {
  using enum ValueType::Kind;
  const uint64_t bits = FT_TRY(cursor.number(type.bytes));
  const uint32_t spare_bits = 64 - 8 * type.bytes;
  const int64_t with_sign = static_cast<int64_t>(bits << spare_bits) >> spare_bits;
  if (type.kind == real) {
    reals.push_back(type.bytes == sizeof(float) ? std::bit_cast<float>(static_cast<uint32_t>(bits))
                                                : std::bit_cast<double>(bits));
  } else if (type.kind == truth) {
    reals.push_back(bits != 0 ? 1 : 0);
  } else {
    reals.push_back(type.kind == integer ? static_cast<double>(with_sign) : static_cast<double>(bits));
  }
  return type.kind == natural || (type.kind == integer && with_sign >= 0) ? bits : 0;
}

// `count` strings, with commas between them.
Result<std::string> read_texts(GgufCursor& cursor, uint64_t count) {
  std::string text;
  bool fits = true;
  for (uint64_t i = 0; i < count; ++i) {
    const uint64_t bytes = FT_TRY(cursor.count("bytes in a string", limits::gguf_string_bytes));
    fits = fits && text.size() + bytes <= limits::setting_text_bytes;
    if (fits) {
      text.append(i == 0 ? "" : ", ").append(FT_TRY(cursor.take(bytes)));
    } else {
      FT_TRY(cursor.skip(bytes));
    }
  }
  return fits ? text : value_too_large;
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
  const bool may_be_setting = !key.starts_with("general.") && !key.starts_with("tokenizer.");
  if (type.kind == ValueType::Kind::string) {
    if (key == "general.architecture") {
      architecture_ = FT_TRY(cursor.name());
      return {};
    }
    if (!may_be_setting) return skip_values(cursor, type, 1, 0);
    value.text = FT_TRY(read_texts(cursor, 1));
    return {};
  }
  if (type.kind != ValueType::Kind::array) {
    value.number = FT_TRY(read_count(cursor, type, value.reals));
    return {};
  }
  const ValueType item_type = FT_TRY(read_value_type(cursor));
  value.length = FT_TRY(cursor.count("items in an array", limits::gguf_array_items));
  if (!may_be_setting || value.length == 0) return skip_values(cursor, item_type, value.length, 1);
  if (item_type.kind == ValueType::Kind::string) {
    value.text = FT_TRY(read_texts(cursor, value.length));
    return {};
  }
  if (item_type.bytes == 0 || value.length > room_items_) {
    value.text = value_too_large;
    return skip_values(cursor, item_type, value.length, 1);
  }
  room_items_ -= value.length;
  value.items.resize(value.length);
  for (uint64_t& item : value.items) item = FT_TRY(read_count(cursor, item_type, value.reals));
  return {};
}

std::vector<fttw::Setting> GgufMetadata::settings() const {
  std::vector<fttw::Setting> settings;
  for (const auto& [key, value] : values_) {
    if (value.text || !value.reals.empty()) settings.push_back({key, value.reals, value.text.value_or("")});
  }
  return settings;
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
