// What the user sets in the environment, and the check of ggml's version.
#pragma once

#include <fttt/trace.h>

#include <optional>
#include <string>
#include <string_view>

namespace fttt::plugin {

struct Settings {
  std::string device = "card:0";
  ft_tt_tensor_format format = FT_TT_FORMAT_BFP8_B;
  std::string trace_path;  // Empty for no trace.
  ft_tt_trace_text trace_kind = FT_TT_TRACE_CHROME_JSON;

  // From $FTTT_DEVICE, $FTTT_GGML_FORMAT and $FTTT_GGML_TRACE, any of which may be null.
  static Settings parse(const char* device, const char* format, const char* trace);
};

// Empty if a plug-in built for one ggml can run in the other, else the message.
std::optional<std::string> version_conflict(std::string_view built_for, const char* host);

}  // namespace fttt::plugin
