#include "runtime/device/scratch.hpp"

namespace fttt {

void ScratchPool::change_need(uint64_t from_bytes, uint64_t to_bytes) {
  if (to_bytes != 0) needs_.insert(to_bytes);
  if (from_bytes != 0) needs_.erase(needs_.find(from_bytes));
}

ScratchPool::Claim::~Claim() {
  const std::lock_guard lock{pool_.mutex_};
  pool_.change_need(bytes_, 0);
  if (pool_.needs_.empty() || *pool_.needs_.rbegin() < pool_.block_bytes_) {
    pool_.block_ = {};
    pool_.block_bytes_ = 0;
  }
}

Result<DramAllocation> ScratchPool::Claim::take(Store& store, uint64_t bytes) {
  const std::lock_guard lock{pool_.mutex_};
  if (bytes > pool_.block_bytes_) {
    // The old block goes first, so that a nearly full card need not hold both. Launches in flight still keep
    // it.
    pool_.block_ = {};
    pool_.block_bytes_ = 0;
    pool_.block_ = FT_TRY(store.allocate(bytes));
    pool_.block_bytes_ = bytes;
  }
  if (bytes > bytes_) {
    pool_.change_need(bytes_, bytes);
    bytes_ = bytes;
  }
  return pool_.block_;
}

}  // namespace fttt
