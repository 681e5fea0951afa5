#include "loader/sniff/watched_file.hpp"

#include <cerrno>

#include "runtime/base/text.hpp"

namespace fttt {
namespace {

bool same_time(const timespec& a, const timespec& b) {
  return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

}  // namespace

Result<WatchedFile> WatchedFile::open(const std::string& path) {
  InputFile file = FT_TRY(InputFile::open(path));
  struct stat status {};
  if (fstat(file.fd(), &status) != 0) return file_failure("examine", path, errno);
  return WatchedFile{std::move(file), status};
}

// No program can put back the time of the last change of status. Gaining or losing a link also sets that
// time, so a write could hide behind one; the caller checks often to leave it no room.
Result<void> WatchedFile::check_unchanged() const {
  struct stat now {};
  if (fstat(fd(), &now) != 0) return file_failure("examine", path(), errno);
  const bool written = static_cast<uint64_t>(now.st_size) != size() || !same_time(now.st_mtim, seen_.st_mtim);
  const bool touched = !same_time(now.st_ctim, seen_.st_ctim) && now.st_nlink == seen_.st_nlink;
  if (written || touched) {
    return fail(Errc::io, "{} changed while it was being read{}; try again once nothing is changing it",
                printable(path()), written ? "" : ", in its contents, its name or its permissions");
  }
  seen_ = now;
  return {};
}

}  // namespace fttt
