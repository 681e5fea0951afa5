#include "runtime/backend/arc.hpp"

#include <algorithm>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/pcie.hpp"
#include "runtime/backend/chip_checks.hpp"
#include "runtime/backend/poll.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt {
namespace {

constexpr std::chrono::seconds arc_boot_timeout{5};
constexpr std::chrono::seconds arc_reply_timeout{1};
constexpr uint32_t max_telemetry_entries = 1024;

Result<void> require_arc_memory(uint32_t address, uint64_t bytes) {
  if (address % 4 != 0 || address < hw::arc::memory ||
      !fits_within(address - hw::arc::memory, bytes, hw::arc::memory_bytes)) {
    return fail(Errc::io,
                "the card's firmware points to {:#x}, which is outside its memory; reset the card with "
                "`tt-smi -r`, or update it with tt-flash",
                address);
  }
  return {};
}

Failure failed_start(uint32_t stages) {
  namespace stage = hw::arc::stage;
  // Without the cable the firmware stops most of the chip's clocks, so the other stages fail too.
  if ((stages & stage::power_cable) != 0) {
    return fail(
        Errc::io,
        "the card's firmware found its power cable missing or loose (failed stages {:#x}); turn the host "
        "off, and plug the cable in firmly at both ends",
        stages);
  }
  const char* what = (stages & stage::regulator) != 0       ? "set up the voltage regulators"
                     : (stages & stage::tensix) != 0        ? "set up the cores"
                     : (stages & stage::dram_firmware) != 0 ? "load the DRAM controllers' firmware"
                                                            : "finish its start-up";
  return fail(Errc::io,
              "the card's firmware could not {} (failed stages {:#x}); reset the card with `tt-smi -r`, or "
              "power-cycle the host",
              what, stages);
}

// A bank that failed and is not known would be used, and give wrong values.
Result<void> require_named_bank(const Telemetry& telemetry) {
  const Result<Topology> topology = topology_from(telemetry);
  const auto untrained = [](const AbsentBank& bank) { return bank.cause != AbsentBank::Cause::fused_off; };
  if (!topology || std::ranges::any_of(topology->absent_banks, untrained)) return {};
  return fail(Errc::io,
              "the card's firmware reports that DRAM training failed, but not for which bank; reset the card "
              "with `tt-smi -r`");
}

}  // namespace

Result<Arc> Arc::open(Backend& backend) {
  return Arc{backend, FT_TRY(backend.open_window(WindowKind::control))};
}

Result<uint64_t> Arc::reach(uint32_t address) {
  const uint64_t offset = address % hw::tlb::small_bytes;
  if (base_ != address - offset) {
    base_.reset();
    FT_TRY(window_->aim({hw::grid::arc_x, hw::grid::arc_y}, address - offset));
    base_ = address - offset;
  }
  return offset;
}

Result<uint32_t> Arc::load(uint32_t address) {
  const uint32_t value = FT_TRY(window_->aperture().read32(FT_TRY(reach(address))));
  if (value == hw::pcie::dead_read) FT_TRY(check_alive());
  return value;
}

Result<void> Arc::store(uint32_t address, uint32_t value) {
  return window_->aperture().write32(FT_TRY(reach(address)), value);
}

Result<uint32_t> Arc::follow(uint32_t pointer, uint64_t bytes) {
  const uint32_t address = FT_TRY(load(pointer));
  FT_TRY(require_arc_memory(address, bytes));
  return address;
}

Result<uint32_t> Arc::boot_status() {
  FT_TRY(read_pcie_node_id(*backend_));
  const uint32_t status = FT_TRY(window_->aperture().read32(FT_TRY(reach(hw::arc::boot_status))));
  if (status == hw::pcie::dead_read) {
    return fail(Errc::no_device,
                "the card's NoC reads as all ones, so it hangs; reset the card with `tt-smi -r`, or "
                "power-cycle the host");
  }
  return status;
}

Result<void> Arc::check_alive() {
  FT_TRY(boot_status());
  return {};
}

Result<void> Arc::wait_until_ready() {
  uint32_t status = 0;
  const bool ready = FT_TRY(poll(*backend_, arc_boot_timeout, [&]() -> Result<bool> {
    status = FT_TRY(boot_status());
    const uint32_t state = status & hw::arc::boot_status_mask;
    return state == hw::arc::boot_status_ready || state == hw::arc::boot_status_failed;
  }));
  if (!ready) {
    return fail(Errc::timeout,
                "the card's firmware did not start in {} s (status {:#x}); reset the card with `tt-smi -r`",
                arc_boot_timeout.count(), status);
  }
  if ((status & hw::arc::boot_status_mask) == hw::arc::boot_status_ready) return {};
  const uint32_t stages = FT_TRY(load(hw::arc::failed_stages));
  if (stages != hw::arc::stage::dram_training) return failed_start(stages);
  training_failed_ = true;
  return {};
}

Result<Telemetry> Arc::read_telemetry() {
  constexpr uint32_t count_offset = 4;
  constexpr uint32_t entries_offset = 8;
  const uint32_t table = FT_TRY(follow(hw::arc::telemetry_table_pointer, entries_offset));
  const uint32_t values = FT_TRY(follow(hw::arc::telemetry_values_pointer, 4));
  const uint32_t count = FT_TRY(load(table + count_offset));
  // An empty table would pass for a chip with nothing harvested.
  if (count == 0 || count > max_telemetry_entries) {
    return fail(Errc::io, "the card's telemetry claims {} entries; reset the card with `tt-smi -r`", count);
  }
  FT_TRY(require_arc_memory(table + entries_offset, count * 4));
  Telemetry telemetry;
  for (uint32_t i = 0; i < count; ++i) {
    const uint32_t entry = FT_TRY(load(table + entries_offset + 4 * i));
    const uint32_t address = values + 4 * (entry >> 16);
    FT_TRY(require_arc_memory(address, 4));
    telemetry[entry & 0xFFFF] = FT_TRY(load(address));
  }
  if (training_failed_) FT_TRY(require_named_bank(telemetry));
  return telemetry;
}

Result<uint32_t> Arc::send(uint32_t header) {
  const uint32_t info = FT_TRY(follow(hw::arc::queue_info_pointer, 8));
  const uint32_t depth = FT_TRY(load(info + 4)) & 0xFF;
  const uint32_t queue =
      FT_TRY(follow(info, hw::arc::queue_header_bytes + 2 * depth * hw::arc::message_bytes));
  if (depth == 0) return fail(Errc::io, "the card's firmware has no message queue; update it with tt-flash");
  const uint32_t requests = queue + hw::arc::queue_header_bytes;
  const uint32_t replies = requests + depth * hw::arc::message_bytes;

  // Requests and replies pair up, so a reply that a killed sender left unread is skipped, not taken for ours.
  const uint32_t position = FT_TRY(load(queue + hw::arc::request_write));
  const uint32_t next = (position + 1) % (2 * depth);
  const uint32_t slot = position % depth * hw::arc::message_bytes;
  for (uint32_t offset = 0; offset < hw::arc::message_bytes; offset += 4) {
    FT_TRY(store(requests + slot + offset, offset == 0 ? header : 0));
  }
  FT_TRY(store(queue + hw::arc::request_write, next));
  FT_TRY(load(queue + hw::arc::request_write));  // It arrives before the window moves to the interrupt.
  FT_TRY(store(hw::arc::interrupt, hw::arc::interrupt_queue));
  FT_TRY(load(hw::arc::boot_status));

  const bool answered = FT_TRY(poll(*backend_, arc_reply_timeout, [&]() -> Result<bool> {
    return FT_TRY(load(queue + hw::arc::reply_write)) == next;
  }));
  if (!answered) {
    return fail(Errc::timeout,
                "the card's firmware did not answer message {:#x} in {} s; reset the card with `tt-smi -r`",
                header & 0xFF, arc_reply_timeout.count());
  }
  const uint32_t status = FT_TRY(load(replies + slot)) & 0xFF;
  FT_TRY(store(queue + hw::arc::reply_read, next));
  FT_TRY(load(queue + hw::arc::reply_read));
  return status;
}

}  // namespace fttt
