// The operand fields of the Tensix instructions that libfttt uses, and the values that they take.
// Source: tt-isa-documentation, TensixTile/TensixCoprocessor (a page per instruction).
// Checked: ttsim. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::tensix {

struct Bits {
  uint32_t lsb;
  uint32_t width = 1;

  constexpr uint32_t mask() const { return ~0U >> (32 - width) << lsb; }
  constexpr uint32_t put(uint32_t value) const { return value << lsb & mask(); }
  constexpr uint32_t get(uint32_t word) const { return (word & mask()) >> lsb; }
};

inline constexpr Bits opcode{24, 8};

namespace replay {
inline constexpr Bits load{0};
inline constexpr Bits count{4, 6};
inline constexpr Bits first{14, 5};
}  // namespace replay

namespace zeroacc {
inline constexpr Bits which{0};
inline constexpr Bits dst_32_bit{18};
inline constexpr Bits mode{19, 2};
inline constexpr uint32_t mode_half = 2, mode_all = 3;
}  // namespace zeroacc

// MVMUL and SETRWC can give the matrix unit's Src banks back to the unpackers.
inline constexpr Bits release{22, 2};
inline constexpr uint32_t release_src_a = 1, release_src_b = 2;

namespace mvmul {
inline constexpr Bits dst_row{0, 10};
inline constexpr Bits address_mode{14, 3};
}  // namespace mvmul

namespace setrwc {
inline constexpr Bits src_a{0}, src_b{1}, dst{2}, phase{3};  // The counters to zero.
}  // namespace setrwc

namespace pacr {
inline constexpr Bits last{0};     // Flushes; the next PACR starts again at the configured address.
inline constexpr Bits rows{8, 4};  // A bit for each row from the current one; 0 means four rows.
inline constexpr Bits address_mode{15, 2};
}  // namespace pacr

namespace unpacr {
inline constexpr Bits last{0}, multi_context{7};  // The only setting that is known to work has both.
inline constexpr Bits hand_over{6};               // Gives the bank to the matrix unit.
inline constexpr Bits input_z_step{15, 2}, input_y_step{17, 2}, output_z_step{19, 2}, output_y_step{21, 2};
inline constexpr Bits unpacker{23};  // 0 fills SrcA or Dst, and 1 fills SrcB.
// Of UNPACR_NOP: it waits for the unpacker's bank as UNPACR does, fills it with zeros, and may hand it over.
inline constexpr Bits wait_for_bank{5}, write_zeros{0}, hand_over_zeros{8};
}  // namespace unpacr

namespace setdmareg {
inline constexpr Bits half{0, 7};  // Twice the GPR's number, plus one for its high half.
inline constexpr Bits value{8, 16};
}  // namespace setdmareg

// Each thread has address counters X, Y, Z and W for the input and for the output of each of three units.
namespace adc {
inline constexpr Bits units{21, 3};
inline constexpr uint32_t unpacker0 = 1, unpacker1 = 2, packer = 4;
inline constexpr Bits value{0, 16};
inline constexpr Bits counter{18, 3};
enum Counter : uint32_t { input_x, input_y, input_z, input_w, output_x, output_y, output_z, output_w };
inline constexpr Bits chosen{0, 4};  // Input X and Y, then output X and Y; or the same for Z and W.
// The two X counters hold the first and the last datum that an instruction moves.
inline constexpr Bits first_datum{0, 10}, last_datum{10, 10};
}  // namespace adc

namespace stallwait {
inline constexpr Bits busy{0, 13};
inline constexpr uint32_t scalar = 1, unpacker0 = 2, unpacker1 = 4, packer = 8, matrix = 0x10, vector = 0x800;
inline constexpr Bits blocked{15, 9};
inline constexpr uint32_t block_dma = 1;  // Unpackers, packer, scalar unit and address counters.
inline constexpr uint32_t block_sync = 2, block_packer = 4, block_unpackers = 8, block_scalar = 0x20,
                          block_matrix = 0x40, block_config = 0x80, block_vector = 0x100;
}  // namespace stallwait

// Our kernels use no semaphore, but other software can leave a thread waiting for one.
namespace semaphore {
inline constexpr Bits chosen{2, 8};                  // A bit for each.
inline constexpr Bits value{16, 4}, maximum{20, 4};  // Of SEMINIT.
inline constexpr Bits while_zero{0}, while_full{1};  // Of SEMWAIT, whose block mask is STALLWAIT's.
}  // namespace semaphore

namespace wrcfg {
inline constexpr Bits word{0, 11};
inline constexpr Bits gpr{16, 6};
}  // namespace wrcfg

namespace setc16 {
inline constexpr Bits value{0, 16};
inline constexpr Bits word{16, 8};
}  // namespace setc16

namespace cfgshiftmask {
inline constexpr Bits word{0, 8};
inline constexpr Bits scratch{8, 2};
inline constexpr Bits operation{15, 9};
inline constexpr uint32_t add_whole_word = 0x17F;  // No masking, and addition.
}  // namespace cfgshiftmask

// The vector unit, or SFPU. The manual calls the register that an instruction writes D, and those that it
// reads A, B and C. `mod` chooses among an instruction's variants.
namespace sfpu {
inline constexpr Bits mod{0, 4}, d{4, 4}, c{8, 4}, b{12, 4}, a{16, 4};
inline constexpr Bits imm12{12, 12}, imm16{8, 16};
// SFPLOAD, SFPLOADI and SFPSTORE have another layout.
inline constexpr Bits address{0, 10}, address_mode{13, 3}, value{0, 16}, format{16, 4}, moved{20, 4};
}  // namespace sfpu

}  // namespace fttt::hw::tensix
