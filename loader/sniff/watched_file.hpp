// An input that is read for so long that somebody may rewrite it meanwhile.
#pragma once

#include <sys/stat.h>

#include "runtime/base/file.hpp"

namespace fttt {

class WatchedFile : public InputFile {
 public:
  static Result<WatchedFile> open(const std::string& path);

  // Errc::io if the file was written since it was opened, even if its size and its time of modification were
  // put back. Deleting it, or renaming another file over it, leaves the open file as it was and is no change.
  // Call it often, and once more after the last read. One thread at a time.
  Result<void> check_unchanged() const;

 private:
  WatchedFile(InputFile file, const struct stat& status) : InputFile{std::move(file)}, seen_{status} {}

  mutable struct stat seen_;
};

}  // namespace fttt
