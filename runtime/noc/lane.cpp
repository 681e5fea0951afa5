#include "runtime/noc/lane.hpp"

#include <algorithm>

#include "runtime/backend/chip_checks.hpp"

namespace fttt::noc {
namespace {

// Each load from a hung NoC takes most of a second, so a read looks at a little before it asks for much.
constexpr uint64_t first_read_bytes = 64;
constexpr uint64_t read_step_bytes = 16 * 1024;
// A loss that another thread notices stops a long write after this much.
constexpr uint64_t write_step_bytes = hw::tlb::small_bytes;
static_assert(hw::tlb::small_bytes % read_step_bytes == 0 && hw::tlb::small_bytes % write_step_bytes == 0,
              "no step may cross the edge of a window");

uint64_t bytes_to_edge(uint64_t address, uint64_t step) { return step - address % step; }

bool ends_in_ones(std::span<const std::byte> bytes) {
  const auto tail = bytes.last(std::min(bytes.size(), sizeof(uint32_t)));
  return std::all_of(tail.begin(), tail.end(), [](std::byte byte) { return byte == std::byte{0xFF}; });
}

}  // namespace

Result<void> Lane::open_window() {
  auto window = connection_.backend().open_window(kind_);
  if (!window && kind_ == WindowKind::large_bulk && window.error().code != Errc::no_device) {
    kind_ = WindowKind::bulk;
    window = connection_.backend().open_window(kind_);
  }
  window_ = FT_TRY(connection_.noting_loss(std::move(window)));
  return {};
}

Result<uint64_t> Lane::reach(NocCoord tile, uint64_t address) {
  FT_TRY(connection_.usable());
  if (!window_) FT_TRY(open_window());
  const uint64_t offset = address % bytes_of(kind_);
  const Aim wanted{tile, address - offset};
  if (aim_ != wanted) {
    FT_TRY(read_back());  // Or stores still on their way would land at the new target.
    aim_.reset();
    FT_TRY(connection_.noting_loss(window_->aim(wanted.tile, wanted.base)));
    aim_ = wanted;
    ++connection_.aims;
  }
  return offset;
}

Result<void> Lane::load(uint64_t offset, std::span<std::byte> out) {
  FT_TRY(window_->aperture().read(offset, out));
  connection_.bytes_read += out.size();
  // All ones is what a lost card gives, but it is also data.
  if (ends_in_ones(out)) return connection_.check_alive();
  return {};
}

Result<void> Lane::read_back() {
  if (!unsettled_offset_) return {};
  uint32_t word = 0;
  FT_TRY(load(*unsettled_offset_, std::as_writable_bytes(std::span{&word, 1})));
  unsettled_offset_.reset();
  ++connection_.read_backs;
  return {};
}

Result<void> Lane::read(NocCoord tile, uint64_t address, std::span<std::byte> out) {
  const std::lock_guard lock{mutex_};
  for (uint64_t step = first_read_bytes; !out.empty(); step = read_step_bytes) {
    const uint64_t bytes = std::min(out.size(), bytes_to_edge(address, step));
    FT_TRY(load(FT_TRY(reach(tile, address)), out.first(bytes)));
    out = out.subspan(bytes);
    address += bytes;
  }
  return {};
}

Result<void> Lane::write(NocCoord tile, uint64_t address, std::span<const std::byte> data) {
  const std::lock_guard lock{mutex_};
  while (!data.empty()) {
    const uint64_t bytes = std::min(data.size(), bytes_to_edge(address, write_step_bytes));
    const uint64_t offset = FT_TRY(reach(tile, address));
    FT_TRY(window_->aperture().write(offset, data.first(bytes)));
    // Here, not in settle(): a fence covers only its own thread's stores.
    window_->aperture().fence();
    unsettled_offset_ = read_back_address(address + bytes - 1) % bytes_of(kind_);
    connection_.bytes_written += bytes;
    data = data.subspan(bytes);
    address += bytes;
  }
  return {};
}

Result<void> Lane::settle() {
  const std::lock_guard lock{mutex_};
  FT_TRY(connection_.usable());
  return read_back();
}

Result<void> Lane::hold(NocCoord tile, uint64_t address) {
  const std::lock_guard lock{mutex_};
  held_offset_.reset();
  held_offset_ = FT_TRY(reach(tile, address));
  return {};
}

Result<void> Lane::post(uint32_t value) {
  const std::lock_guard lock{mutex_};
  FT_TRY(connection_.usable());
  if (!held_offset_) return fail(Errc::invalid, "the doorbell was rung before it was aimed");
  window_->aperture().fence();  // What the card is about to fetch from host memory is stored first.
  FT_TRY(window_->aperture().write32(*held_offset_, value));
  unsettled_offset_ = held_offset_;
  connection_.bytes_written += sizeof value;
  return {};
}

void Lane::close() {
  const std::lock_guard lock{mutex_};
  window_.reset();
  aim_.reset();
  unsettled_offset_.reset();
  held_offset_.reset();
}

}  // namespace fttt::noc
