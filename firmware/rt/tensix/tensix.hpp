// Drivers for the Tensix coprocessor: Unpacker runs on TRISC0, Multiplier on TRISC1 and Packer on TRISC2.
//
// Calls queue work and may return before it is done; finish() waits for it. The caller passes each half of
// Dst from thread to thread: finish() on one, then a signal of its own. A half holds four fp32 tiles.
//
// All three init() calls must have returned before any other call. clear() must not run while the other half
// is being loaded: on Blackhole, rows that are loaded in the cycle of a ZEROACC can still read as zero.
#pragma once

#include <stdint.h>

#include "firmware/hw/tensix_isa.hpp"

namespace fttt::tensix {

using hw::tensix::Format;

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
  bool b_by_rows = false;     // A column's tiles are not consecutive: a row of `columns` tiles is.
  bool b_transposed = false;  // Each face of B is.
};

// Consecutive dense tiles in L1, which match the first tiles of a Dst half.
struct DenseTiles {
  uint32_t address;      // A multiple of 16.
  uint32_t count;        // 1..4.
  uint32_t stored_rows;  // 32, or 1..16 for short tiles.
};

// Faces in L1, and their rows in a half of Dst; see abi::FacesStep.
struct Faces {
  uint32_t address, count, l1_rows;
  uint32_t first_row, dst_rows;
  bool in_tiles;
};

// Words for the vector unit, and where in a half of Dst they work; see abi::VectorStep.
struct Pass {
  const uint32_t* words;
  uint32_t words_before, word_count, words_after;
  uint32_t first_row, count, stride;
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
  // Unless `copies` is zero, each face has one row in L1, which fills that many of its rows in Dst.
  void load_faces(uint32_t half, const Faces& faces, uint32_t copies);
  // Afterwards the L1 that was read may be reused, and what was loaded is in Dst.
  void finish();

 private:
  void select_format(Format format, bool transposed = false);
  void select_shape(const Product& product);
  void copy_to_dst(uint32_t half, const DenseTiles& tiles, uint32_t rows, bool broadcast);

  Format format_;  // Of unpacker 0.
  bool transposed_;
  struct {
    uint32_t a_stored_rows, b_stride_bytes, columns, rows;
    bool b_by_rows;
  } shape_;
  uint32_t play_activations_, play_weights_;  // The two instructions of a K step.
};

class Multiplier {
 public:
  void init();
  // Makes the whole half +0.
  void clear(uint32_t half);
  // It runs at half speed or less while the card asks for that; see hw::tile::throttle_word.
  void multiply(uint32_t half, const Product& product);
  // The vector unit, which shares this thread. A pass starts once all earlier work is in Dst.
  void set_lanes(uint32_t target, uint32_t bits);
  void run(uint32_t half, const Pass& pass);
  // For a caller that records words of its own.
  void lend_replay_buffer() { rows_ = 0; }
  // Afterwards the sums are in Dst.
  void finish();

 private:
  void init_vector_unit();
  void record(uint32_t rows, Phases phases);

  uint32_t rows_;
  Phases phases_;
  uint32_t play_, play_again_;  // The instructions that play a tile; the second is 0 if one is enough.
};

class Packer {
 public:
  void init();
  // `format` is fp32 or bf16. It changes words that the packer reads as it works, so finish() must come
  // between two calls.
  void pack(uint32_t half, const DenseTiles& tiles, Format format, bool relu);
  void pack_faces(uint32_t half, const Faces& faces, Format format);
  // The vector unit, on a finished sum, while the math thread multiplies into the other half. That thread
  // must neither use the vector unit nor clear() meanwhile. finish() must follow.
  void run(uint32_t half, const Pass& pass);
  // Afterwards the bytes are in L1, and the half may be reused.
  void finish();

 private:
  void select_output(Format format, bool relu);

  Format format_;
  bool relu_;
};

}  // namespace fttt::tensix
