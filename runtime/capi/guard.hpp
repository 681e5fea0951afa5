// What every C function does at the boundary: turn an Error or an exception into a code and a message.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>

#include "runtime/base/result.hpp"

namespace fttt::capi {

// Keeps the message for ft_tt_last_error() and returns the code.
int report(Errc code, std::string_view message) noexcept;

template <class Body>
int guarded(Body&& body) noexcept {
  try {
    const Result<void> result = body();
    return result ? FT_TT_OK : report(result.error().code, result.error().message);
  } catch (const std::bad_alloc&) {
    return report(Errc::no_memory, "out of host memory");
  } catch (const std::exception& exception) {
    return report(Errc::error, exception.what());
  }
}

// Fails if any pointer is NULL. `names` lists them for the message, as in "device or out".
template <class... Pointers>
Result<void> require(std::string_view names, const Pointers*... pointers) {
  if ((!pointers || ...)) return fail(Errc::invalid, "{} is NULL", names);
  return {};
}

constexpr bool is_struct_size(uint32_t size) { return size != 0 && size % sizeof size == 0; }

// An option struct of any release as today's: fields that the caller lacks are zero, and NULL is all zeros.
template <class Options>
Result<Options> read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  if (!is_struct_size(given->size)) return fail(Errc::invalid, "set the options' size to their sizeof");
  const auto* bytes = reinterpret_cast<const unsigned char*>(given);
  const size_t known = std::min<size_t>(given->size, sizeof options);
  if (std::any_of(bytes + known, bytes + given->size, [](unsigned char byte) { return byte != 0; })) {
    return fail(Errc::unsupported, "the options set a field that libfttt " FTTT_VERSION " does not have");
  }
  std::memcpy(&options, given, known);
  return options;
}

// Fills as much of a result struct as the caller's release and ours both have, and sets its size to that.
template <class Info>
Result<void> write_info(Info* out, Info info) {
  if (!is_struct_size(out->size)) return fail(Errc::invalid, "set the struct's size to its sizeof");
  info.size = std::min<size_t>(out->size, sizeof info);
  std::memcpy(out, &info, info.size);
  return {};
}

}  // namespace fttt::capi
