// Where the tiles are: in the mesh (as NoC 0 counts) and in translated coordinates.
// Source: tt-isa-documentation, BlackholeA0/NoC/Coordinates.md; tt-umd, blackhole_coordinate_manager.cpp.
// Checked: ttsim, which harvests nothing and orders its banks differently. Not checked: silicon.
#pragma once

#include <stdint.h>

namespace fttt::hw::grid {

inline constexpr uint32_t mesh_width = 17;
inline constexpr uint32_t mesh_height = 12;
inline constexpr uint32_t coordinate_limit = 64;  // Six bits; the hardware drops the rest.

inline constexpr uint32_t tensix_columns = 14;
inline constexpr uint32_t tensix_rows = 10;
inline constexpr uint32_t tensix_first_y = 2;
// Both the mesh x of every column, and the translated x of the working ones, which close ranks to the left.
inline constexpr uint32_t tensix_x[tensix_columns] = {1, 2, 3, 4, 5, 6, 7, 10, 11, 12, 13, 14, 15, 16};
// The mesh x that each bit of the telemetry's column mask stands for.
inline constexpr uint32_t column_mask_x[tensix_columns] = {1, 16, 2, 15, 3, 14, 4, 13, 5, 12, 6, 11, 7, 10};

inline constexpr uint32_t arc_x = 8, arc_y = 0;
inline constexpr uint32_t pcie_x = 19, pcie_y = 24;  // Translated: whichever PCIe tile faces the host.
inline constexpr uint32_t pcie_mesh_x[2] = {2, 11};
inline constexpr uint32_t pcie_mesh_y = 0;

// Physical banks 0 to 3 are on the west side of the chip and 4 to 7 on the east.
inline constexpr uint32_t banks = 8;
inline constexpr uint32_t banks_per_side = 4;
inline constexpr uint32_t bank_ports = 3;  // Each reaches the same memory.
inline constexpr uint64_t bank_bytes = 1ULL << 32;
inline constexpr uint32_t bank_usable_bytes = 0xFF00'0000;  // The tile's registers lie above.
inline constexpr uint32_t bank_mesh_x[2] = {0, 9};
inline constexpr uint32_t bank_mesh_y[banks_per_side][bank_ports] = {
    {0, 1, 11}, {2, 10, 3}, {9, 4, 8}, {5, 7, 6}};

// Translated coordinates number the banks in slots. A board with a bank fused off lacks the last slot.
constexpr uint32_t slot_x(uint32_t slot) { return 17 + slot / banks_per_side; }
constexpr uint32_t slot_y(uint32_t slot, uint32_t port) {
  return 12 + bank_ports * (slot % banks_per_side) + port;
}

// The physical bank in a slot, where `fused` is the bank fused off, or `banks` for none. The intact side
// takes the first four slots, and on both sides the bank level with the fused one moves to the end.
constexpr uint32_t bank_in_slot(uint32_t slot, uint32_t fused) {
  if (fused >= banks) return slot;
  const uint32_t short_side = fused / banks_per_side;
  const uint32_t side = slot < banks_per_side ? 1 - short_side : short_side;
  const uint32_t moved = fused % banks_per_side;
  const uint32_t place = slot % banks_per_side;
  const uint32_t level = place == banks_per_side - 1 ? moved : place + (place >= moved ? 1 : 0);
  return side * banks_per_side + level;
}

}  // namespace fttt::hw::grid
