#include "loader/artifact/settings.hpp"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/base/text.hpp"
#include "runtime/device/store/hash.hpp"

namespace fttt::fttw {
namespace {

constexpr std::string_view trailer_magic = "FTTWSETS";
constexpr uint32_t trailer_version = 1;

// These keep their meaning in every version.
struct TrailerHeader {
  std::array<char, 8> magic;
  uint32_t version, record_bytes;
  uint64_t checksum;
};
static_assert(sizeof(TrailerHeader) == trailer_header_bytes);

// It is followed by the key, the numbers and the text.
struct SettingFields {
  uint32_t key_bytes, number_count, text_bytes;
};

template <class Value>
void append_values(std::string& out, std::span<const Value> values) {
  if (!values.empty()) out.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

// The version is the seed, so that damage to it does not pass for a later one.
uint64_t trailer_checksum(std::string_view records, uint32_t version) {
  return hash_bytes(std::as_bytes(std::span{records}), version);
}

Result<Setting> take_setting(std::string_view& records) {
  SettingFields fields;
  if (records.size() < sizeof fields) return fail(Errc::invalid, "the last record is cut short");
  std::memcpy(&fields, records.data(), sizeof fields);
  records.remove_prefix(sizeof fields);
  const uint64_t number_bytes = uint64_t{fields.number_count} * sizeof(double);
  const uint64_t bytes = fields.key_bytes + number_bytes + fields.text_bytes;
  if (bytes > records.size()) {
    return fail(Errc::invalid, "a record claims {} bytes, and {} remain", bytes, records.size());
  }
  Setting setting{.key = std::string{records.substr(0, fields.key_bytes)},
                  .numbers = std::vector<double>(fields.number_count),
                  .text = std::string{records.substr(fields.key_bytes + number_bytes, fields.text_bytes)}};
  if (number_bytes != 0) std::memcpy(setting.numbers.data(), &records[fields.key_bytes], number_bytes);
  records.remove_prefix(bytes);

  if (setting.key.empty()) return fail(Errc::invalid, "a key is empty");
  if ((setting.key + setting.text).find('\0') != std::string::npos)
    return fail(Errc::invalid, "{} holds a NUL", quote(setting.key));
  if (!setting.is_text() && !setting.text.empty())
    return fail(Errc::invalid, "{} has both numbers and text", quote(setting.key));
  return setting;
}

Result<TrailerHeader> checked_trailer_header(std::string_view bytes) {
  TrailerHeader header;
  if (bytes.size() < sizeof header) {
    return fail(Errc::invalid, "truncated: it ends {} bytes into its settings; copy or convert it again",
                bytes.size());
  }
  std::memcpy(&header, bytes.data(), sizeof header);
  const uint64_t claimed = sizeof header + header.record_bytes;
  if (claimed > max_trailer_bytes) {
    return fail(Errc::invalid, "bad settings: they claim {} bytes; the limit is {}", claimed,
                max_trailer_bytes);
  }
  if (claimed > bytes.size()) {
    return fail(Errc::invalid, "truncated: its settings have {} of their {} bytes; copy or convert it again",
                bytes.size(), claimed);
  }
  if (header.checksum != trailer_checksum(bytes.substr(sizeof header, header.record_bytes), header.version))
    return fail(Errc::invalid, "bad settings: their checksum is wrong; copy or convert it again");
  return header;
}

}  // namespace

const Setting* Settings::find(std::string_view key) const {
  const auto found = std::ranges::lower_bound(sorted_, key, std::less{}, &Setting::key);
  return found != sorted_.end() && found->key == key ? &*found : nullptr;
}

void Settings::set(Setting setting) {
  erase(setting.key);
  const auto place = std::ranges::lower_bound(sorted_, setting.key, std::less{}, &Setting::key);
  sorted_.insert(place, std::move(setting));
}

void Settings::erase(std::string_view key) {
  if (const Setting* found = find(key)) sorted_.erase(sorted_.begin() + (found - sorted_.data()));
}

Result<std::string> encode_trailer(const Settings& settings) {
  if (settings.all().empty()) return "";
  std::string records;
  for (const auto& [key, numbers, text] : settings.all()) {
    const SettingFields fields{.key_bytes = static_cast<uint32_t>(key.size()),
                               .number_count = static_cast<uint32_t>(numbers.size()),
                               .text_bytes = static_cast<uint32_t>(text.size())};
    append_values(records, std::span{&fields, 1});
    records += key;
    append_values(records, std::span{numbers});
    records += text;
    if (trailer_header_bytes + records.size() > max_trailer_bytes)
      return fail(Errc::invalid, "the model's settings take more than the limit of {} bytes",
                  max_trailer_bytes);
  }
  TrailerHeader header{.magic = {},
                       .version = trailer_version,
                       .record_bytes = static_cast<uint32_t>(records.size()),
                       .checksum = trailer_checksum(records, trailer_version)};
  trailer_magic.copy(header.magic.data(), header.magic.size());
  std::string trailer;
  append_values<TrailerHeader>(trailer, {&header, 1});
  return trailer + records;
}

Result<std::string_view> find_trailer(std::string_view after_directory) {
  const std::string_view start = after_directory.substr(0, trailer_magic.size());
  if (start.empty() || !trailer_magic.starts_with(start)) return "";
  const TrailerHeader header = FT_TRY(checked_trailer_header(after_directory));
  const std::string_view trailer = after_directory.substr(0, sizeof header + header.record_bytes);
  if (header.version <= trailer_version) FT_TRY(decode_trailer(trailer));
  return trailer;
}

Result<Settings> decode_trailer(std::string_view trailer) {
  if (trailer.empty()) return Settings{};
  const TrailerHeader header = FT_TRY(checked_trailer_header(trailer));
  if (header.version == 0) return fail(Errc::invalid, "bad settings: their version is 0");
  if (header.version > trailer_version) {
    return fail(Errc::unsupported,
                "its settings are of version {}, and libfttt " FTTT_VERSION
                " reads version {}: upgrade it, or convert the model again",
                header.version, trailer_version);
  }
  return decode_setting_records(trailer.substr(sizeof header, header.record_bytes));
}

Result<Settings> decode_setting_records(std::string_view records) {
  Settings settings;
  while (!records.empty()) {
    Result<Setting> setting = take_setting(records);
    if (!setting) return in_context("bad settings", setting.error());
    if (!settings.all().empty() && setting->key <= settings.all().back().key)
      return fail(Errc::invalid, "bad settings: {} is repeated or out of order", quote(setting->key));
    settings.set(std::move(*setting));
  }
  return settings;
}

}  // namespace fttt::fttw
