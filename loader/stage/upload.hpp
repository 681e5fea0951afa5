// Fills one tensor from start to end, hashing what it writes.
#pragma once

#include "runtime/device/store/hash.hpp"
#include "runtime/device/store/store.hpp"

namespace fttt::stage {

class Upload {
 public:
  Upload(Store& store, const Tensor& tensor) : store_{store}, tensor_{tensor} {}

  Result<void> append(std::span<const std::byte> tiles) {
    FT_TRY(store_.upload(tensor_, written_bytes_, tiles));
    written_bytes_ += tiles.size();
    hasher_.add(tiles);
    return {};
  }
  uint64_t content_hash() const { return hasher_.digest(); }

 private:
  Store& store_;
  const Tensor& tensor_;
  uint64_t written_bytes_ = 0;
  Hasher hasher_;
};

// Flushes after a failure too: the DRAM is about to be freed, and a late write must not reach its next user.
inline Result<void> flush_after(Store& store, const Result<void>& uploads) {
  const Result<void> flushed = store.flush();
  return uploads ? flushed : uploads;
}

}  // namespace fttt::stage
