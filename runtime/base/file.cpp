#include "runtime/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>

#include "runtime/base/standard_streams.hpp"
#include "runtime/base/text.hpp"

namespace fttt {

Failure file_failure(std::string_view verb, std::string_view path, int errno_value) {
  Errc code = Errc::io;
  if (errno_value == EACCES || errno_value == EPERM) code = Errc::permission;
  if (errno_value == ENOMEM) code = Errc::no_memory;
  return fail(code, "cannot {} {}: {}", verb, printable(path), describe_errno(errno_value));
}

Descriptor& Descriptor::operator=(Descriptor&& other) noexcept {
  Descriptor incoming{std::move(other)};
  std::swap(fd_, incoming.fd_);
  return *this;
}

Descriptor::~Descriptor() {
  if (fd_ >= 0) close(fd_);
}

Result<Descriptor> Descriptor::open(const std::string& path, int flags, unsigned mode) {
  const int fd = above_standard_streams([&] { return ::open(path.c_str(), flags | O_CLOEXEC, mode); });
  if (fd < 0) return file_failure("open", path, errno);
  return Descriptor{fd};
}

Result<void> read_exactly(int fd, uint64_t offset, std::span<std::byte> out, std::string_view path) {
  for (size_t done = 0; done < out.size();) {
    const ssize_t count = pread(fd, out.data() + done, out.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return file_failure("read", path, errno);
    if (count == 0) {
      return fail(Errc::io, "cannot read {} bytes at offset {} of {}: the file is truncated", out.size(),
                  offset, printable(path));
    }
    done += count;
  }
  return {};
}

Result<void> write_exactly(int fd, uint64_t offset, std::span<const std::byte> data, std::string_view path) {
  for (size_t done = 0; done < data.size();) {
    const ssize_t count =
        pwrite(fd, data.data() + done, data.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return file_failure("write", path, count < 0 ? errno : ENOSPC);
    done += count;
  }
  return {};
}

Result<InputFile> InputFile::open(const std::string& path) {
  // Without O_NONBLOCK, opening a named pipe would wait for a writer.
  auto descriptor = FT_TRY(Descriptor::open(path, O_RDONLY | O_NONBLOCK));
  struct stat status {};
  if (fstat(descriptor.get(), &status) != 0) return file_failure("examine", path, errno);
  if (S_ISDIR(status.st_mode)) return file_failure("read", path, EISDIR);
  if (!S_ISREG(status.st_mode)) {
    return fail(Errc::invalid, "cannot read {}: it is a pipe or a device; save it as a regular file first",
                printable(path));
  }
  // io_uring honours O_NONBLOCK even on regular files.
  if (fcntl(descriptor.get(), F_SETFL, 0) != 0) return file_failure("open", path, errno);
  return InputFile{std::move(descriptor), path, static_cast<uint64_t>(status.st_size)};
}

Result<std::string> read_whole_file(const std::string& path, uint64_t limit_bytes) {
  const auto descriptor = FT_TRY(Descriptor::open(path, O_RDONLY));
  std::string contents;
  std::array<char, 16384> block{};
  for (;;) {
    const ssize_t count = read(descriptor.get(), block.data(), block.size());
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return file_failure("read", path, errno);
    if (count == 0) return contents;
    contents.append(block.data(), count);
    if (contents.size() > limit_bytes) {
      return fail(Errc::invalid, "{} is larger than the limit of {}", printable(path),
                  format_bytes(limit_bytes));
    }
  }
}

bool same_file(const std::string& a, const std::string& b) {
  struct stat first {};
  struct stat second {};
  return stat(a.c_str(), &first) == 0 && stat(b.c_str(), &second) == 0 && first.st_dev == second.st_dev &&
         first.st_ino == second.st_ino;
}

}  // namespace fttt
