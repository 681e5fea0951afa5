// A coprocessor with L1 and a clock but no harts, and the words that set it up.
//
// The words are literals that were run on ttsim, so that they check the model without the firmware's
// encoders.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <vector>

#include "runtime/fake/tensix/coprocessor.hpp"

namespace fttt::test {

inline constexpr uint32_t unpack_thread = 0, math_thread = 1, pack_thread = 2;
inline constexpr uint32_t fp32_code = 0, bf16_code = 5, bfp8_code = 6, bfp4_code = 7;
inline constexpr uint32_t a_address = 0x1'0000, b_address = 0x2'0000, c_address = 0x3'0000;

inline constexpr uint32_t nop_word = 0x0200'0000;
inline constexpr uint32_t unpack_weights = 0x4200'00C1, unpack_activations = 0x4280'00C1;
inline constexpr uint32_t unpack_to_dst = 0x4200'0081;
inline constexpr uint32_t mvmul_word = 0x2600'0000, release_both = 0x37C0'000F, clear_half = 0x1014'0000;

class Rig {
 public:
  explicit Rig(uint64_t seed = 1, fake::tensix::Timing timing = fake::tensix::Timing::calibrated);

  // These queue words for run(). A word's program counter is four times its place on its thread.
  void add(uint32_t thread, std::initializer_list<uint32_t> words);
  void set_thread_word(uint32_t thread, uint32_t word, uint32_t value);
  void set_gpr(uint32_t thread, uint32_t value);
  // With every stall: for the scalar unit and for the units in `busy`.
  void set_word(uint32_t thread, uint32_t word, uint32_t value, uint32_t busy = 0);

  // Sets all three threads up, and runs that.
  void configure(uint32_t weight_format = bf16_code, uint32_t output_format = fp32_code, uint32_t rows = 32,
                 uint32_t phase_step = 1);
  void aim_unpacker_at_dst(uint32_t first_row);
  void unpack_tiles(uint32_t a, uint32_t b);
  void multiply_tiles(uint32_t phases);
  void pack_tile();

  // Pushes words as they fit, until all is done or stuck or the clock is at `until`. Returns the cycles
  // taken.
  uint64_t run(uint64_t until = fake::tensix::never);
  std::string fault_name() const;
  void fill(uint32_t address, uint32_t bytes, uint32_t pattern);
  uint32_t word_at(uint32_t address) const;

  std::vector<uint8_t> l1 = std::vector<uint8_t>(0x4'0000);
  fake::tensix::Coprocessor coprocessor;
  uint64_t now = 0;

 private:
  void configure_unpack(uint32_t weight_format, uint32_t rows);
  void configure_math(uint32_t output_format, uint32_t rows, uint32_t phase_step);
  void configure_pack(uint32_t output_format);

  std::array<std::vector<uint32_t>, 3> words_;
  std::array<uint32_t, 3> pushed_{};
  uint32_t pass_words_ = 0;
};

}  // namespace fttt::test
