#include "loader/stage/buffers.hpp"

#include <numaif.h>
#include <sys/mman.h>

#include <cerrno>
#include <climits>
#include <vector>

namespace fttt::stage {
namespace {

// libnuma's mbind(), since its numa_alloc_onnode() prints where containers forbid this. Placement only
// affects speed, so a refusal is ignored.
void prefer_node(std::span<std::byte> bytes, uint32_t node) {
  constexpr size_t word_bits = sizeof(unsigned long) * CHAR_BIT;
  std::vector<unsigned long> mask(node / word_bits + 1);
  mask.back() = 1UL << node % word_bits;
  mbind(bytes.data(), bytes.size(), MPOL_PREFERRED, mask.data(), mask.size() * word_bits + 1, 0);
}

}  // namespace

Result<NodeMemory> NodeMemory::allocate(size_t bytes, std::optional<uint32_t> numa_node) {
  void* const address = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (address == MAP_FAILED) {
    return fail(Errc::no_memory, "cannot allocate {} bytes of staging buffers: {}", bytes,
                describe_errno(errno));
  }
  NodeMemory memory{{static_cast<std::byte*>(address), bytes}};
  if (numa_node) prefer_node(memory.bytes(), *numa_node);
  return memory;
}

NodeMemory::~NodeMemory() {
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

}  // namespace fttt::stage
