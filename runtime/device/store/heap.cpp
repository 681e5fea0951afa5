#include "runtime/device/store/heap.hpp"

#include <map>
#include <mutex>
#include <set>

#include "runtime/base/arithmetic.hpp"

namespace fttt {

struct DramHeap::Gaps {
  using ByAddress = std::map<uint64_t, uint64_t>;          // Address to bytes.
  using BySize = std::set<std::pair<uint64_t, uint64_t>>;  // Bytes, address.

  // The memory that one gap needs, taken beforehand so that adding the gap cannot fail.
  struct Nodes {
    ByAddress::node_type by_address = ByAddress{{0, 0}}.extract(0);
    BySize::node_type by_size = BySize{{0, 0}}.extract({0, 0});
  };

  void add(Nodes nodes, uint64_t address, uint64_t bytes) {
    if (bytes == 0) return;
    nodes.by_address.key() = address;
    nodes.by_address.mapped() = bytes;
    nodes.by_size.value() = {bytes, address};
    by_address.insert(std::move(nodes.by_address));
    by_size.insert(std::move(nodes.by_size));
    free_bytes += bytes;
  }

  // Returns the gap's size.
  uint64_t remove(ByAddress::iterator gap) {
    const auto [address, bytes] = *gap;
    by_size.erase({bytes, address});
    by_address.erase(gap);
    free_bytes -= bytes;
    return bytes;
  }

  void add_merged(Nodes nodes, uint64_t address, uint64_t bytes) {
    if (const auto after = by_address.find(address + bytes); after != by_address.end()) {
      bytes += remove(after);
    }
    if (auto before = by_address.lower_bound(address); before != by_address.begin()) {
      --before;
      if (before->first + before->second == address) {
        address = before->first;
        bytes += remove(before);
      }
    }
    add(std::move(nodes), address, bytes);
  }

  std::mutex mutex;
  ByAddress by_address;
  BySize by_size;
  uint64_t free_bytes = 0;
  std::function<void(uint64_t)> watcher;
};

struct DramHeap::Lease {
  Lease(std::shared_ptr<Gaps> gaps, uint64_t address, uint64_t bytes)
      : gaps{std::move(gaps)}, address{address}, bytes{bytes} {}
  ~Lease() {
    const std::scoped_lock lock{gaps->mutex};
    gaps->add_merged(std::move(nodes), address, bytes);
    if (gaps->watcher) gaps->watcher(gaps->free_bytes);
  }

  std::shared_ptr<Gaps> gaps;
  uint64_t address, bytes;
  Gaps::Nodes nodes;
};

DramHeap::DramHeap(uint64_t begin, uint64_t end)
    : total_bytes_{end - begin}, gaps_{std::make_shared<Gaps>()} {
  gaps_->add({}, begin, total_bytes_);
}

// The caller holds the mutex. All that can throw comes before the first change.
DramAllocation DramHeap::take(uint64_t gap_address, uint64_t address, uint64_t bytes) {
  Gaps::Nodes before;
  Gaps::Nodes after;
  auto lease = std::make_shared<const Lease>(gaps_, address, bytes);
  const uint64_t gap_end = gap_address + gaps_->remove(gaps_->by_address.find(gap_address));
  gaps_->add(std::move(before), gap_address, address - gap_address);
  gaps_->add(std::move(after), address + bytes, gap_end - (address + bytes));
  if (gaps_->watcher) gaps_->watcher(gaps_->free_bytes);
  return {.address = static_cast<uint32_t>(address), .keep = std::move(lease)};
}

std::optional<DramAllocation> DramHeap::allocate(uint64_t bytes, End end) {
  if (bytes == 0 || bytes > total_bytes_) return std::nullopt;
  bytes = round_up(bytes, alignment_bytes);
  const std::scoped_lock lock{gaps_->mutex};
  const auto gap = gaps_->by_size.lower_bound({bytes, 0});
  if (gap == gaps_->by_size.end()) return std::nullopt;
  const auto [gap_bytes, gap_address] = *gap;
  const uint64_t skip = end == End::high ? (gap_bytes - bytes) / alignment_bytes * alignment_bytes : 0;
  return take(gap_address, gap_address + skip, bytes);
}

std::optional<DramAllocation> DramHeap::claim(uint32_t address, uint64_t bytes) {
  if (bytes == 0 || bytes > total_bytes_ || address % alignment_bytes != 0) return std::nullopt;
  bytes = round_up(bytes, alignment_bytes);
  const std::scoped_lock lock{gaps_->mutex};
  auto gap = gaps_->by_address.upper_bound(address);
  if (gap == gaps_->by_address.begin()) return std::nullopt;
  --gap;
  if (!fits_within(address - gap->first, bytes, gap->second)) return std::nullopt;
  return take(gap->first, address, bytes);
}

void DramHeap::set_watcher(std::function<void(uint64_t)> watcher) {
  const std::scoped_lock lock{gaps_->mutex};
  gaps_->watcher = std::move(watcher);
}

uint64_t DramHeap::free_bytes() const {
  const std::scoped_lock lock{gaps_->mutex};
  return gaps_->free_bytes;
}

uint64_t DramHeap::largest_gap_bytes() const {
  const std::scoped_lock lock{gaps_->mutex};
  return gaps_->by_size.empty() ? 0 : gaps_->by_size.rbegin()->first;
}

}  // namespace fttt
