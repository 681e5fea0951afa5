#include "runtime/fake/pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#include "runtime/base/file.hpp"
#include "runtime/base/standard_streams.hpp"

namespace fttt::fake {
namespace {

Result<Pages> map_pages(size_t bytes, int flags, int fd, size_t offset) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, flags | MAP_PRIVATE | MAP_NORESERVE, fd,
                     static_cast<off_t>(offset));
  if (start == MAP_FAILED) {
    return fail(Errc::no_memory, "cannot map {} bytes for the fake chip: {}", bytes, describe_errno(errno));
  }
  return Pages{static_cast<std::byte*>(start), Unmap{bytes}};
}

}  // namespace

void Unmap::operator()(std::byte* start) const { munmap(start, bytes); }

Result<Pages> zeroed_pages(size_t bytes) { return map_pages(bytes, MAP_ANONYMOUS, -1, 0); }

Result<std::vector<Pages>> garbage_pages(size_t count, size_t bytes, Random& random) {
  constexpr std::string_view name = "the fake chip's L1";
  constexpr size_t different_starts = 16;
  const Descriptor file{above_standard_streams([&] { return memfd_create("fttt-fake-l1", MFD_CLOEXEC); })};
  if (!file) return file_failure("create", name, errno);

  const auto page_bytes = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  std::vector<uint64_t> run(different_starts * page_bytes / sizeof(uint64_t));
  const auto run_bytes = std::as_bytes(std::span{run});
  for (size_t offset = 0; offset < bytes + run_bytes.size(); offset += run_bytes.size()) {
    random.fill_with_garbage(run);
    FT_TRY(write_exactly(file.get(), offset, run_bytes, name));
  }

  std::vector<Pages> memories;
  memories.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    memories.push_back(FT_TRY(map_pages(bytes, 0, file.get(), index % different_starts * page_bytes)));
  }
  return memories;
}

}  // namespace fttt::fake
