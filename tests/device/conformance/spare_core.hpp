// A core that runs no firmware, and programs for it that owe nothing to ours.
#pragma once

#include <vector>

#include "firmware/hw/niu.hpp"
#include "firmware/hw/tile.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {

// A real card may have resident firmware on its other cores, which must be left alone.
inline NocCoord spare_core(Card& card) {
  const std::vector<NocCoord> cores = card.topology().cores();
  for (auto core = cores.rbegin(); core != cores.rend(); ++core) {
    const uint32_t reset = must(card.read32(*core, hw::tile::soft_reset));
    if ((reset & hw::tile::reset_all_harts) == hw::tile::reset_all_harts) return *core;
  }
  FAIL("every core is running; reset the card first");
  return {};
}

template <class Done>
void wait_for(Card& card, Done done) {
  const Instant since = card.now();
  while (!done()) {
    REQUIRE(card.now() - since < std::chrono::seconds{2});
    must(card.idle(since));
  }
}

// Straight-line RV32I for BRISC.
class TinyProgram {
 public:
  struct End {
    NocCoord tile;
    uint64_t address;
  };

  void wait_until_set(uint32_t address) {
    load_constant(pointer, address);
    emit(fence);
    emit(load(value, pointer));
    emit(branch_back_if_equal(value, zero, 2));
    emit(fence);
  }

  // One NoC 0 request of kind ctrl::read or ctrl::write, awaited.
  void transfer(uint32_t kind, End from, End to, uint32_t bytes) {
    namespace niu = hw::niu;
    const uint32_t base = niu::base(0);
    const uint32_t counter = base + (kind == niu::ctrl::read ? niu::read_replies : niu::write_acks);
    load_constant(pointer, counter);
    emit(load(before, pointer));
    store(base + niu::target_low, from.address);
    store(base + niu::target_high, from.address >> 32);
    store(base + niu::target_xy, niu::pack_xy(from.tile.x, from.tile.y));
    store(base + niu::return_low, to.address);
    store(base + niu::return_high, to.address >> 32);
    store(base + niu::return_xy, niu::pack_xy(to.tile.x, to.tile.y));
    store(base + niu::packet_tag, 0);
    store(base + niu::control,
          kind | niu::ctrl::reply_wanted | niu::ctrl::static_vc | 1U << niu::ctrl::vc_shift);
    store(base + niu::length, bytes);
    store(base + niu::send, 1);
    emit(load(value, pointer));
    load_constant(pointer, counter);
    emit(fence);
    emit(load(value, pointer));
    emit(branch_back_if_equal(value, before, 2));
    emit(fence);
  }

  void store(uint32_t address, uint32_t constant) {
    load_constant(pointer, address);
    load_constant(value, constant);
    emit(value << 20 | pointer << 15 | 0x2023);  // sw
  }

  // The program ends by polling a word that stays zero, until the host resets it.
  void start(Card& card, NocCoord core) {
    constexpr uint32_t never_set = 0x8000;
    wait_until_set(never_set);
    must(card.write32(core, never_set, 0));
    must(card.write(core, 0, std::as_bytes(std::span{words_})));
    must(card.write32(core, hw::tile::soft_reset, hw::tile::reset_all_harts & ~hw::tile::reset_bit[0]));
  }

 private:
  static constexpr uint32_t zero = 0, pointer = 5, value = 6, before = 7;
  static constexpr uint32_t fence = 0x0FF0'000F;

  static uint32_t load(uint32_t into, uint32_t from) { return from << 15 | into << 7 | 0x2003; }
  static uint32_t branch_back_if_equal(uint32_t a, uint32_t b, uint32_t instructions) {
    const uint32_t offset = -4 * instructions;
    return 0xFE00'00E3 | b << 20 | a << 15 | (offset & 0x1E) << 7;
  }
  void load_constant(uint32_t into, uint32_t constant) {
    emit(((constant + 0x800) & 0xFFFF'F000) | into << 7 | 0x37);  // lui
    emit(constant << 20 | into << 15 | into << 7 | 0x13);         // addi
  }
  void emit(uint32_t word) { words_.push_back(word); }

  std::vector<uint32_t> words_;
};

}  // namespace fttt::test
