// What an ft_tt_trace holds.
#pragma once

#include <fttt/trace.h>

#include <mutex>

#include "runtime/trace/timeline.hpp"

struct ft_tt_trace {
  fttt::trace::Recording recording;
  fttt::trace::Timeline timeline;
  std::mutex texts_mutex;
  std::map<uint32_t, std::string> texts;  // By ft_tt_trace_text, made when first asked for.
};

namespace fttt::capi {

Result<void> make_trace_handle(trace::Recording recording, ft_tt_trace** out);

}  // namespace fttt::capi
