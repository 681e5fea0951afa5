// DRAM that a caller has reserved for its own use, and an accessor that writes nothing else.
#pragma once

#include <map>
#include <memory>
#include <shared_mutex>

#include "runtime/device/device.hpp"

namespace fttt {

// Thread-safe. The device must outlive it.
class Reservations {
 public:
  explicit Reservations(Device& device) : device_{device} {}

  Result<uint32_t> reserve(uint64_t bytes_per_bank);
  Result<void> release(uint32_t address);

  Result<void> read(NocCoord tile, uint64_t address, std::span<std::byte> out);
  Result<void> write(NocCoord tile, uint64_t address, std::span<const std::byte> data);

 private:
  struct Held {
    uint64_t bytes;
    std::shared_ptr<const void> keep;
  };

  bool holds(uint64_t address, uint64_t bytes) const;

  Device& device_;
  std::shared_mutex mutex_;
  std::map<uint64_t, Held> held_;  // By address.
};

}  // namespace fttt
