// Errors as values: a code for programs and a message for people.
#pragma once

#include <fmt/core.h>
#include <fttt/status.h>

#include <string>
#include <tl/expected.hpp>
#include <utility>

namespace fttt {

enum class Errc : int {
  error = FT_TT_ERROR,
  no_memory = FT_TT_ENOMEM,
  invalid = FT_TT_EINVAL,
  io = FT_TT_EIO,
  no_device = FT_TT_ENODEV,
  permission = FT_TT_EPERM,
  unavailable = FT_TT_EUNAVAIL,
  not_found = FT_TT_ENOTFOUND,
  busy = FT_TT_EBUSY,
  timeout = FT_TT_ETIMEDOUT,
  canceled = FT_TT_ECANCELED,
  pto_fault = FT_TT_EPTO,
  unsupported = FT_TT_ENOTSUP,
  stale = FT_TT_ESTALE,
};

struct Error {
  Errc code;
  std::string message;  // One line: what was tried, with which values, and what to do.
};

// Debian's tl::expected is not [[nodiscard]], so a dropped error would compile silently.
template <class T, class E = Error>
struct [[nodiscard]] Result : tl::expected<T, E> {
  using tl::expected<T, E>::expected;
};

using Failure = tl::unexpected<Error>;

[[gnu::cold]] Failure make_failure(Errc code, fmt::string_view format, fmt::format_args args);

template <class... Args>
Failure fail(Errc code, fmt::format_string<Args...> format, Args&&... args) {
  return make_failure(code, format, fmt::make_format_args(args...));
}

// The same error with "context: " before its message.
Failure in_context(std::string_view context, const Error& error);

// The system's text for an errno value.
std::string describe_errno(int number);

namespace detail {
template <class T, class E>
T take(Result<T, E>&& result) {
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}
}  // namespace detail

}  // namespace fttt

// The value of a Result, or an early return of its error.
#define FT_TRY(...)                                                                     \
  ({                                                                                    \
    auto ft_try_result = (__VA_ARGS__);                                                 \
    if (!ft_try_result) return ::tl::make_unexpected(std::move(ft_try_result.error())); \
    ::fttt::detail::take(std::move(ft_try_result));                                     \
  })
