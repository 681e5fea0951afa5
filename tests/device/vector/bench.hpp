// One Tensix thread of a spare core, fed from a list of words. The words are literals, so that they check the
// device without our encoders.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tests/support/card.hpp"

namespace fttt::test {

inline constexpr uint32_t dst_datums = 512 * 16;
inline constexpr uint32_t input_address = 0x2'0000, output_address = 0x3'0000;

// A list of words for thread 0, which unpacks, computes and packs in turn.
struct WordList {
  std::vector<uint32_t> words;

  void add(uint32_t word) { words.push_back(word); }
  void set_thread_word(uint32_t index, uint32_t value) { add(0xB200'0000 | index << 16 | value); }
  void set_word(uint32_t index, uint32_t value);
  void wait_for_all_units();

  // Gives every word of the configuration a value. Address mode 0 leaves the counters, 1 adds 6 to that of
  // Dst, 2 goes to the next fidelity phase, and 7 clears them all.
  void configure();
  // All of Dst from input_address, and its first `rows` rows to output_address.
  void load_dst();
  void pack_dst(uint32_t rows);
};

class ThreadBench {
 public:
  explicit ThreadBench(const std::string& spec = device_spec());
  ~ThreadBench();

  // Puts `input` at input_address, runs the words, and returns that many datums from output_address.
  std::vector<uint32_t> run(WordList list, std::span<const uint32_t> input, uint32_t output_datums);

 private:
  std::unique_ptr<Card> card_;
  NocCoord core_;
};

}  // namespace fttt::test
