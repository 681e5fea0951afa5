// Keeps our files off descriptors 0, 1 and 2. A program may run with those closed, and whatever it printed
// would then be written into the file that took the number.
#pragma once

namespace fttt {

// While one exists, each closed standard descriptor holds a stand-in that can be neither read nor written.
// Moving a new descriptor afterwards would be too late for another thread's output. Thread-safe; keeps errno.
class StandardStreamGuard {
 public:
  StandardStreamGuard();
  ~StandardStreamGuard();
  StandardStreamGuard(const StandardStreamGuard&) = delete;
  StandardStreamGuard& operator=(const StandardStreamGuard&) = delete;
};

// Every call that makes a descriptor goes through this.
template <class Open>
auto above_standard_streams(Open open) {
  const StandardStreamGuard guard;
  return open();
}

}  // namespace fttt
