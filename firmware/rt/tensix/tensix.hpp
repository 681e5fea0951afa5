// Drivers for the Tensix coprocessor: Unpacker runs on TRISC0, Multiplier on TRISC1 and Packer on TRISC2.
//
// Calls queue work and may return before it is done; finish() waits for it. The caller passes each half of
// Dst from thread to thread: finish() on one, then a signal of its own. A half holds four fp32 tiles.
#pragma once

#include <stdint.h>

namespace fttt::tensix {

// Numbered as the hardware numbers them.
enum class Format : uint32_t { fp32 = 0, bf16 = 5, bfp8 = 6, bfp4 = 7 };

// The fidelity phases of a product, a bit for each.
enum class Phases : uint32_t { p0 = 0b0001, p01 = 0b0011, p012 = 0b0111, p0123 = 0b1111, p02 = 0b0101 };

inline constexpr uint32_t tiles_per_half = 4;

// One tile row of A times up to four tile columns of B. Column c is added to tile c of a Dst half, in the
// order K tile, phase, K half. Addresses are in L1; they and the stride are multiples of 16.
struct Product {
  uint32_t a_address;       // k_tiles consecutive bf16 tiles.
  uint32_t a_stored_rows;   // 32, or 1..16 for short tiles.
  uint32_t b_address;       // The first column: k_tiles consecutive whole tiles.
  uint32_t b_stride_bytes;  // From one column to the next.
  Format b_format;          // Not fp32.
  uint32_t columns;         // 1..4.
  uint32_t k_tiles;         // At least 1.
  uint32_t rows;            // To multiply: 8, 16 or 32. With short tiles, 8 or 16.
  Phases phases;
};

// Consecutive dense tiles in L1, which match the first tiles of a Dst half.
struct DenseTiles {
  uint32_t address;      // A multiple of 16.
  uint32_t count;        // 1..4.
  uint32_t stored_rows;  // 32, or 1..16 for short tiles.
};

// Each driver is a local of its hart's main loop, and remembers what it last configured.
class Unpacker {
 public:
  void init();
  // Every feed() needs one Multiplier::multiply() of the same product.
  void feed(const Product& product);
  // Copies fp32 tiles to Dst exactly: at least their first `rows` rows, as far as they are stored.
  void load_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows);
  // Copies row 0 of each fp32 tile to the first `rows` rows (1..32) of its Dst tile.
  void broadcast_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows);
  // Afterwards the L1 that was read may be reused, and what was loaded is in Dst.
  void finish();
};

class Multiplier {
 public:
  void init();
  // Makes the whole half +0.
  void clear(uint32_t half);
  void multiply(uint32_t half, const Product& product);
  // Afterwards the sums are in Dst.
  void finish();
};

class Packer {
 public:
  void init();
  // `format` is fp32 or bf16.
  void pack(uint32_t half, const DenseTiles& tiles, Format format, bool relu);
  // Afterwards the bytes are in L1, and the half may be reused.
  void finish();
};

}  // namespace fttt::tensix
