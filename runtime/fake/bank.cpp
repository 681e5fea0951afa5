#include "runtime/fake/bank.hpp"

#include <algorithm>

namespace fttt::fake {

// Consecutive rows lie in consecutive arrays. So one stream never waits for a row, and streams wait when one
// needs the array that another has just used: always, if they keep step a multiple of 128 KiB apart in reads
// of up to one row.
double BankClock::transfer(double cycle, uint64_t address, uint32_t bytes) {
  free_at_ = std::max(free_at_, cycle) + timing::dram_request;
  bytes_since_turn_ += bytes;
  while (bytes != 0) {
    const uint64_t row = address / timing::dram_row_bytes;
    Array& array = arrays_[row % arrays_.size()];
    if (array.open_row != row) {
      free_at_ = std::max({free_at_, array.used_until + timing::dram_row_change,
                           array.row_ready_at + timing::dram_row_interval});
      array.open_row = row;
      array.row_ready_at = free_at_;
    }
    const uint32_t part = std::min<uint64_t>(bytes, (row + 1) * timing::dram_row_bytes - address);
    array.used_until = free_at_ += part / timing::dram_bytes_per_cycle;
    address += part;
    bytes -= part;
  }
  return free_at_;
}

// The controller gathers requests of one direction, which serving them in order cannot. So a turn is charged
// only once for each batch.
double BankClock::read(double cycle, uint64_t address, uint32_t bytes) {
  if (writing_ && bytes_since_turn_ >= timing::dram_turn_batch_bytes) {
    free_at_ += timing::dram_turn;
    bytes_since_turn_ = 0;
  }
  writing_ = false;
  return transfer(cycle, address, bytes);
}

BankClock::Written BankClock::write(double cycle, uint64_t address, uint32_t bytes) {
  writing_ = true;
  buffered_bytes_ = (cycle < writes_stored_at_ ? buffered_bytes_ : 0) + bytes;
  writes_stored_at_ = transfer(cycle, address, bytes);
  if (buffered_bytes_ <= timing::dram_write_buffer_bytes) return {cycle, writes_stored_at_};
  buffered_bytes_ = std::min(bytes, timing::dram_write_buffer_bytes);
  return {writes_stored_at_ - buffered_bytes_ / timing::dram_bytes_per_cycle, writes_stored_at_};
}

}  // namespace fttt::fake
