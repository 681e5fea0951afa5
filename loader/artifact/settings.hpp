// A model's settings under their GGUF key names, and the trailer that holds them (docs/formats.md).
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::fttw {

// A value is numbers or, if there are none, text. Neither a key nor a text holds a NUL.
struct Setting {
  std::string key;
  std::vector<double> numbers = {};
  std::string text = {};

  bool is_text() const { return numbers.empty(); }
  bool operator==(const Setting&) const = default;
};

class Settings {
 public:
  std::span<const Setting> all() const { return sorted_; }  // In order of key.
  const Setting* find(std::string_view key) const;          // Null if there is none.

  void set(Setting setting);  // It replaces any other of its key.
  void erase(std::string_view key);

  bool operator==(const Settings&) const = default;

 private:
  std::vector<Setting> sorted_;
};

inline constexpr uint32_t trailer_header_bytes = 24;
inline constexpr uint32_t max_trailer_bytes = 256 << 10;

// No settings give no bytes. Errc::invalid if they take more than the limit.
Result<std::string> encode_trailer(const Settings& settings);

// The settings' trailer at the start of what follows a directory; empty if something else is there.
// Errc::invalid if it is cut short or damaged. One of a later version passes if its checksum is right.
Result<std::string_view> find_trailer(std::string_view after_directory);

// Decodes a trailer that find_trailer() gave. Errc::unsupported for a later version.
Result<Settings> decode_trailer(std::string_view trailer);

// The part of a version 1 trailer that follows its header.
Result<Settings> decode_setting_records(std::string_view records);

}  // namespace fttt::fttw
