#include <cstdlib>
#include <new>

#include "tests/host/boards/resident_matmul.hpp"
#include "tests/support/standin.hpp"

namespace {

thread_local uint64_t allocations = 0;

void* counted_allocation(size_t bytes, size_t alignment) {
  if (!fttt::test::StandIn::is_running()) ++allocations;
  void* memory = nullptr;
  if (posix_memalign(&memory, std::max(alignment, alignof(std::max_align_t)), bytes) != 0)
    throw std::bad_alloc{};
  return memory;
}

}  // namespace

// The library allocates only through these. A sanitizer's own array and nothrow forms would not call them.
void* operator new(size_t bytes) { return counted_allocation(bytes, 0); }
void* operator new[](size_t bytes) { return counted_allocation(bytes, 0); }
void* operator new(size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return counted_allocation(bytes, 0);
}
void* operator new(size_t bytes, std::align_val_t alignment) {
  return counted_allocation(bytes, static_cast<size_t>(alignment));
}
void* operator new[](size_t bytes, const std::nothrow_t& /*tag*/) noexcept {
  return counted_allocation(bytes, 0);
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete[](void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete[](void* memory, size_t /*bytes*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*bytes*/, std::align_val_t /*alignment*/) noexcept {
  std::free(memory);
}

namespace fttt::test {
namespace {

TEST_CASE("with host memory, a launch is one store: no system call, no BAR read and no allocation") {
  constexpr uint64_t launches = 40;
  for (const auto& [rows, columns] : {std::pair{2, 4}, {0, 0}}) {
    const auto kernel = StandIn::make();
    const uint64_t allocations_at_start = allocations;
    ResidentMatmul matmul{must(Card::open(kernel->slot())), static_cast<uint32_t>(rows),
                          static_cast<uint32_t>(columns)};
    const std::vector<uint32_t> first = matmul.bits();
    const StandIn::Counts before = kernel->counts();
    REQUIRE((allocations > allocations_at_start && before.system_calls > 0 && before.loads > 0));

    const uint64_t allocations_before = allocations;
    uint64_t succeeded = 0;
    for (uint64_t launch = 0; launch < launches; ++launch) succeeded += matmul.run() == FT_TT_OK ? 1 : 0;
    const uint64_t allocated = allocations - allocations_before;
    const StandIn::Counts after = kernel->counts();

    CHECK(succeeded == launches);
    CHECK(allocated == 0);
    CHECK(after.system_calls == before.system_calls);
    CHECK(after.loads == before.loads);
    CHECK(after.stores == before.stores + launches);
    CHECK(matmul.bits() == first);
  }
}

}  // namespace
}  // namespace fttt::test
