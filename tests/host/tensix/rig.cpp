#include "tests/host/tensix/rig.hpp"

#include <cstring>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

struct Word {
  uint32_t index, value;
};

uint32_t line_of(uint32_t address) { return address / 16 - 1; }

}  // namespace

Rig::Rig(uint64_t seed, fake::tensix::Timing timing) : coprocessor{l1, seed, timing} {}

void Rig::add(uint32_t thread, std::initializer_list<uint32_t> words) {
  words_[thread].insert(words_[thread].end(), words);
}

void Rig::set_thread_word(uint32_t thread, uint32_t word, uint32_t value) {
  add(thread, {0xB200'0000 | word << 16 | value});
}

void Rig::set_gpr(uint32_t thread, uint32_t value) {
  add(thread, {0x4500'0000 | (value & 0xFFFF) << 8, 0x4500'0001 | value >> 16 << 8});
}

void Rig::set_word(uint32_t thread, uint32_t word, uint32_t value, uint32_t busy) {
  set_gpr(thread, value);
  add(thread, {0xA240'0001 | busy, 0xB000'0000 | word, nop_word});
}

void Rig::configure_unpack(uint32_t weight_format, uint32_t rows) {
  set_thread_word(unpack_thread, 5, 4);
  set_thread_word(unpack_thread, 41, 0);
  const Word words[] = {{64, 0x10 | weight_format},
                        {65, 0x4'0001},
                        {72, 0x20 | weight_format},
                        {73, 1},
                        {84, 0x40},
                        {86, 0x100},
                        {92, 0},
                        {50, 0x100},
                        {56, 0},
                        {57, 0},
                        {59, 0},
                        {112, 0x100'0015},
                        {113, 0x4'0001},
                        {120, 0x25},
                        {121, 1},
                        {76, line_of(b_address)},
                        {124, line_of(a_address)}};
  for (const Word& word : words) set_word(unpack_thread, word.index, word.value);
  add(unpack_thread, {0x5160'000F, 0x5460'000F, 0x5E2F'FC00, rows == 32 ? 0x5E4F'FC00U : 0x5E47'FC00U});
}

void Rig::configure_math(uint32_t output_format, uint32_t rows, uint32_t phase_step) {
  for (const uint32_t word : {1, 2, 3, 7}) set_thread_word(math_thread, word, 0);
  for (const uint32_t word : {0, 2, 220}) set_word(math_thread, word, 0);
  set_word(math_thread, 1, 1 << 29 | output_format << 25);

  const uint32_t same_half = rows == 32 ? 0x1810 : rows == 16 ? 0x3810 : 0x0010;
  const uint32_t next_half = rows == 32 ? 0x2810 : rows == 16 ? 0x0810 : 0x1010;
  const uint32_t source_steps[] = {0x0800, 0x1800, same_half, next_half, 0x8080};
  for (uint32_t mode = 0; mode < 5; ++mode) {
    set_thread_word(math_thread, 12 + mode, source_steps[mode]);
    set_thread_word(math_thread, 28 + mode, mode == 4 ? phase_step << 13 : 0);
    set_thread_word(math_thread, 47 + mode, 0);
  }

  const uint32_t blocks = rows / 8, block_rows[] = {0, 8, 32, 40}, last_modes[] = {2, 3, 2, 4};
  pass_words_ = 4 * blocks;
  add(math_thread, {0x0400'0001 | pass_words_ << 4});
  for (uint32_t face = 0; face < 4; ++face) {
    for (uint32_t block = 0; block < blocks; ++block) {
      const uint32_t mode = block + 1 < blocks ? block % 2 : last_modes[face];
      add(math_thread, {mvmul_word | mode << 14 | (16 * (face % 2) + block_rows[block])});
    }
  }
  add(math_thread, {0x3700'000F, clear_half});
}

void Rig::configure_pack(uint32_t output_format) {
  set_thread_word(pack_thread, 37, 0x0004);
  set_thread_word(pack_thread, 38, 0x1020);
  set_thread_word(pack_thread, 39, 0x2020);
  const uint32_t size = output_format == fp32_code ? 4 : 2;
  const Word words[] = {{12, 16 * size << 16},
                        {13, 1024 * size << 16 | 256 * size},
                        {14, 0},
                        {15, 0},
                        {17, 0},
                        {18, 1},
                        {20, 0},
                        {24, 0xFFFF},
                        {28, 0x1000},
                        {68, 0},
                        {69, line_of(c_address)},
                        {70, output_format << 8 | output_format << 4 | 1},
                        {71, 0},
                        {180, 0}};
  for (const Word& word : words) set_word(pack_thread, word.index, word.value);
  add(pack_thread, {0x5180'000F, 0x5480'000F, 0x5E80'3C00});
}

void Rig::configure(uint32_t weight_format, uint32_t output_format, uint32_t rows, uint32_t phase_step) {
  for (const uint32_t thread : {unpack_thread, math_thread, pack_thread}) set_thread_word(thread, 0, 0);
  configure_unpack(weight_format, rows);
  configure_math(output_format, rows, phase_step);
  configure_pack(output_format);
  run();
  REQUIRE(fault_name() == "none");
}

void Rig::aim_unpacker_at_dst(uint32_t first_row) {
  set_word(unpack_thread, 64, 0x10, 2);
  set_word(unpack_thread, 72, 0x20);
  set_word(unpack_thread, 73, 0x11);
  set_word(unpack_thread, 84, 0x40 + 16 * first_row);
  set_thread_word(unpack_thread, 5, 0);
}

void Rig::unpack_tiles(uint32_t a, uint32_t b) {
  set_word(unpack_thread, 76, line_of(b));
  add(unpack_thread, {unpack_weights});
  set_word(unpack_thread, 124, line_of(a));
  add(unpack_thread, {unpack_activations});
}

void Rig::multiply_tiles(uint32_t phases) {
  for (uint32_t phase = 0; phase < phases; ++phase) add(math_thread, {0x0400'0000 | pass_words_ << 4});
  add(math_thread, {release_both});
}

void Rig::pack_tile() {
  for (uint32_t face = 0; face < 4; ++face) {
    add(pack_thread, {0x4100'0000, 0x4100'0000, 0x4100'0000, face < 3 ? 0x4100'8000U : 0x4101'0001U});
  }
}

uint64_t Rig::run(uint64_t until) {
  const uint64_t start = now;
  for (;;) {
    for (uint32_t thread = 0; thread < words_.size(); ++thread) {
      uint32_t& next = pushed_[thread];
      while (next < words_[thread].size() && coprocessor.push(thread, {words_[thread][next], 4 * next, now}))
        ++next;
    }
    const uint64_t event = coprocessor.next_event();
    if (event == fake::tensix::never || now == until) return now - start;
    now = std::min(event, until);
    coprocessor.advance(now);
  }
}

std::string Rig::fault_name() const {
  return coprocessor.fault() != nullptr ? coprocessor.fault()->name : "none";
}

void Rig::fill(uint32_t address, uint32_t bytes, uint32_t pattern) {
  for (uint32_t at = address; at < address + bytes; at += sizeof pattern) {
    std::memcpy(&l1[at], &pattern, sizeof pattern);
  }
}

uint32_t Rig::word_at(uint32_t address) const {
  uint32_t word = 0;
  std::memcpy(&word, &l1[address], sizeof word);
  return word;
}

}  // namespace fttt::test
