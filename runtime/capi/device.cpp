#include <fttt/device.h>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"

using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::require;

namespace {

int read_noc(void* user, uint16_t x, uint16_t y, uint64_t address, void* out, size_t bytes) {
  return guarded([&]() -> Result<void> {
    auto* device = static_cast<ft_tt_device*>(user);
    FT_TRY(require("user or out", device, out));
    return device->reservations.read({x, y}, address, {static_cast<std::byte*>(out), bytes});
  });
}

int write_noc(void* user, uint16_t x, uint16_t y, uint64_t address, const void* data, size_t bytes) {
  return guarded([&]() -> Result<void> {
    auto* device = static_cast<ft_tt_device*>(user);
    FT_TRY(require("user or data", device, data));
    return device->reservations.write({x, y}, address, {static_cast<const std::byte*>(data), bytes});
  });
}

ft_tt_device_info info_of(const std::vector<fttt::Device*>& cards, const std::string& board) {
  const fttt::Topology& topology = cards.front()->topology();
  ft_tt_device_info info{};
  info.grid_rows = topology.rows.size();
  info.grid_columns = topology.columns.size();
  info.clock_mhz = topology.clock_mhz;
  info.host_memory = 1;
  for (fttt::Device* card : cards) {
    info.usable_cores += card->workers().size();
    info.banks += card->topology().banks.size();
    info.host_memory &= card->has_host_memory() ? 1 : 0;
    info.dram_bytes += card->store().total_bytes();
    info.dram_free_bytes += card->store().free_bytes();
  }
  board.copy(info.board, sizeof info.board - 1);
  return info;
}

}  // namespace

int ft_tt_device_open(const char* spec, ft_tt_device** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("out", out));
    auto device = FT_TRY(fttt::cards::open(spec != nullptr ? spec : fttt::default_device_spec()));
    *out = new ft_tt_device{std::move(device)};
    return {};
  });
}

void ft_tt_device_close(ft_tt_device* device) { fttt::capi::close_handle(device); }

int ft_tt_device_get_info(ft_tt_device* device, ft_tt_device_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    fttt::Device& opened = *device->device;
    return fttt::capi::write_info(out, info_of(fttt::cards::cards_of(opened), fttt::cards::board_of(opened)));
  });
}

int ft_tt_device_get_card_info(ft_tt_device* device, uint32_t index, ft_tt_device_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    fttt::Device* const card = FT_TRY(fttt::cards::card_at(*device->device, index));
    return fttt::capi::write_info(out, info_of({card}, card->topology().board));
  });
}

int ft_tt_device_get_counters(ft_tt_device* device, ft_tt_device_counters* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    fttt::Device& opened = *device->device;
    uint64_t uploaded_bytes = 0;
    for (fttt::Device* card : fttt::cards::cards_of(opened)) uploaded_bytes += card->store().uploaded_bytes();
    return fttt::capi::write_info(
        out, {0, fttt::cards::boots(opened), fttt::cards::launches(opened), uploaded_bytes});
  });
}

int ft_tt_device_get_noc_access(ft_tt_device* device, ft_tt_noc_access* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    FT_TRY(fttt::cards::require_one_card(*device->device, "the NoC accessor"));
    *out = {read_noc, write_noc, device};
    return {};
  });
}

int ft_tt_coord_dram_bank(ft_tt_device* device, uint32_t bank, ft_tt_noc_coord* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    FT_TRY(fttt::cards::require_one_card(*device->device, "a bank's coordinate"));
    const auto& banks = device->device->topology().banks;
    if (bank >= banks.size()) {
      return fttt::fail(fttt::Errc::invalid, "there is no bank {}: this device has {}", bank, banks.size());
    }
    *out = {banks[bank].noc0.x, banks[bank].noc0.y};
    return {};
  });
}

int ft_tt_dram_reserve(ft_tt_device* device, uint64_t bytes, uint32_t* out_address) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out_address", device, out_address));
    FT_TRY(fttt::cards::require_one_card(*device->device, "reserving DRAM"));
    *out_address = FT_TRY(device->reservations.reserve(bytes));
    return {};
  });
}

int ft_tt_dram_release(ft_tt_device* device, uint32_t address) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device", device));
    FT_TRY(fttt::cards::require_one_card(*device->device, "reserving DRAM"));
    return device->reservations.release(address);
  });
}
