// What a child of fork() inherits, and must leave alone: it shares the parent's card, lock and queue.
#pragma once

#include <cstdint>

#include "runtime/base/result.hpp"

namespace fttt {

// Remembers the process that made it. Asking takes neither a system call nor a lock.
class ProcessTag {
 public:
  ProcessTag();
  bool inherited() const noexcept;
  // Errc::permission in any other process.
  Result<void> check() const;

 private:
  uint64_t process_;
};

// Gives up an inherited object without running its destructor. Leak checkers still see it as reachable.
void keep_until_exit(const void* object) noexcept;

}  // namespace fttt
