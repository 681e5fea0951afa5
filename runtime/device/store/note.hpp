// Single numbers that are kept in card DRAM beside the directory. docs/staging.md has the layout.
#pragma once

#include <cstdint>
#include <optional>

#include "runtime/device/store/dram.hpp"

namespace fttt {

// A reader sees the old number or the new one, wherever the writer is cut off.
class DramNote {
 public:
  // In every bank: the lowest address that was handed out while the bank that holds a directory was missing.
  static DramNote overwritten_from(Dram& dram) { return {dram, 0x1'0440, dram.banks()}; }
  // In the first bank: the bytes of each bank that the card's owner has free.
  static DramNote owners_free_bytes(Dram& dram) { return {dram, 0x1'0480, 1}; }

  // The least that any bank holds.
  Result<std::optional<uint32_t>> read() const;
  // These return once the change has landed.
  Result<void> write(uint32_t value);
  Result<void> erase();

 private:
  DramNote(Dram& dram, uint32_t address, uint32_t banks) : dram_{dram}, address_{address}, banks_{banks} {}
  Result<void> write_to_all(uint32_t offset, std::span<const std::byte> bytes);

  Dram& dram_;
  uint32_t address_, banks_;
  bool tagged_ = false;
};

}  // namespace fttt
