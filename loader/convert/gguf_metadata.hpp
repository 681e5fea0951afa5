// The keys and values at the start of a GGUF file.
#pragma once

#include <algorithm>
#include <cstring>
#include <map>
#include <optional>

#include "loader/convert/checkpoint.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt::convert {

// Reads a file's header in order, through a small buffer: the tokenizer in it can take many megabytes.
class GgufCursor {
 public:
  explicit GgufCursor(const InputFile& file) : file_{file} {}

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

// Keeps the architecture, every count, and every key that may be a setting. A missing count is 0.
class GgufMetadata {
 public:
  static Result<GgufMetadata> read(GgufCursor& cursor, uint64_t keys);

  const std::string& architecture() const { return architecture_; }
  bool has(const std::string& key) const { return values_.contains(key); }
  uint64_t number(const std::string& key) const { return find(key).number; }
  uint64_t length(const std::string& key) const { return find(key).length; }  // Of an array.

  // An array's item, or a lone number, which stands for every item.
  uint64_t item(const std::string& key, uint64_t index) const;

  // The key of one of the architecture's settings, such as "llama.block_count".
  std::string key_of(std::string_view setting) const { return fmt::format("{}.{}", architecture_, setting); }

  // The attention of one layer. Layers may differ in their head counts, and those without attention have 0.
  Heads heads(uint64_t layer) const;

  // In order of key. It lacks empty arrays, and the texts and arrays of "general." and "tokenizer." keys.
  std::vector<fttw::Setting> settings() const;

 private:
  struct Value {
    uint64_t number = 0, length = 0;
    std::vector<uint64_t> items;
    std::vector<double> reals;  // The same as `number` or `items`, with signs and fractions.
    std::optional<std::string> text;
  };

  Result<void> read_key(GgufCursor& cursor);
  const Value& find(const std::string& key) const;
  uint64_t rotary_rows() const;

  std::string architecture_;
  uint64_t head_rows_ = 0;
  std::map<std::string, Value> values_;
  uint64_t room_items_ = 1 << 16;  // How many more items of arrays will be kept.
};

}  // namespace fttt::convert
