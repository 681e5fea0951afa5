// Numbered locks between processes, as byte-range locks on a file that exists anyway. They end with their
// holder, so nothing is ever left to delete.
#pragma once

#include "runtime/backend/system.hpp"

namespace fttt {

// The members mean what those of Bus do.
class FileLocks {
 public:
  FileLocks(System& system, SystemFile file) : system_{system}, file_{std::move(file)} {}

  Result<bool> try_lock(uint32_t number);
  void unlock(uint32_t number);
  std::optional<uint32_t> locked_by_other(uint32_t first, uint32_t count);

 private:
  System& system_;
  SystemFile file_;
};

}  // namespace fttt
