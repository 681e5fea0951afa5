// Loads and stores that other agents see, and the ordering that they need.
// Source: tt-isa-documentation, BlackholeA0/TensixTile/BabyRISCV/MemoryOrdering.md.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"
#include "firmware/rt/guard.hpp"

namespace fttt::rt {

template <class T>
T& at(uint32_t address) {
  return *reinterpret_cast<T*>(address);
}

inline uint32_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

inline volatile uint32_t& reg(uint32_t address) { return at<volatile uint32_t>(address); }

inline abi::Control& control() { return at<abi::Control>(abi::l1::control); }

inline void compiler_barrier() { asm volatile("" ::: "memory"); }

// Empties this hart's data cache, which nobody else's writes invalidate.
inline void fence() { asm volatile("fence" ::: "memory"); }

template <class T>
T peek(const T& word) {
  return static_cast<const volatile T&>(word);
}

// Stores to L1 land in order, so another hart that sees this word sees what was written before it.
template <class T, class Value>
void poke(T& word, Value value) {
  compiler_barrier();
  static_cast<volatile T&>(word) = value;
}

// A store that has landed on return. A later store to a register, such as the one that starts a NoC
// request, could otherwise overtake it, even across a fence.
inline void publish(uint32_t& word, uint32_t value) {
  poke(word, value);
  uint32_t seen = 0;
  FT_GUARD(asm volatile("lw %0, %1\n andi %0, %0, 0" : "=&r"(seen) : "m"(word) : "memory"));
}

}  // namespace fttt::rt
