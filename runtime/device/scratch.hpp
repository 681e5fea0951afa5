// The DRAM that launches use for values which belong to no tensor. All of a device's plans take turns in one
// block, which is as large as the largest of them needs. The order of launches keeps their uses apart.
#pragma once

#include <mutex>
#include <set>

#include "runtime/device/store/store.hpp"

namespace fttt {

// Thread-safe.
class ScratchPool {
 public:
  // One plan's need. When it is destroyed, a block that only this plan needed is given back.
  class Claim {
   public:
    explicit Claim(ScratchPool& pool) : pool_{pool} {}
    ~Claim();
    Claim(const Claim&) = delete;
    Claim& operator=(const Claim&) = delete;

    // The block, with at least this many bytes in each bank. It allocates only when the need has grown.
    Result<DramAllocation> take(Store& store, uint64_t bytes);

   private:
    ScratchPool& pool_;
    uint64_t bytes_ = 0;
  };

 private:
  // Replaces one plan's need; zero is none.
  void change_need(uint64_t from_bytes, uint64_t to_bytes);

  std::mutex mutex_;
  std::multiset<uint64_t> needs_;
  DramAllocation block_;
  uint64_t block_bytes_ = 0;
};

}  // namespace fttt
