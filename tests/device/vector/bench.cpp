#include "tests/device/vector/bench.hpp"

#include <tuple>

#include "tests/device/conformance/spare_core.hpp"

namespace fttt::test {
namespace {

constexpr uint32_t guest_address = 0x6000, end_word = 0x4000, list_address = 0x1'0000;
constexpr uint32_t tensix_nop = 0x0200'0000, words_per_pass = 8;

// For TRISC0. It waits for end_word to say where the list ends, pushes the list, and clears that word.
std::vector<uint32_t> list_pusher() {
  std::vector<uint32_t> code = {
      0x0000'4437,  // lui s0, 0x4         end_word
      0xFFE4'04B7,  // lui s1, 0xFFE40     the thread's queue
      0xFFE8'0937,  // lui s2, 0xFFE80     its completion
      0x0FF0'000F,  // wait: fence
      0x0004'2583,  // lw a1, 0(s0)
      0xFE05'8CE3,  // beqz a1, wait
      0x0FF0'000F,  // fence
      0x0001'0537,  // lui a0, 0x10        list_address
  };
  for (uint32_t word = 0; word < words_per_pass; ++word) {
    code.push_back(0x0005'2283 | 4 * word << 20);  // pass: lw t0, (4 * word)(a0)
    code.push_back(0x0054'A023);                   // sw t0, 0(s1)
  }
  code.insert(code.end(),
              {
                  0x0800'0000,  // A Tensix NOP: ttsim holds a hart back for a full queue only at such a word.
                  0x0205'0513,  // addi a0, a0, 32
                  0xFAB5'1CE3,  // bne a0, a1, pass
                  0x0009'2223,  // sw zero, 4(s2)
                  0x0049'2283,  // lw t0, 4(s2)
                  0x0002'F293,  // andi t0, t0, 0
                  0x0054'2023,  // sw t0, 0(s0)
                  0xF91F'F06F,  // j wait
              });
  return code;
}

}  // namespace

void WordList::wait_for_all_units() { words.insert(words.end(), {0xA2FF'881F, 0x8F00'0000}); }

void WordList::set_word(uint32_t index, uint32_t value) {
  words.insert(words.end(), {0x4500'0000 | (value & 0xFFFF) << 8, 0x4500'0001 | value >> 16 << 8, 0xA240'081F,
                             0xB000'0000 | index, tensix_nop});
}

void WordList::configure() {
  for (const uint32_t index : {0, 1, 2, 3, 7, 37, 41}) set_thread_word(index, 0);
  const uint32_t modes[][3] = {{0, 0, 0}, {1, 0, 6}, {2, 0, 0x2000}, {7, 0x8080, 0x8800}};
  for (const auto& [mode, src, dst] : modes) {
    set_thread_word(12 + mode, src);
    set_thread_word(28 + mode, dst);
    set_thread_word(47 + mode, 0);
  }
  for (const uint32_t index : {0, 2, 13, 14, 15, 17, 20, 57, 59, 68, 71, 92, 180, 220}) set_word(index, 0);
  const uint32_t values[][2] = {{1, 1 << 29},      {12, 64 << 16},  {18, 1},
                                {24, 0xFFFF},      {28, 0x1000},    {50, 0x100},
                                {56, 64 << 16},    {65, 0x4'0001},  {69, output_address / 16 - 1},
                                {70, 1},           {84, 64},        {86, 256},
                                {112, 0x100'0015}, {113, 0x4'0001}, {120, 0x25},
                                {121, 1}};
  for (const auto& [index, value] : values) set_word(index, value);
  words.insert(words.end(), {0x51E0'000F, 0x54E0'000F, 0x5E2F'FC00, 0x5E80'3C00, 0x3700'000F});
}

void WordList::load_dst() {
  set_word(64, 0x10);
  set_word(72, 0x20);
  set_word(73, 0x11);
  set_thread_word(5, 0);
  for (uint32_t row = 0; row < 512; row += 64) {
    set_word(76, (input_address + 64 * row) / 16 - 1);
    words.insert(words.end(), {0x5034'0000 | row, 0x4200'0081});
  }
  wait_for_all_units();
}

void WordList::pack_dst(uint32_t rows) {
  wait_for_all_units();
  for (uint32_t row = 0; row < rows; row += 4) {
    words.insert(words.end(), {0x5084'0000 | row, row + 4 < rows ? 0x4100'0000U : 0x4100'0001U});
  }
}

ThreadBench::ThreadBench(const std::string& spec) : card_{open_card(spec)}, core_{spare_core(*card_)} {
  const std::vector<uint32_t> code = list_pusher();
  must(card_->write32(core_, end_word, 0));
  must(card_->write(core_, guest_address, std::as_bytes(std::span{code})));
  must(card_->write32(core_, hw::tile::trisc_reset_pc, guest_address));
  must(card_->write32(core_, hw::tile::trisc_reset_pc_enable, 1));
  must(card_->write32(core_, hw::tile::soft_reset, hw::tile::reset_all_harts & ~hw::tile::reset_bit[1]));
}

ThreadBench::~ThreadBench() {
  std::ignore = card_->write32(core_, hw::tile::soft_reset, hw::tile::reset_all_harts);
}

std::vector<uint32_t> ThreadBench::run(WordList list, std::span<const uint32_t> input,
                                       uint32_t output_datums) {
  while (list.words.size() % words_per_pass != 0) list.add(tensix_nop);
  const auto words = std::as_bytes(std::span{list.words});
  REQUIRE(words.size() <= input_address - list_address);
  must(card_->write(core_, input_address, std::as_bytes(input)));
  must(card_->write(core_, list_address, words));
  must(card_->write32(core_, end_word, list_address + words.size()));
  wait_for(*card_, [&] { return must(card_->read32(core_, end_word)) == 0; });
  std::vector<uint32_t> output(output_datums);
  must(card_->read(core_, output_address, std::as_writable_bytes(std::span{output})));
  return output;
}

}  // namespace fttt::test
