// What every C function does at the boundary: turn an Error or an exception into a code and a message.
#pragma once

#include <algorithm>
#include <cstring>
#include <exception>
#include <new>

#include "runtime/base/fork.hpp"
#include "runtime/base/result.hpp"
#include "runtime/capi/first_sizes.hpp"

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

// A handle that leads to a device says so by having a ProcessTag called `made_in`.
template <class Handle>
concept DeviceHandle = requires(const Handle& handle) {
  handle.made_in.check();
};

template <class Pointee>
Result<void> check_not_inherited(const Pointee* pointer) {
  if constexpr (DeviceHandle<Pointee>) {
    if (pointer != nullptr) return pointer->made_in.check();
  }
  return {};
}

// An inherited handle's destructor would stop the parent's cores and release its lock, or wait for a mutex
// that one of the parent's threads held at the fork.
template <DeviceHandle Handle>
void close_handle(Handle* handle) noexcept {
  if (handle != nullptr && handle->made_in.inherited()) return keep_until_exit(handle);
  delete handle;
}

// Fails if any pointer is NULL, or is a handle inherited through fork(). `names` lists them for the message,
// as in "device or out".
template <class... Pointers>
Result<void> require(std::string_view names, const Pointers*... pointers) {
  if ((!pointers || ...)) return fail(Errc::invalid, "{} is NULL", names);
  Result<void> checked;
  static_cast<void>(((checked = check_not_inherited(pointers)) && ...));
  return checked;
}

constexpr bool is_struct_size(uint32_t size) { return size != 0 && size % sizeof size == 0; }

// Copies a caller's options, from any release, into this release's struct. Fields that the caller lacks are
// zero, and NULL gives all zeros.
template <class Options>
Result<Options> read_options(const Options* given) {
  Options options{};
  if (given == nullptr) return options;
  constexpr uint32_t least = first_size(std::type_identity<Options>{});
  if (!is_struct_size(given->size) || given->size < least) {
    return fail(Errc::invalid, "set the options' size to their sizeof, which is {}; it is {}", sizeof options,
                given->size);
  }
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
