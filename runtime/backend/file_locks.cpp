#include "runtime/backend/file_locks.hpp"

#include <algorithm>
#include <cerrno>

namespace fttt {
namespace {

struct flock lock_range(short type, uint32_t first, uint32_t count) {
  struct flock range {};
  range.l_type = type;
  range.l_whence = SEEK_SET;
  range.l_start = first;
  range.l_len = count;
  return range;
}

}  // namespace

Result<bool> FileLocks::try_lock(uint32_t number) {
  struct flock range = lock_range(F_WRLCK, number, 1);
  const auto taken = system_.lock(file_.fd(), F_OFD_SETLK, range);
  if (!taken && taken.error() != EAGAIN) return system_failure("lock the card", taken.error());
  return taken.has_value();
}

void FileLocks::unlock(uint32_t number) {
  struct flock range = lock_range(F_UNLCK, number, 1);
  static_cast<void>(system_.lock(file_.fd(), F_OFD_SETLK, range));  // Closing does it, should this fail.
}

std::optional<uint32_t> FileLocks::locked_by_other(uint32_t first, uint32_t count) {
  struct flock range = lock_range(F_WRLCK, first, count);
  if (!system_.lock(file_.fd(), F_OFD_GETLK, range) || range.l_type == F_UNLCK) return std::nullopt;
  return std::max<uint32_t>(range.l_start, first);  // The kernel merges neighbouring locks.
}

}  // namespace fttt
