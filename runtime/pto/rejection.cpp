#include "runtime/pto/rejection.hpp"

namespace fttt::pto {

Error Rejection::error() const {
  std::string text = "the program is malformed";
  if (code == Errc::pto_fault) text = fmt::format("PTO forbids this ({})", name_of(fault));
  if (code == Errc::unsupported) text = "libfttt does not do this";
  if (bundle) text += fmt::format(": bundle {}", *bundle);
  if (!operand.empty()) text += fmt::format("{} operand {}", bundle ? "," : ":", operand);
  return {code, text + ": " + rule};
}

Rejected make_rejected(Errc code, Fault fault, std::string_view operand, fmt::string_view format,
                       fmt::format_args args) {
  return Rejected{Rejection{
      .code = code, .fault = fault, .operand = std::string{operand}, .rule = fmt::vformat(format, args)}};
}

}  // namespace fttt::pto
