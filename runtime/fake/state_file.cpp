#include "runtime/fake/state_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "runtime/base/text.hpp"

namespace fttt::fake {
namespace {

constexpr std::array<char, 8> state_magic = {'F', 'T', 'T', 'T', 'D', 'R', 'A', 'M'};
constexpr uint32_t state_version = 1;
constexpr uint64_t state_data_offset = 2 << 20;  // Keeps the page cache's large pages aligned with DRAM's.

struct StateHeader {
  std::array<char, 8> magic = state_magic;
  uint32_t version = state_version;
  uint32_t reserved = 0;
  uint64_t garbage_seed = 0;
};

// After the header lies the size that the file had reached. Beyond its end a file reads as garbage, so
// nothing else tells a file that was cut short from one that was never written there.
constexpr uint64_t least_size_offset = sizeof(StateHeader);

Result<StateHeader> read_header(int fd, const std::string& path) {
  StateHeader header;
  if (!read_exactly(fd, 0, std::as_writable_bytes(std::span{&header, 1}), path) ||
      header.magic != state_magic) {
    return fail(Errc::invalid, "{} is not a fake chip's state file; give state= a new name", quote(path));
  }
  if (header.version != state_version) {
    return fail(Errc::unsupported, "{} is a state file of version {}, and this library reads version {}",
                quote(path), header.version, state_version);
  }
  return header;
}

Result<uint64_t> size_of_regular_file(int fd, const std::string& path) {
  struct stat status {};
  if (fstat(fd, &status) != 0) return file_failure("examine", path, errno);
  if (!S_ISREG(status.st_mode)) {
    return fail(Errc::invalid, "{} is not a regular file, so it cannot hold a fake chip's state",
                quote(path));
  }
  return status.st_size;
}

// The recorded size, or 0 if there is none. It is read before the true size, which an owner may be raising.
Result<uint64_t> checked_least_size(int fd, const std::string& path) {
  uint64_t least_bytes = 0;
  const ssize_t got = pread(fd, &least_bytes, sizeof least_bytes, least_size_offset);
  if (got < 0) return file_failure("read", path, errno);
  const uint64_t bytes = FT_TRY(size_of_regular_file(fd, path));
  if (bytes >= least_bytes && (got == 0 || bytes > state_data_offset)) return least_bytes;
  return fail(Errc::io,
              "the state file {} was cut short, to {} bytes; copy it again, or delete it and stage its "
              "models again",
              quote(path), bytes);
}

}  // namespace

Result<StateFile> StateFile::open(const std::string& path, uint64_t garbage_seed) {
  Descriptor file = FT_TRY(Descriptor::open(path, O_RDWR | O_CREAT | O_NONBLOCK | O_NOCTTY));
  // Of several processes that create the file at once, the first to get this lock writes the header.
  if (FT_TRY(size_of_regular_file(file.get(), path)) == 0) {
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      if (errno != EWOULDBLOCK) return file_failure("lock", path, errno);
      return fail(Errc::busy, "another process is creating {}; try again", quote(path));
    }
    const StateHeader header{.garbage_seed = garbage_seed};
    if (FT_TRY(size_of_regular_file(file.get(), path)) == 0) {
      FT_TRY(write_exactly(file.get(), 0, std::as_bytes(std::span{&header, 1}), path));
    }
    flock(file.get(), LOCK_UN);
  }
  const StateHeader header = FT_TRY(read_header(file.get(), path));
  const uint64_t least_bytes = FT_TRY(checked_least_size(file.get(), path));
  return StateFile{std::move(file), path, header.garbage_seed, least_bytes};
}

uint64_t StateFile::data_bytes() const {
  return std::max(least_bytes_, state_data_offset) - state_data_offset;
}

Result<void> StateFile::check_unowned() const {
  struct flock whole_file {};
  whole_file.l_type = F_WRLCK;
  if (fcntl(file_.get(), F_OFD_GETLK, &whole_file) != 0) return file_failure("examine", path_, errno);
  if (whole_file.l_type == F_UNLCK) return {};
  return fail(Errc::busy, "cannot power down the fake chip in {} while it has an owner; close that first",
              quote(path_));
}

Result<void> StateFile::read(uint64_t offset, std::span<std::byte> out) const {
  while (!out.empty()) {
    const ssize_t got =
        pread(file_.get(), out.data(), out.size(), static_cast<off_t>(state_data_offset + offset));
    if (got == 0) break;
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return file_failure("read", path_, errno);
    offset += got;
    out = out.subspan(got);
  }
  if (!out.empty() && state_data_offset + offset < least_bytes_)
    FT_TRY(checked_least_size(file_.get(), path_));
  std::fill(out.begin(), out.end(), std::byte{0});
  return {};
}

// The size is recorded after the data, so a kill between the two leaves a file that is only longer than it
// says.
Result<void> StateFile::write(uint64_t offset, std::span<const std::byte> data) {
  FT_TRY(write_exactly(file_.get(), state_data_offset + offset, data, path_));
  if (data.empty() || state_data_offset + offset + data.size() <= least_bytes_) return {};
  least_bytes_ = FT_TRY(size_of_regular_file(file_.get(), path_));
  return write_exactly(file_.get(), least_size_offset, std::as_bytes(std::span{&least_bytes_, 1}), path_);
}

Result<void> StateFile::erase() {
  least_bytes_ = 0;
  if (ftruncate(file_.get(), sizeof(StateHeader)) != 0) return file_failure("empty", path_, errno);
  return {};
}

}  // namespace fttt::fake
