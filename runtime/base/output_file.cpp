#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "runtime/base/file.hpp"
#include "runtime/base/interrupt.hpp"
#include "runtime/base/standard_streams.hpp"

namespace fttt {
namespace {

constexpr int max_link_depth = 40;  // As Linux has it.
constexpr mode_t permission_bits = 0777;

// With its final slash.
std::string directory_of(const std::string& path) {
  const size_t slash = path.rfind('/');
  return slash == std::string::npos ? "./" : path.substr(0, slash + 1);
}

// Unlike realpath, this also follows a link to a file that does not exist yet.
Result<std::string> follow_links(std::string path) {
  std::array<char, PATH_MAX> buffer{};
  for (int depth = 0; depth < max_link_depth; ++depth) {
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length <= 0) return path;
    const std::string target{buffer.data(), static_cast<size_t>(length)};
    path = target.starts_with('/') ? target : directory_of(path).append(target);
  }
  return file_failure("create", path, ELOOP);
}

}  // namespace

OutputFile::OutputFile(OutputFile&& other) noexcept
    : path_{std::move(other.path_)},
      target_{std::move(other.target_)},
      temporary_{std::exchange(other.temporary_, {})},
      file_{std::move(other.file_)},
      stream_{std::move(other.stream_)},
      appended_bytes_{other.appended_bytes_} {}

OutputFile::~OutputFile() {
  if (!temporary_.empty()) unlink(temporary_.c_str());
}

Result<OutputFile> OutputFile::create(const std::string& path) {
  if (path.empty()) return fail(Errc::invalid, "the output file's name is empty");
  OutputFile output{path};
  struct stat status {};
  const bool exists = stat(path.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) return file_failure("create", path, errno);

  if (same_file(path, "/proc/self/fd/1") && !S_ISCHR(status.st_mode)) {
    FT_TRY(output.open_stream(Descriptor{fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)}));
  } else if (exists && !S_ISREG(status.st_mode)) {
    auto opened = Descriptor::open(path, O_WRONLY | O_NOCTTY);  // A named pipe waits here for its reader.
    FT_TRY(check_interrupt());
    auto device = FT_TRY(std::move(opened));
    if (lseek(device.get(), 0, SEEK_CUR) < 0) {
      FT_TRY(output.open_stream(std::move(device)));
    } else {
      output.file_ = std::move(device);
    }
  } else {
    // A rename would replace a write-protected file without complaint.
    if (exists && access(path.c_str(), W_OK) != 0) return file_failure("replace", path, errno);
    output.target_ = FT_TRY(follow_links(path));
    const mode_t mode = exists ? status.st_mode & permission_bits : DEFFILEMODE;
    FT_TRY(output.open_temporary(directory_of(output.target_), mode, path));
    if (exists) fchmod(output.fd(), mode);  // It undoes the umask. Some file systems have no modes.
  }
  return output;
}

// `directory` has its final slash. The name is not hidden, so that one left by a killed process is found.
Result<void> OutputFile::open_temporary(const std::string& directory, unsigned mode,
                                        const std::string& shown) {
  for (unsigned attempt = 0; !file_; ++attempt) {
    std::string name = fmt::format("{}fttt-{}-{}.part", directory, getpid(), attempt);
    file_ = Descriptor{above_standard_streams(
        [&] { return open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode); })};
    if (!file_ && errno != EEXIST) return file_failure("create", shown, errno);
    if (file_) temporary_ = std::move(name);
  }
  return {};
}

Result<void> OutputFile::open_stream(Descriptor stream) {
  if (!stream) return file_failure("open", path_, errno);
  stream_ = std::move(stream);
  const char* variable = secure_getenv("TMPDIR");
  const std::string directory = variable != nullptr && *variable != '\0' ? variable : P_tmpdir;
  FT_TRY(open_temporary(directory + '/', S_IRUSR | S_IWUSR, "a temporary file in " + directory));
  unlink(std::exchange(temporary_, {}).c_str());
  return {};
}

Result<void> OutputFile::write(std::span<const std::byte> data) {
  FT_TRY(write_at(appended_bytes_, data));
  appended_bytes_ += data.size();
  return {};
}

Result<void> OutputFile::commit() {
  if (stream_) return send_to_stream();
  if (!target_.empty()) return rename_into_place();
  return {};
}

Result<void> OutputFile::rename_into_place() {
  // Network file systems report a full disk only when a descriptor is closed.
  if (close(fcntl(fd(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1)) != 0) return file_failure("write", path_, errno);
  if (rename(temporary_.c_str(), target_.c_str()) != 0) return file_failure("create", path_, errno);
  temporary_.clear();
  return {};
}

Result<void> OutputFile::send_to_stream() {
  std::array<char, 16384> block{};
  for (off_t sent = 0;;) {
    const ssize_t held = pread(fd(), block.data(), block.size(), sent);
    if (held == 0) break;
    FT_TRY(check_interrupt());
    const ssize_t count = held < 0 ? held : ::write(stream_.get(), block.data(), held);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return file_failure("write", path_, errno);
    sent += count;
  }
  stream_ = {};
  return {};
}

Result<void> write_whole_file(const std::string& path, std::string_view contents) {
  auto output = FT_TRY(OutputFile::create(path));
  FT_TRY(output.write(contents));
  return output.commit();
}

}  // namespace fttt
