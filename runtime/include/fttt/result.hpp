// What the C++ layer returns, and how it owns a C handle.
#ifndef FTTT_RESULT_HPP
#define FTTT_RESULT_HPP

#include <fttt/status.h>

#include <memory>
#include <string>
#include <tl/expected.hpp>
#include <type_traits>
#include <utility>

namespace ft_tt {

struct Error {
  int code;  // One of the FT_TT_ status codes.
  std::string message;
};

template <class T>
using Result = tl::expected<T, Error>;

namespace detail {

inline tl::unexpected<Error> failure(int code) {
  return tl::make_unexpected(Error{code, ft_tt_last_error()});
}

[[nodiscard]] inline Result<void> check(int code) {
  if (code != FT_TT_OK) return failure(code);
  return {};
}

template <auto close>
struct Closer {
  template <class T>
  void operator()(T* handle) const {
    close(handle);
  }
};

template <class T, auto close>
using Handle = std::unique_ptr<T, Closer<close>>;

// Calls a C function that fills in a struct starting with its size.
template <class Info, class Function, class Object>
[[nodiscard]] Result<Info> query(Function function, Object* object) {
  Info info{};
  info.size = sizeof info;
  if (const int code = function(object, &info); code != FT_TT_OK) return failure(code);
  return info;
}

#ifdef __cpp_exceptions
template <class E>
struct Thrown : tl::bad_expected_access<E> {
  using tl::bad_expected_access<E>::bad_expected_access;
  const char* what() const noexcept override { return this->error().message.c_str(); }
};
#endif

}  // namespace detail

#ifdef __cpp_exceptions
// The value of any result, even a void one: `or_throw(device.wait(ticket))`. An error is thrown as a
// tl::bad_expected_access, whose what() is the error's message and whose error() is the error itself.
template <class T, class E>
T or_throw(tl::expected<T, E> result) {
  if (!result) throw detail::Thrown<E>{std::move(result.error())};
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}
#endif

}  // namespace ft_tt

#endif
