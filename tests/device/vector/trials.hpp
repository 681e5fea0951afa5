// Programs that try one vector instruction many times, with random variants, registers, lanes and data.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "tests/device/vector/bench.hpp"

namespace fttt::test {

// How an instruction's operands are drawn.
enum class Operands {
  d_and_c,
  with_b,
  product,
  sum,
  product_only,
  imm16,
  loadi,
  load,
  store,
  swap,
  lanes_only,
  constant,
  transpose,
  fixed
};

struct VectorForm {
  std::string_view mnemonic;
  uint32_t word;
  Operands operands;
  std::vector<uint32_t> mods;
  // Odd mods take an immediate from this range, and so does every mod of SFPDIVP2.
  int32_t least_immediate = 0, most_immediate = 0;
};

const std::vector<VectorForm>& vector_forms();

// One filling of Dst. Each trial has a few vectors of it, in which it finds its operands and leaves its
// results.
struct TrialBatch {
  WordList list;
  std::vector<uint32_t> input;
  std::vector<uint32_t> word_of_vector;  // The instruction under test, by half the Dst address.
  uint32_t trials = 0, trials_with_all_lanes = 0;
};

// The same on every computer.
TrialBatch make_trials(const VectorForm& form, uint64_t seed);

}  // namespace fttt::test
