// Recycles objects, so that a chip that has warmed up allocates nothing.
#pragma once

#include <deque>
#include <vector>

namespace fttt::fake {

template <class T>
class Pool {
 public:
  // The object is not reset: it is as its last user left it.
  T& take() {
    if (spare_.empty()) [[unlikely]]
      return all_.emplace_back();
    T* object = spare_.back();
    spare_.pop_back();
    return *object;
  }
  void give_back(T& object) { spare_.push_back(&object); }

 private:
  std::deque<T> all_;
  std::vector<T*> spare_;
};

}  // namespace fttt::fake
