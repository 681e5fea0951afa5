#include "runtime/base/text.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cmath>
#include <nlohmann/json.hpp>

namespace fttt {
namespace {

constexpr size_t max_quoted_bytes = 200;

// Besides the control codes: line separators and the marks that reorder a line, and what XML forbids.
bool is_unprintable(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xfffe || code == 0xffff;
}

std::string spell_out(char32_t code) {
  if (code == '\n') return "\\n";
  if (code == '\r') return "\\r";
  if (code == '\t') return "\\t";
  return fmt::format("\\u{:04x}", static_cast<uint32_t>(code));
}

std::string quoted_json(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

// The spellings are also JSON's escapes.
std::string spell_out_unprintable(const std::string& valid) {
  std::string shown;
  for (size_t at = 0; at < valid.size();) {
    const auto lead = static_cast<unsigned char>(valid[at]);
    const size_t length = std::max(std::countl_one(lead), 1);
    char32_t code = length == 1 ? lead : lead & (0x7f >> length);
    for (size_t i = 1; i < length; ++i) code = code << 6 | (valid[at + i] & 0x3f);
    shown += is_unprintable(code) ? spell_out(code) : valid.substr(at, length);
    at += length;
  }
  return shown;
}

std::string three_digits(double value, std::string_view unit) {
  const int decimals = value < 9.995 ? 2 : (value < 99.95 ? 1 : 0);
  return fmt::format("{:.{}f} {}", value, decimals, unit);
}

}  // namespace

std::string json_string(std::string_view text) { return spell_out_unprintable(quoted_json(text)); }

std::string printable(std::string_view text) {
  return spell_out_unprintable(nlohmann::json::parse(quoted_json(text)).get<std::string>());
}

std::string quote(std::string_view text) {
  return fmt::format("'{}{}'", printable(text.substr(0, max_quoted_bytes)),
                     text.size() > max_quoted_bytes ? "..." : "");
}

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  size_t unit = 0;
  for (; value >= 1024; ++unit) value /= 1024;
  return three_digits(value, units[unit]);
}

std::string format_seconds(double seconds) {
  if (seconds < 999.5e-9) return fmt::format("{:.0f} ns", seconds * 1e9);
  if (seconds < 999.5e-6) return three_digits(seconds * 1e6, "us");
  if (seconds < 999.5e-3) return three_digits(seconds * 1e3, "ms");
  if (seconds < 60) return three_digits(seconds, "s");
  const long long whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{} min {:02} s", whole / 60, whole % 60);
  return fmt::format("{} h {:02} min", whole / 3600, whole / 60 % 60);
}

}  // namespace fttt
