// How long a DRAM bank takes over each request. It serves them in the order in which they reach it.
// Its rows are 8 KiB long and lie in 16 arrays in turn, so streams that keep step a multiple of 128 KiB apart
// slow each other.
#pragma once

#include <array>
#include <cstdint>

#include "runtime/fake/timing.hpp"

namespace fttt::fake {

class BankClock {
 public:
  // When the last byte of a request that arrives at `cycle` has been read.
  double read(double cycle, uint64_t address, uint32_t bytes);

  struct Written {
    double accepted;  // When the bank has had room for the last byte, and so lets go of the sender.
    double stored;
  };
  Written write(double cycle, uint64_t address, uint32_t bytes);

 private:
  // One of the arrays that a bank is made of. It has one row open, and opens another while other arrays move
  // data.
  struct Array {
    uint64_t open_row = UINT64_MAX;
    double row_ready_at = 0;  // When that row's first byte could move.
    double used_until = 0;
  };

  double transfer(double cycle, uint64_t address, uint32_t bytes);

  std::array<Array, timing::dram_arrays> arrays_;
  double free_at_ = 0;
  double writes_stored_at_ = 0;
  uint32_t buffered_bytes_ = 0;  // Of writes that have come since none was waiting.
  bool writing_ = false;
  uint64_t bytes_since_turn_ = 0;
};

}  // namespace fttt::fake
