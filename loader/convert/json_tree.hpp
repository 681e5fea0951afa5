// JSON from a checkpoint, read within the limits on size and nesting.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::convert {

struct JsonTree {
  enum class Kind : uint8_t { null, boolean, natural, other_number, string, array, object };

  Kind kind = Kind::null;
  uint64_t number = 0;          // Of a natural number or a boolean.
  double real = 0;              // Of any number.
  std::string key;              // Of an object's member.
  std::string text;             // Of a string.
  std::vector<JsonTree> items;  // In the order of the text, repeated keys included.

  // The last member with this key, or a null.
  const JsonTree& operator[](std::string_view wanted) const;
};

// The text must be one object.
Result<JsonTree> parse_json_object(std::string_view text);

// The NaN and Infinity that Python writes into such files are read as null.
Result<JsonTree> read_json_object(const std::string& path);

}  // namespace fttt::convert
