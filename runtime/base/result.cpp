#include "runtime/base/result.hpp"

#include <system_error>

namespace fttt {

Failure make_failure(Errc code, fmt::string_view format, fmt::format_args args) {
  return Failure{Error{code, fmt::vformat(format, args)}};
}

Failure in_context(std::string_view context, const Error& error) {
  return fail(error.code, "{}: {}", context, error.message);
}

std::string describe_errno(int number) { return std::generic_category().message(number); }

}  // namespace fttt
