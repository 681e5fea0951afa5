// What the three drivers share: the layout of Dst, and writing the configuration.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_config.hpp"
#include "firmware/rt/guard.hpp"
#include "firmware/rt/tensix/port.hpp"
#include "firmware/rt/tensix/tensix.hpp"

namespace fttt::tensix {

namespace isa = hw::tensix;
namespace config = hw::tensix::config;
namespace thread_config = hw::tensix::thread_config;

inline constexpr uint32_t whole_tile_rows = 32;
inline constexpr uint32_t faces_per_tile = 4;
inline constexpr uint32_t face_datums = isa::face_rows * isa::row_datums;
inline constexpr uint32_t dst_tile_rows = faces_per_tile * isa::face_rows;
inline constexpr uint32_t dst_half_rows = tiles_per_half * dst_tile_rows;

constexpr uint32_t code(Format format) { return static_cast<uint32_t>(format); }
constexpr uint32_t at_most(uint32_t value, uint32_t limit) { return value < limit ? value : limit; }

// The matrix unit and the packer share this word. Only the packer's field ever changes.
constexpr uint32_t alu_word(Format packed) {
  return config::alu_dst_fp32.mask() | config::alu_pack_format.put(code(packed));
}

inline void set_thread_config(uint32_t index, uint32_t value) { push(isa::setc16::encode(index, value)); }

// Holds back the next change of configuration until this thread has nothing in `units`.
template <uint32_t units>
[[gnu::always_inline]] inline void hold_config_for() {
  issue<isa::stallwait::encode(isa::stallwait::block_config, units)>();
}

// Queues a WRCFG of the first register, whose halves have just been set.
template <class Write>
[[gnu::always_inline]] inline void write_config(Write write) {
  FT_GUARD(hold_config_for<isa::stallwait::scalar>());
  write();
  FT_GUARD(issue<isa::nop>());  // WRCFG takes two cycles, and does not hold back its successor.
}

// Writes a word in program order. Instructions that are already in a unit may see either value.
[[gnu::always_inline]] inline void set_config_inline(uint32_t index, uint32_t value) {
  push(isa::setdmareg::encode(0, value));
  push(isa::setdmareg::encode(1, value >> 16));
  write_config([index] { push(isa::wrcfg::encode(index, 0)); });
}

// The same for a constant. The hart queues these words several times as quickly.
template <uint32_t index, uint32_t value>
[[gnu::always_inline]] inline void set_config() {
  issue<isa::setdmareg::encode(0, value)>();
  issue<isa::setdmareg::encode(1, value >> 16)>();
  write_config([] { issue<isa::wrcfg::encode(index, 0)>(); });
}

[[gnu::noinline]] inline void set_config(uint32_t index, uint32_t value) { set_config_inline(index, value); }

struct Setting {
  uint32_t index, value;
};

template <uint32_t count>
void set_config(const Setting (&settings)[count]) {
  for (const Setting& setting : settings) set_config(setting.index, setting.value);
}

}  // namespace fttt::tensix
