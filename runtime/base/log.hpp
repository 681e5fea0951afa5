// The library prints nothing: warnings go to the callback that the program set.
#pragma once

#include <fttt/status.h>

#include <string>

namespace fttt {

void set_log_callback(ft_tt_log_callback callback, void* user);
void warn(const std::string& message);

}  // namespace fttt
