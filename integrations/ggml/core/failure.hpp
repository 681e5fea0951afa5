// Inside the plug-in, failures are exceptions. None leaves it: ggml is C.
#pragma once

#include <fmt/core.h>

#include <fttt/result.hpp>

namespace fttt::plugin {

using ft_tt::or_throw;
using Failure = tl::bad_expected_access<ft_tt::Error>;

template <class... Arguments>
[[noreturn]] void raise(int code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw ft_tt::detail::Thrown<ft_tt::Error>{
      {code, fmt::format(format, std::forward<Arguments>(arguments)...)}};
}

// The card is sound and did nothing, so a smaller piece of the work, or the CPU, may still succeed.
inline bool is_refusal(const ft_tt::Error& error) {
  return error.code == FT_TT_ENOMEM || error.code == FT_TT_ENOTSUP || error.code == FT_TT_EINVAL;
}

}  // namespace fttt::plugin
