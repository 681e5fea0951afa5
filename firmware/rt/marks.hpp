// The compact records of a launch that is traced by nodes; see abi::Tracing.
#pragma once

#include "firmware/abi/trace.hpp"
#include "firmware/rt/memory.hpp"

namespace fttt::rt {

class Marks {
 public:
  Marks(const abi::MarkList& list, bool enabled) : list_{enabled ? &list : nullptr} {
    if (enabled) reg(list.address) = 0;
  }

  bool enabled() const { return list_ != nullptr; }

  // A full list keeps counting, so that the host can say how much was dropped.
  [[gnu::noinline]] void add(uint32_t word) {
    if (++count_ <= list_->capacity) reg(list_->address + 4 * count_) = word;
    reg(list_->address) = count_;
  }
  void add_time() {
    if (enabled()) add(reg(hw::tile::cycles_low));
  }

 private:
  const abi::MarkList* list_;
  uint32_t count_ = 0;
};

}  // namespace fttt::rt
