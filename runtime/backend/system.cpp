#include "runtime/backend/system.hpp"

#include <cerrno>

#include "runtime/base/arithmetic.hpp"

namespace fttt {
namespace {

class SystemAperture final : public Aperture {
 public:
  SystemAperture(System& system, SystemMapping mapping, size_t skip)
      : system_{system}, mapping_{std::move(mapping)}, start_{&mapping_.bytes()[skip]} {}

  Result<void> read(uint64_t offset, std::span<std::byte> out) override {
    return system_.load(start_ + offset, out);
  }
  Result<void> write(uint64_t offset, std::span<const std::byte> data) override {
    return system_.store(start_ + offset, data);
  }
  void fence() override { system_.fence(); }

 private:
  System& system_;
  SystemMapping mapping_;
  std::byte* start_;
};

}  // namespace

SystemResult<std::unique_ptr<Aperture>> map_aperture(System& system, int fd, uint64_t offset, size_t bytes) {
  // Some hosts' pages are larger than the alignment of the card's registers.
  const size_t skip = offset % system.page_bytes();
  const size_t whole_bytes = round_up(skip + bytes, system.page_bytes());
  SystemMapping mapping{system, FT_TRY(system.map(fd, offset - skip, whole_bytes)), whole_bytes};
  return std::make_unique<SystemAperture>(system, std::move(mapping), skip);
}

Failure system_failure(std::string_view action, int errno_value) {
  if (errno_value == ENODEV) {
    return fail(Errc::no_device, "cannot {}: the card was reset or removed; open it again", action);
  }
  const Errc code = errno_value == ENOMEM                           ? Errc::no_memory
                    : errno_value == EACCES || errno_value == EPERM ? Errc::permission
                                                                    : Errc::io;
  return fail(code, "cannot {}: {}", action, describe_errno(errno_value));
}

}  // namespace fttt
