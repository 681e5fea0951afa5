// One core's Local tiles: four register files, which PTO calls hands, of sixteen slots each. They share one
// pool of memory.
// Source: tile-allocation.asl, subview-descriptor.asl.
#pragma once

#include <vector>

#include "runtime/pto/cells.hpp"
#include "runtime/pto/operations.hpp"

namespace fttt::pto {

// hand * 16 + the place within the hand.
using Slot = uint32_t;

// The bits of a tile's elements, in the order of its layout. An element is undefined until it is written.
class Payload {
 public:
  Payload() = default;  // Holds nothing: the checker needs descriptors only.
  explicit Payload(const TileDescriptor& descriptor);

  bool empty() const { return words_.empty(); }
  std::optional<uint32_t>& at(uint32_t row, uint32_t column) { return words_[index_of(row, column)]; }
  const std::optional<uint32_t>& at(uint32_t row, uint32_t column) const {
    return words_[index_of(row, column)];
  }

 private:
  size_t index_of(uint32_t row, uint32_t column) const {
    return grid_ ? grid_->element_index(row, column) : size_t{row} * storage_columns_ + column;
  }

  std::optional<Geometry> grid_;
  uint32_t storage_columns_ = 0;
  std::vector<std::optional<uint32_t>> words_;
};

struct Tile {
  Slot slot = 0;
  TileDescriptor descriptor;
  // Made by an operation whose rules libfttt does not model, so only the capacity is known.
  bool opaque = false;
  std::optional<TileId> name{};
  Payload payload{};
};

// Which source of which operation reads a subview. That decides the form of its copy.
struct ViewUse {
  const Operation& operation;
  uint32_t ordinal = 0;
  std::optional<uint32_t> physical_columns;  // The bundle's LB2.
};

// A call that faults changes nothing. References last until the next allocation or release.
class TileFile {
 public:
  // Takes the hand's lowest free slot.
  Verdict<Slot> allocate(uint32_t hand, const TileDescriptor& descriptor);
  void release(Slot slot);

  // Makes the temporary copy through which an operation reads a subview, in the parent's hand. Releasing its
  // slot discards it.
  Verdict<Slot> materialise(Slot parent, uint64_t offset_cells, uint32_t size_code, const ViewUse& use);

  // Null if there is none.
  Tile* find(Slot slot);
  const Tile* named(TileId name) const;
  std::vector<TileId> names() const;

  // Gives a tile a name; the tile that had it is released.
  void rename(Slot slot, TileId name);
  void release_named(std::span<const TileId> names);

  // Whether each name stands for a tile of the same descriptor and hand in both. Slots may differ: no rule
  // depends on which of a hand's slots are taken.
  bool is_like(const TileFile& other) const;

 private:
  Verdict<Slot> free_slot(uint32_t hand) const;

  std::vector<Tile> tiles_;
};

}  // namespace fttt::pto
