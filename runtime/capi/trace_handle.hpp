// What a trace's handle holds.
#pragma once

#include <fttt/trace.h>

#include <map>
#include <mutex>

#include "runtime/trace/export.hpp"

struct ft_tt_trace {
  fttt::trace::Recording recording;
  fttt::trace::Timeline timeline;
  std::mutex texts_mutex;
  std::map<uint32_t, std::string> texts;  // By ft_tt_trace_text, made when first asked for.
};
