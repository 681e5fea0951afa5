// Work whose cycle is known, kept in the order of those cycles until the clock gets there.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "runtime/fake/tensix/coprocessor.hpp"

namespace fttt::fake::tensix {

// `Work` has a `due_cycle`.
template <class Work>
class Backlog {
 public:
  // Makes a place at the end, for the caller to fill.
  Work& add() {
    if (end_ == work_.size()) make_room();
    return work_[end_++];
  }

  uint64_t next_cycle() const { return taken_ < end_ ? work_[taken_].due_cycle : never; }

  // Valid until the next add().
  const Work& take() {
    const Work& work = work_[taken_++];
    if (taken_ == end_) taken_ = end_ = 0;
    return work;
  }

 private:
  void make_room() {
    constexpr size_t least_spare = 32;
    work_.erase(work_.begin(), work_.begin() + taken_);
    end_ = work_.size();
    taken_ = 0;
    work_.resize(2 * end_ + least_spare);
  }

  std::vector<Work> work_;
  size_t taken_ = 0, end_ = 0;
};

}  // namespace fttt::fake::tensix
