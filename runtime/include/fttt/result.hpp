// What the C++ layer returns, and how it owns a C handle.
#ifndef FTTT_RESULT_HPP
#define FTTT_RESULT_HPP

#include <fttt/status.h>

#include <memory>
#include <string>
#include <tl/expected.hpp>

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

inline Result<void> check(int code) {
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
Result<Info> query(Function function, Object* object) {
  Info info{};
  info.size = sizeof info;
  if (const int code = function(object, &info); code != FT_TT_OK) return failure(code);
  return info;
}

}  // namespace detail
}  // namespace ft_tt

#endif
