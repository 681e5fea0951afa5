#include <cstdlib>
#include <fttt/decoder.hpp>
#include <new>

#include "runtime/capi/handles.hpp"
#include "tests/host/boards/resident_matmul.hpp"
#include "tests/support/decoder/tiny_model.hpp"
#include "tests/support/public.hpp"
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

// Each kernel has one card of the device.
void check_cost_of_tokens(const std::vector<std::shared_ptr<StandIn>>& kernels) {
  std::vector<std::shared_ptr<Slot>> slots;
  slots.reserve(kernels.size());
  for (const auto& kernel : kernels) slots.push_back(kernel->slot());
  const ft_tt::Device device{new ft_tt_device{must(cards::open(slots))}};
  const Scratch scratch;
  const TinyModel tiny{{.name = "", .layers = 1}};
  const std::string artifact =
      must(convert_model(must(tiny.save_folder(scratch.path())), scratch / "tiny.fttw", {}));
  const ft_tt::Decoder decoder = ok(ft_tt::Decoder::open(ok(ft_tt::Model::load(device, artifact)), {64, 5}));
  const std::vector<uint32_t> tokens(30, 7), sequences = {0, 4, 2, 1, 3};
  ok(decoder.feed({.tokens = tokens}));
  std::vector<uint32_t> ids(sequences.size());
  std::vector<float> logits(ids.size() * tiny.shape.vocabulary);

  constexpr uint64_t steps = 10;
  const uint64_t launches_before = ok(device.counters()).launches;
  std::vector<StandIn::Counts> before;
  before.reserve(kernels.size());
  for (const auto& kernel : kernels) before.push_back(kernel->counts());
  const uint64_t allocations_before = allocations;
  uint64_t succeeded = 0;
  for (uint64_t step = 0; step < steps; ++step) {
    const size_t count = 1 + step % sequences.size();
    const ft_tt::Batch batch{std::span{tokens}.first(count),
                             std::span{sequences}.first(count),
                             {},
                             ids,
                             step % 2 == 0 ? std::span<float>{} : logits};
    succeeded += decoder.feed(batch) ? 1 : 0;
  }
  const uint64_t allocated = allocations - allocations_before;

  CHECK(succeeded == steps);
  CHECK(allocated == 0);
  for (size_t card = 0; card < kernels.size(); card++) {
    const StandIn::Counts after = kernels[card]->counts();
    CHECK(after.system_calls == before[card].system_calls);
    CHECK(after.loads == before[card].loads);
    CHECK(after.stores == before[card].stores + steps);
  }
  CHECK(ok(device.counters()).launches == launches_before + steps);
}

TEST_CASE("so is each token of a decoder, from the first on, whichever sequences take part") {
  check_cost_of_tokens({StandIn::make()});
}

TEST_CASE("on a list, a token is one store to each card") {
  check_cost_of_tokens({StandIn::make(), StandIn::make()});
}

}  // namespace
}  // namespace fttt::test
