// The Tensix instructions that libfttt uses: their fields, and functions that encode them.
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

inline constexpr uint32_t thread_count = 3;
inline constexpr uint32_t gpr_count = 64;
inline constexpr uint32_t replay_slots = 32;
inline constexpr uint32_t row_datums = 16;
inline constexpr uint32_t src_rows = 64;   // In each of the two banks of SrcA and of SrcB.
inline constexpr uint32_t dst_rows = 512;  // Of 32-bit datums.
inline constexpr uint32_t block_rows = 8;  // One MVMUL's share of SrcB and Dst.
inline constexpr uint32_t face_rows = 16;  // One MVMUL's share of SrcA.

enum class Format : uint32_t { fp32 = 0, bf16 = 5, bfp8 = 6, bfp4 = 7 };

enum class Opcode : uint32_t {
  nop = 0x02,
  replay = 0x04,
  zeroacc = 0x10,
  mvmul = 0x26,
  setrwc = 0x37,
  pacr = 0x41,
  unpacr = 0x42,
  unpacr_nop = 0x43,
  setdmareg = 0x45,
  setadc = 0x50,
  setadcxy = 0x51,
  setadczw = 0x54,
  setadcxx = 0x5E,
  stallwait = 0xA2,
  seminit = 0xA3,
  semwait = 0xA6,
  wrcfg = 0xB0,
  setc16 = 0xB2,
  cfgshiftmask = 0xB8,
};
inline constexpr Bits opcode{24, 8};

constexpr uint32_t bare(Opcode code) { return opcode.put(static_cast<uint32_t>(code)); }

inline constexpr uint32_t nop = bare(Opcode::nop);

namespace replay {
inline constexpr Bits load{0};
inline constexpr Bits count{4, 6};
inline constexpr Bits first{14, 5};
constexpr uint32_t play(uint32_t first_slot, uint32_t words) {
  return bare(Opcode::replay) | first.put(first_slot) | count.put(words);
}
// The next `words` instructions are stored instead of being run.
constexpr uint32_t record(uint32_t first_slot, uint32_t words) {
  return play(first_slot, words) | load.mask();
}
}  // namespace replay

namespace zeroacc {
inline constexpr Bits which{0};
inline constexpr Bits dst_32_bit{18};
inline constexpr Bits mode{19, 2};
inline constexpr uint32_t mode_half = 2, mode_all = 3;
constexpr uint32_t half(uint32_t index) {
  return bare(Opcode::zeroacc) | mode.put(mode_half) | dst_32_bit.mask() | which.put(index);
}
}  // namespace zeroacc

// MVMUL and SETRWC can give the matrix unit's Src banks back to the unpackers.
inline constexpr Bits release{22, 2};
inline constexpr uint32_t release_src_a = 1, release_src_b = 2;

namespace mvmul {
inline constexpr Bits dst_row{0, 10};
inline constexpr Bits address_mode{14, 3};
constexpr uint32_t encode(uint32_t mode, uint32_t released = 0) {
  return bare(Opcode::mvmul) | address_mode.put(mode) | release.put(released);
}
}  // namespace mvmul

namespace setrwc {
inline constexpr Bits src_a{0}, src_b{1}, dst{2}, phase{3};  // The counters to zero.
inline constexpr uint32_t zero_all =
    bare(Opcode::setrwc) | src_a.mask() | src_b.mask() | dst.mask() | phase.mask();
constexpr uint32_t release_bank(uint32_t src) { return bare(Opcode::setrwc) | release.put(1U << src); }
}  // namespace setrwc

namespace pacr {
inline constexpr Bits last{0};     // Flushes; the next PACR starts again at the configured address.
inline constexpr Bits rows{8, 4};  // A bit for each row from the current one; 0 means four rows.
inline constexpr Bits address_mode{15, 2};
constexpr uint32_t encode(uint32_t mode, uint32_t row_mask = 0) {
  return bare(Opcode::pacr) | address_mode.put(mode) | rows.put(row_mask);
}
}  // namespace pacr

namespace unpacr {
inline constexpr Bits last{0}, multi_context{7};  // The only setting that is known to work has both.
inline constexpr Bits hand_over{6};               // Gives the bank to the matrix unit.
inline constexpr Bits input_z_step{15, 2}, input_y_step{17, 2}, output_z_step{19, 2}, output_y_step{21, 2};
inline constexpr Bits unpacker{23};  // 0 fills SrcA or Dst, and 1 fills SrcB.
constexpr uint32_t encode(uint32_t index) {
  return bare(Opcode::unpacr) | last.mask() | multi_context.mask() | unpacker.put(index);
}
// The form of UNPACR_NOP that waits for the unpacker's bank as UNPACR does, and fills it with zeros.
constexpr uint32_t zero_bank(uint32_t index) { return bare(Opcode::unpacr_nop) | 0x21 | unpacker.put(index); }
inline constexpr Bits hand_over_zeros{8};  // Of zero_bank(): then gives the bank to the matrix unit.
}  // namespace unpacr

namespace setdmareg {
inline constexpr Bits half{0, 7};  // Twice the GPR's number, plus one for its high half.
inline constexpr Bits value{8, 16};
constexpr uint32_t encode(uint32_t gpr_half, uint32_t bits) {
  return bare(Opcode::setdmareg) | half.put(gpr_half) | value.put(bits);
}
}  // namespace setdmareg

// Each thread has address counters X, Y, Z and W for the input and for the output of each of three units.
namespace adc {
inline constexpr Bits units{21, 3};
inline constexpr uint32_t unpacker0 = 1, unpacker1 = 2, packer = 4;
enum Counter : uint32_t { input_x, input_y, input_z, input_w, output_x, output_y, output_z, output_w };

inline constexpr Bits value{0, 16};
inline constexpr Bits counter{18, 3};
constexpr uint32_t set(uint32_t unit_mask, Counter which, uint32_t to) {
  return bare(Opcode::setadc) | units.put(unit_mask) | counter.put(which) | value.put(to);
}

inline constexpr Bits chosen{0, 4};  // Input X and Y, then output X and Y; or the same for Z and W.
constexpr uint32_t zero_xy(uint32_t unit_mask) {
  return bare(Opcode::setadcxy) | units.put(unit_mask) | chosen.mask();
}
constexpr uint32_t zero_zw(uint32_t unit_mask) {
  return bare(Opcode::setadczw) | units.put(unit_mask) | chosen.mask();
}

// The two X counters hold the first and the last datum that an instruction moves.
inline constexpr Bits first_datum{0, 10}, last_datum{10, 10};
constexpr uint32_t set_datums(uint32_t unit_mask, uint32_t datums) {
  return bare(Opcode::setadcxx) | units.put(unit_mask) | last_datum.put(datums - 1);
}
}  // namespace adc

namespace stallwait {
inline constexpr Bits busy{0, 13};
inline constexpr uint32_t scalar = 1, unpacker0 = 2, unpacker1 = 4, packer = 8, matrix = 0x10;
inline constexpr Bits blocked{15, 9};
inline constexpr uint32_t block_dma = 1;  // Unpackers, packer, scalar unit and address counters.
inline constexpr uint32_t block_sync = 2, block_packer = 4, block_unpackers = 8, block_scalar = 0x20,
                          block_matrix = 0x40, block_config = 0x80;
// Holds back the next instruction of a blocked class until this thread has nothing in the busy units.
constexpr uint32_t encode(uint32_t classes, uint32_t units) {
  return bare(Opcode::stallwait) | blocked.put(classes) | busy.put(units);
}
}  // namespace stallwait

// Our kernels use no semaphore, but other software can leave a thread waiting for one.
namespace semaphore {
inline constexpr Bits chosen{2, 8};                  // A bit for each.
inline constexpr Bits value{16, 4}, maximum{20, 4};  // Of SEMINIT.
inline constexpr Bits while_zero{0}, while_full{1};  // Of SEMWAIT, whose block mask is STALLWAIT's.
constexpr uint32_t init(uint32_t index, uint32_t to, uint32_t most) {
  return bare(Opcode::seminit) | chosen.put(1U << index) | value.put(to) | maximum.put(most);
}
}  // namespace semaphore

namespace wrcfg {
inline constexpr Bits word{0, 11};
inline constexpr Bits gpr{16, 6};
constexpr uint32_t encode(uint32_t index, uint32_t from_gpr) {
  return bare(Opcode::wrcfg) | word.put(index) | gpr.put(from_gpr);
}
}  // namespace wrcfg

namespace setc16 {
inline constexpr Bits value{0, 16};
inline constexpr Bits word{16, 8};
constexpr uint32_t encode(uint32_t index, uint32_t to) {
  return bare(Opcode::setc16) | word.put(index) | value.put(to);
}
}  // namespace setc16

namespace cfgshiftmask {
inline constexpr Bits word{0, 8};
inline constexpr Bits scratch{8, 2};
inline constexpr uint32_t add_whole_word = 0xBF'8000;  // No masking, no rotation, addition.
constexpr uint32_t add(uint32_t index, uint32_t scratch_index) {
  return bare(Opcode::cfgshiftmask) | add_whole_word | word.put(index) | scratch.put(scratch_index);
}
}  // namespace cfgshiftmask

}  // namespace fttt::hw::tensix
