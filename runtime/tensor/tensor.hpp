// A matrix in card DRAM: how it is cut into tiles, and where they lie.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/base/arithmetic.hpp"
#include "runtime/tile/format.hpp"

namespace fttt {

class NonFinite;

struct TensorShape {
  // A weight is K rows by N columns of whole tiles, numbered down each tile column; launches only read it.
  // A dense tensor (fp32 or bf16) holds activations, biases or results, numbered along each tile row.
  // A cache is numbered as a dense tensor is; see cache.hpp.
  enum class Kind : uint32_t { weight, dense, cache };

  Kind kind = Kind::dense;
  tile::Format format = tile::Format::bf16;
  uint32_t rows = 0, columns = 0;
  uint32_t experts = 1;           // That many matrices of this shape; the rest of this struct describes one.
  uint32_t slots = 0, heads = 0;  // Of a cache.

  bool operator==(const TensorShape&) const = default;

  uint32_t tile_rows() const { return ceil_div(rows, tile::side); }
  uint32_t tile_columns() const { return ceil_div(columns, tile::side); }
  uint64_t tiles() const { return uint64_t{tile_rows()} * tile_columns(); }

  // How much a tile's number grows with one tile row down, and with one tile column across.
  uint32_t tiles_per_row_step() const { return kind == Kind::weight ? 1 : tile_columns(); }
  uint32_t tiles_per_column_step() const { return kind == Kind::weight ? tile_rows() : 1; }

  // A dense tensor of up to 16 rows has short tiles: two faces of just those rows, so no padding travels.
  uint32_t stored_rows() const { return kind == Kind::dense && rows <= tile::face_side ? rows : tile::side; }
  uint32_t tile_bytes() const { return tile::bytes(format) / tile::side * stored_rows(); }
  uint64_t bytes() const { return tiles() * tile_bytes(); }
};

// Such as "a 64 x 96 Bfp8_b weight".
std::string describe(const TensorShape& shape);

// Chooses some of a tensor's tiles, by their numbers. Null is all of them.
using TileMask = std::shared_ptr<const std::vector<bool>>;

// The tiles of a mask whose numbers lie in a range.
struct TileSelection {
  TileMask mask{};
  uint64_t first = 0, limit = UINT64_MAX;

  bool has(uint64_t number) const { return number >= first && number < limit && (!mask || (*mask)[number]); }
};

// One matrix's tiles, dealt to the banks in contiguous runs whose lengths differ by at most one tile.
struct Sharding {
  uint64_t tiles = 0;
  uint32_t banks = 1;

  uint64_t first_tile(uint32_t bank) const {
    return tiles / banks * bank + std::min<uint64_t>(bank, tiles % banks);
  }
  uint64_t tile_count(uint32_t bank) const { return first_tile(bank + 1) - first_tile(bank); }
};

// Each expert is sharded by itself, so that any one is read at the whole card's rate. A tensor's shards
// start at the same address in every bank.
struct Tensor {
  TensorShape shape;
  uint32_t banks = 1;
  uint32_t address = 0;
  std::shared_ptr<const void> keep;  // While a copy lives, the DRAM is not given to anybody else.

  bool read_only = false;  // It belongs to a staged model.
  // In place of shards, short runs of tiles go to the banks in turn. Every group wants the same rows of x at
  // the same moment, and in one shard they would all queue at one bank.
  bool striped = false;
  // Where its values are NaN or infinite once every queued launch has run. Copies of a tensor share this, and
  // use it only under a Session. Null for a tensor that callers cannot write.
  std::shared_ptr<std::shared_ptr<const NonFinite>> non_finite{};
  // Of a tensor on a list of cards: what each card holds; see cut.hpp. Then it has no banks of its own, and
  // the first part's address.
  std::shared_ptr<const std::vector<Tensor>> parts{};

  Sharding sharding() const { return {shape.tiles(), banks}; }
  uint64_t expert_stride_bytes() const { return sharding().tile_count(0) * shape.tile_bytes(); }
  uint32_t stripe_tiles() const;
  uint64_t bytes_per_bank() const;
};

// The layout of a cache, or of a dense tensor that only launches and copies use: striped, unless it has short
// tiles. It has no address yet.
Tensor activations_layout(const TensorShape& shape, uint32_t banks);

}  // namespace fttt
