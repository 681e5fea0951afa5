#include "integrations/ggml/core/settings.hpp"

#include <algorithm>

#include "integrations/ggml/core/failure.hpp"

namespace fttt::plugin {
namespace {

std::string_view without_spaces_around(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

// Without the spaces around its entries, and without empty ones.
std::string tidy_list(std::string_view rest) {
  std::string list;
  while (!rest.empty()) {
    const size_t end = std::min(rest.find(';'), rest.size());
    if (const auto spec = without_spaces_around(rest.substr(0, end)); !spec.empty())
      list.append(list.empty() ? "" : ";").append(spec);
    rest.remove_prefix(std::min(end + 1, rest.size()));
  }
  return list;
}

ft_tt_tensor_format format_named(std::string_view name) {
  if (name.empty() || name == "bfp8_b") return FT_TT_FORMAT_BFP8_B;
  if (name == "bf16") return FT_TT_FORMAT_BF16;
  if (name == "bfp4_b") return FT_TT_FORMAT_BFP4_B;
  raise(FT_TT_EINVAL, "FTTT_GGML_FORMAT is '{}'; it may be bfp8_b, bf16 or bfp4_b", name);
}

ft_tt_trace_text trace_kind_of(std::string_view path) {
  if (path.empty() || path.ends_with(".json")) return FT_TT_TRACE_CHROME_JSON;
  if (path.ends_with(".svg")) return FT_TT_TRACE_SVG;
  if (path.ends_with(".csv")) return FT_TT_TRACE_EVENTS_CSV;
  raise(FT_TT_EINVAL, "FTTT_GGML_TRACE is '{}'; it must end in .json, .svg or .csv", path);
}

}  // namespace

Settings Settings::parse(const char* device, const char* format, const char* trace) {
  const auto text_of = [](const char* text) { return std::string_view{text == nullptr ? "" : text}; };
  Settings settings;
  if (std::string list = tidy_list(text_of(device)); !list.empty()) settings.device = std::move(list);
  settings.format = format_named(text_of(format));
  settings.trace_path = text_of(trace);
  settings.trace_kind = trace_kind_of(settings.trace_path);
  return settings;
}

std::optional<std::string> version_conflict(std::string_view built_for, const char* host) {
  if (host != nullptr && host == built_for) return std::nullopt;
  return fmt::format(
      "libggml-fttt was built for ggml {} and this program has {}, so it is not used; rebuild it with "
      "`make ggml LLAMA_CPP=DIR`, DIR being this program's source",
      built_for, host == nullptr ? "an older one" : host);
}

}  // namespace fttt::plugin
