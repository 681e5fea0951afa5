// A card's working banks, as the store sees them. Tests put memory here that can be cut off in mid-write.
#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "runtime/base/result.hpp"

namespace fttt {

class Card;

// Thread-safe. Writes may land in any order until flush() returns; an aligned 32-bit write is never torn.
class Dram {
 public:
  virtual ~Dram() = default;

  virtual uint32_t banks() const = 0;
  virtual uint64_t bank_bytes() const = 0;
  virtual Result<void> read(uint32_t bank, uint32_t address, std::span<std::byte> out) = 0;
  virtual Result<void> write(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) = 0;
  virtual Result<void> flush() = 0;
};

// The card must outlive it.
std::unique_ptr<Dram> dram_of(Card& card);

}  // namespace fttt
