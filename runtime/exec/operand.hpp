// What a caller gives to a launch, and whether it suits the executable.
#pragma once

#include "runtime/compiler/executable.hpp"

namespace fttt::exec {

// One of a launch's tensors: in DRAM, or row-major in host memory.
struct Operand {
  const Tensor* tensor = nullptr;
  const void* input = nullptr;  // If null and the launch reads the operand, `output` is read instead.
  void* output = nullptr;
  uint64_t count = 0;
  tile::Format host_format = tile::Format::fp32;
  uint32_t expert = 0;

  static Operand on_card(const Tensor& tensor, uint32_t expert = 0) {
    return {.tensor = &tensor, .expert = expert};
  }
  static Operand in(std::span<const float> values) {
    return {.input = values.data(), .count = values.size()};
  }
  static Operand out(std::span<float> values) { return {.output = values.data(), .count = values.size()}; }

  const void* values() const { return input != nullptr ? input : output; }
};

// A launch on a list of cards ends only if every card has its share. So each card, once it has queued its own
// and before it waits for any result, has this queue the rest.
struct NextCard {
  virtual ~NextCard() = default;
  virtual Result<void> launch() = 0;
};

struct Arguments {
  std::span<const Operand> operands;
  std::span<const uint32_t> scalars{};
  // With one, the list has checked the arguments, and follows their NaNs and infinities itself.
  NextCard* next_card = nullptr;
};

// It allocates only to report an error.
Result<void> check_arguments(const compiler::Executable& executable, const Arguments& arguments);

}  // namespace fttt::exec
