#include "runtime/pto/tile_file.hpp"

#include <algorithm>
#include <bit>

namespace fttt::pto {
namespace {

// A matrix operation sees a view in its parent's layout. A bias, and every other operation, sees it
// row-major.
Verdict<TileDescriptor> describe_copy(const SubviewDescriptor& view, const ViewUse& use) {
  const Operation& operation = use.operation;
  const bool last_source = use.ordinal + 1 == operation.sources;
  TileDescriptor copy{.shape = view.shape,
                      .storage_rows = view.geometry.storage_rows(),
                      .storage_columns = view.geometry.storage_columns(),
                      .capacity_bytes = view.geometry.required_bytes()};
  if (operation.is_matrix() && !(operation.is_matrix_with(code::bias) && last_source)) return copy;

  const uint32_t asked = use.physical_columns.value_or(0);
  uint32_t columns = std::bit_ceil(view.shape.columns);
  if (asked >= view.shape.columns && asked <= max_extent) columns = asked;
  if (operation.name.starts_with("TROWEXPAND") && last_source) columns = 1;
  const auto rows = row_major_rows(copy.capacity_bytes, columns, view.shape.dtype);
  if (!rows || *rows < view.shape.rows || columns < view.shape.columns) {
    return forbid(Fault::tile_legality, "",
                  "{} reads this subview ({}) row-major, {} columns wide; the width must be a power of two "
                  "whose rows exactly fill the view's {} bytes and hold its elements",
                  operation.name, to_string(view.shape), columns, copy.capacity_bytes);
  }
  copy.shape.layout = Layout::row_major;
  copy.storage_rows = *rows;
  copy.storage_columns = columns;
  if (!operation.is_matrix() && operation.name != "TIMG2COL") copy.location = Location::any;
  return copy;
}

// Elements that are undefined in the parent stay so in the copy.
Payload copy_view(const Payload& parent, const SubviewDescriptor& view, const TileDescriptor& descriptor) {
  if (parent.empty()) return {};
  Payload copy{descriptor};
  for (uint32_t row = 0; row < view.shape.rows; ++row) {
    for (uint32_t column = 0; column < view.shape.columns; ++column) {
      copy.at(row, column) = parent.at(view.origin_row + row, view.origin_column + column);
    }
  }
  return copy;
}

}  // namespace

Payload::Payload(const TileDescriptor& descriptor)
    : grid_{cube_geometry(descriptor.shape)},
      storage_columns_{descriptor.storage_columns},
      words_(size_t{descriptor.storage_rows} * descriptor.storage_columns) {}

Verdict<Slot> TileFile::free_slot(uint32_t hand) const {
  uint32_t taken = 0;
  for (const Tile& tile : tiles_) {
    if (tile.slot / slots_per_hand == hand) taken |= 1U << tile.slot % slots_per_hand;
  }
  const auto place = static_cast<uint32_t>(std::countr_one(taken));
  if (place < slots_per_hand) return hand * slots_per_hand + place;
  return forbid(Fault::tile_allocation, "", "all {} slots of hand {} hold tiles that are still needed",
                slots_per_hand, hand);
}

Verdict<Slot> TileFile::allocate(uint32_t hand, const TileDescriptor& descriptor) {
  const Slot slot = FT_TRY(free_slot(hand));
  uint32_t used_bytes = 0;
  for (const Tile& tile : tiles_) used_bytes += tile.descriptor.capacity_bytes;
  if (descriptor.capacity_bytes > pool_bytes - used_bytes) {
    return forbid(Fault::tile_allocation, "",
                  "it needs {} bytes, but tiles that are still needed hold {} of the pool's {}",
                  descriptor.capacity_bytes, used_bytes, pool_bytes);
  }
  tiles_.push_back({.slot = slot, .descriptor = descriptor});
  return slot;
}

void TileFile::release(Slot slot) {
  std::erase_if(tiles_, [&](const Tile& tile) { return tile.slot == slot; });
}

Verdict<Slot> TileFile::materialise(Slot parent, uint64_t offset_cells, uint32_t size_code,
                                    const ViewUse& use) {
  if (find(parent) == nullptr)
    return forbid(Fault::tile_legality, "", "a subview's parent must be allocated");
  const TileDescriptor whole = find(parent)->descriptor;
  const SubviewDescriptor view = FT_TRY(derive_subview(whole.shape, whole.location, offset_cells, size_code));
  const uint32_t hand = parent / slots_per_hand;
  FT_TRY(free_slot(hand));  // A full hand is reported before a shape that does not fit.
  const TileDescriptor descriptor = FT_TRY(describe_copy(view, use));
  const Slot slot = FT_TRY(allocate(hand, descriptor));
  find(slot)->payload = copy_view(find(parent)->payload, view, descriptor);
  return slot;
}

Tile* TileFile::find(Slot slot) {
  const auto found = std::ranges::find(tiles_, slot, &Tile::slot);
  return found == tiles_.end() ? nullptr : &*found;
}

const Tile* TileFile::named(TileId name) const {
  const auto found = std::ranges::find_if(tiles_, [&](const Tile& tile) { return tile.name == name; });
  return found == tiles_.end() ? nullptr : &*found;
}

std::vector<TileId> TileFile::names() const {
  std::vector<TileId> found;
  for (const Tile& tile : tiles_) {
    if (tile.name) found.push_back(*tile.name);
  }
  return found;
}

void TileFile::rename(Slot slot, TileId name) {
  release_named({&name, 1});
  find(slot)->name = name;
}

void TileFile::release_named(std::span<const TileId> names) {
  for (const TileId name : names) std::erase_if(tiles_, [&](const Tile& tile) { return tile.name == name; });
}

bool TileFile::is_like(const TileFile& other) const {
  return tiles_.size() == other.tiles_.size() && std::ranges::all_of(tiles_, [&](const Tile& tile) {
           const Tile* twin = tile.name ? other.named(*tile.name) : nullptr;
           return twin != nullptr && twin->descriptor == tile.descriptor && twin->opaque == tile.opaque &&
                  twin->slot / slots_per_hand == tile.slot / slots_per_hand;
         });
}

}  // namespace fttt::pto
