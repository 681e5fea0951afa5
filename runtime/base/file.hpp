// Files: an owned descriptor, exact reads, and output that appears whole or not at all.
// Every error names the file.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "runtime/base/result.hpp"

namespace fttt {

// "cannot VERB PATH: cause", as Errc::permission, Errc::no_memory or else Errc::io.
Failure file_failure(std::string_view verb, std::string_view path, int errno_value);

class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int fd) : fd_{fd} {}
  Descriptor(Descriptor&& other) noexcept : fd_{std::exchange(other.fd_, -1)} {}
  Descriptor& operator=(Descriptor&& other) noexcept;
  ~Descriptor();

  // open(2), always with O_CLOEXEC, and never as descriptor 0, 1 or 2.
  static Result<Descriptor> open(const std::string& path, int flags, unsigned mode = 0666);

  int get() const { return fd_; }
  explicit operator bool() const { return fd_ >= 0; }

 private:
  int fd_ = -1;
};

// All of `out` or `data`, or an error; `path` is for its message. Threads may share the descriptor.
Result<void> read_exactly(int fd, uint64_t offset, std::span<std::byte> out, std::string_view path);
Result<void> write_exactly(int fd, uint64_t offset, std::span<const std::byte> data, std::string_view path);

// A regular file, open for reading.
class InputFile {
 public:
  static Result<InputFile> open(const std::string& path);

  Result<void> read_at(uint64_t offset, std::span<std::byte> out) const {
    return read_exactly(fd(), offset, out, path_);
  }
  uint64_t size() const { return size_; }  // When it was opened.
  const std::string& path() const { return path_; }
  int fd() const { return descriptor_.get(); }

 private:
  InputFile(Descriptor descriptor, std::string path, uint64_t size)
      : descriptor_{std::move(descriptor)}, path_{std::move(path)}, size_{size} {}

  Descriptor descriptor_;
  std::string path_;
  uint64_t size_;
};

// All that a file or a pipe holds. More than `limit_bytes` is Errc::invalid.
Result<std::string> read_whole_file(const std::string& path, uint64_t limit_bytes);

// Whether both paths exist and name one file.
bool same_file(const std::string& a, const std::string& b);

// Until commit() the target is untouched, and an abandoned file leaves nothing behind. A process that is
// killed leaves its temporary file, so a command holds an InterruptScope while it writes.
//   a regular file or a new name: written beside it and renamed over it, keeping its permissions
//   a symbolic link: the same, for the file that it points to
//   a pipe, a terminal or standard output: held in a temporary file and sent by commit()
//   another device, such as /dev/null: written directly
class OutputFile {
 public:
  static Result<OutputFile> create(const std::string& path);
  OutputFile(OutputFile&& other) noexcept;
  OutputFile& operator=(OutputFile&&) = delete;
  ~OutputFile();

  // Appends to what earlier calls of write() wrote.
  Result<void> write(std::span<const std::byte> data);
  Result<void> write(std::string_view text) { return write(std::as_bytes(std::span{text})); }

  // Thread-safe. Gaps read as zeros.
  Result<void> write_at(uint64_t offset, std::span<const std::byte> data) const {
    return write_exactly(fd(), offset, data, path_);
  }

  // Publishes the file. Call it once, last.
  Result<void> commit();

  const std::string& path() const { return path_; }
  int fd() const { return file_.get(); }  // Seekable.

 private:
  explicit OutputFile(std::string path) : path_{std::move(path)} {}
  Result<void> open_temporary(const std::string& directory, unsigned mode, const std::string& shown);
  Result<void> open_stream(Descriptor stream);
  Result<void> rename_into_place();
  Result<void> send_to_stream();

  std::string path_;
  std::string target_;     // What commit() replaces; empty for a device or a stream.
  std::string temporary_;  // Our file's name, while it has one.
  Descriptor file_;
  Descriptor stream_;
  uint64_t appended_bytes_ = 0;
};

// create, write and commit in one.
Result<void> write_whole_file(const std::string& path, std::string_view contents);

}  // namespace fttt
