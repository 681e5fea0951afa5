#include "runtime/backend/backend.hpp"
#include "runtime/backend/system.hpp"

namespace fttt {

Result<SharedPages> map_shared_pages() {
  struct Mapped {
    std::shared_ptr<System> system;
    std::span<std::byte> bytes;
    ~Mapped() {
      if (!bytes.empty()) system->unmap(bytes);
    }
  };
  const auto mapped = std::make_shared<Mapped>();
  mapped->system = linux_system();
  std::byte* start = FT_TRY(attempt("map pages", mapped->system->map_zeros(shared_pages_bytes)));
  mapped->bytes = {start, shared_pages_bytes};
  return SharedPages{mapped, &mapped->bytes};
}

}  // namespace fttt
