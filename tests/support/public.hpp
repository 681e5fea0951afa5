// must() and error_of() for the results of the public C++ layer.
#pragma once

#include <fttt/result.hpp>

#include "tests/support/support.hpp"

namespace fttt::test {

template <class T>
T ok(ft_tt::Result<T> result) {
  if (!result) FAIL(result.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

template <class T>
ft_tt::Error refusal_of(const ft_tt::Result<T>& result) {
  REQUIRE_FALSE(result.has_value());
  return result.error();
}

}  // namespace fttt::test
