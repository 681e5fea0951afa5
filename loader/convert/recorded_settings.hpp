// Gathering the settings that an artifact will carry.
#pragma once

#include "loader/convert/checkpoint.hpp"

namespace fttt::convert {

// Stands for a value past the limits. Its key stays, so that a decoder can refuse it.
inline constexpr const char* value_too_large = "(too large to record)";

// Starts with general.architecture. Except in add(), a key is the part after "ARCHITECTURE.".
class SettingsWriter {
 public:
  SettingsWriter(fttw::Settings& settings, std::string architecture);

  void add(fttw::Setting setting);
  void numbers(std::string_view key, std::vector<double> values) { add({full(key), std::move(values)}); }
  void text(std::string_view key, std::string value) { add({full(key), {}, std::move(value)}); }
  void count(std::string_view key, uint64_t value);  // 0 is unknown, and is left out.

  const fttw::Setting* find(std::string_view key) const { return settings_.find(full(key)); }
  void erase(std::string_view key) { settings_.erase(full(key)); }

 private:
  std::string full(std::string_view key) const { return fmt::format("{}.{}", architecture_, key); }

  fttw::Settings& settings_;
  std::string architecture_;
};

class GgufMetadata;

// Fills `recorded`, once every part's tensors are in the checkpoint and its heads are described.
void record_gguf_settings(Checkpoint& checkpoint, const GgufMetadata& metadata);

}  // namespace fttt::convert
