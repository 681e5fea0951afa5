#include "runtime/backend/mmio.hpp"

#include <cstring>

namespace fttt::mmio {
namespace {

// Every 64-bit host has this width. The processor combines such stores into whole lines, at many times the
// rate of the link, so wider ones would gain nothing.
constexpr size_t widest_bytes = 16;

template <size_t Width>
struct Unit;
template <>
struct Unit<1> {
  using Type = uint8_t;
};
template <>
struct Unit<4> {
  using Type [[gnu::may_alias]] = uint32_t;
};
template <>
struct Unit<widest_bytes> {
  using Type [[gnu::may_alias, gnu::vector_size(widest_bytes)]] = uint64_t;
};

}  // namespace

void store(std::byte* device, std::span<const std::byte> data) {
  for_each_piece<widest_bytes>(reinterpret_cast<uintptr_t>(device), data.size(),
                               [&]<size_t Width>(size_t offset) {
                                 using Type = typename Unit<Width>::Type;
                                 Type value;
                                 std::memcpy(&value, data.data() + offset, Width);
                                 *reinterpret_cast<volatile Type*>(device + offset) = value;
                               });
}

void load(const std::byte* device, std::span<std::byte> out) {
  for_each_piece<widest_bytes>(reinterpret_cast<uintptr_t>(device), out.size(),
                               [&]<size_t Width>(size_t offset) {
                                 using Type = typename Unit<Width>::Type;
                                 const Type value = *reinterpret_cast<const volatile Type*>(device + offset);
                                 std::memcpy(out.data() + offset, &value, Width);
                               });
  fence();  // A read-back has returned before a later store starts the card.
}

void fence() {
#if defined(__x86_64__)
  asm volatile("mfence" ::: "memory");
#elif defined(__aarch64__)
  asm volatile("dsb sy" ::: "memory");
#elif defined(__riscv)
  asm volatile("fence iorw, iorw" ::: "memory");
#else
#error "this processor needs its own fence for write-combined stores"
#endif
}

void relax() {
#if defined(__x86_64__)
  asm volatile("pause");
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace fttt::mmio
