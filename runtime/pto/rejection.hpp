// Why a program is refused.
#pragma once

#include <optional>
#include <string>

#include "runtime/base/result.hpp"
#include "runtime/pto/types.hpp"

namespace fttt::pto {

struct Rejection {
  // pto_fault: PTO forbids it. unsupported: libfttt does not do it. invalid: the program is malformed.
  Errc code = Errc::invalid;
  Fault fault = Fault::none;  // Set only with pto_fault.
  std::optional<uint32_t> bundle{};
  std::string operand{};  // Its role, such as "A" or "destination"; empty for the bundle as a whole.
  std::string rule{};

  // All of the above in one line.
  Error error() const;
};

template <class T>
using Verdict = Result<T, Rejection>;
using Rejected = tl::unexpected<Rejection>;

[[gnu::cold]] Rejected make_rejected(Errc code, Fault fault, std::string_view operand,
                                     fmt::string_view format, fmt::format_args args);

template <class... Args>
Rejected forbid(Fault fault, std::string_view operand, fmt::format_string<Args...> rule, Args&&... args) {
  return make_rejected(Errc::pto_fault, fault, operand, rule, fmt::make_format_args(args...));
}

template <class... Args>
Rejected decline(std::string_view operand, fmt::format_string<Args...> rule, Args&&... args) {
  return make_rejected(Errc::unsupported, Fault::none, operand, rule, fmt::make_format_args(args...));
}

template <class... Args>
Rejected malformed(std::string_view operand, fmt::format_string<Args...> rule, Args&&... args) {
  return make_rejected(Errc::invalid, Fault::none, operand, rule, fmt::make_format_args(args...));
}

}  // namespace fttt::pto
