// Copying a payload through a NoC accessor to an address that the caller chose.
#pragma once

#include "loader/artifact/entry.hpp"

namespace fttt::fttw {

struct Destination {
  const ft_tt_noc_access& noc;
  ft_tt_noc_coord tile;
  uint64_t address;
};

// The entry need not be the file's own record, so its bounds are checked again.
Result<std::span<const std::byte>> checked_payload(const ft_tt_fttw& file, const Entry& entry);

// An accessor's failure keeps its code. A `chunk_bytes` of 0 means 64 KiB.
Result<void> upload_range(std::span<const std::byte> payload, uint64_t offset, uint64_t bytes, Destination to,
                          uint32_t chunk_bytes);

// A vector as bf16 tiles whose rows are all alike, each built in `scratch`.
Result<void> upload_broadcast_rows(const Entry& entry, std::span<const std::byte> payload, Destination to,
                                   std::span<std::byte> scratch);

}  // namespace fttt::fttw
