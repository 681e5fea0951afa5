// The public interface's failures as the library's own, for FT_TRY.
#pragma once

#include <fttt/result.hpp>

#include "runtime/base/result.hpp"

namespace fttt::decoder {

template <class T>
Result<T> own(ft_tt::Result<T> result) {
  if (!result) return Failure{Error{Errc{result.error().code}, std::move(result.error().message)}};
  if constexpr (std::is_void_v<T>) {
    return {};
  } else {
    return std::move(*result);
  }
}

inline Result<void> own(int status) { return own(ft_tt::detail::check(status)); }

}  // namespace fttt::decoder
