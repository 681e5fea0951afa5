#include <fttt/testing.h>

#include <map>
#include <mutex>

#include "runtime/backend/fake.hpp"
#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/fake/chip.hpp"

struct ft_tt_fake {
  std::shared_ptr<fttt::Slot> slot;  // Keeps the chip alive.
  fttt::fake::Chip& chip;
  std::vector<fttt::Bank> banks;
  std::vector<std::shared_ptr<fttt::Slot>> list;  // Of the device that it came from.
  std::mutex mutex{};
  std::map<uint32_t, std::string> hazard_messages{};
  fttt::ProcessTag made_in{};
};

namespace {

fttt::Result<fttt::Card*> fake_card_of(fttt::Device& device) {
  fttt::Card& card = device.card();
  if (fake_behind(card.slot()) != nullptr) return &card;
  return fttt::fail(fttt::Errc::unsupported, "{} is not the fake chip; open the device \"fake\" for this",
                    card.slot()->name());
}

template <class Body>
int with_fake(ft_tt_fake* fake, const Body& body) {
  return fttt::capi::guarded([&]() -> fttt::Result<void> {
    FT_TRY(fttt::capi::require("fake", fake));
    return body();
  });
}

}  // namespace

using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::require;

int ft_tt_fake_from_device(ft_tt_device* device, ft_tt_fake** out) {
  return ft_tt_fake_from_card(device, 0, out);
}

int ft_tt_fake_from_card(ft_tt_device* device, uint32_t index, ft_tt_fake** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("out", out));
    FT_TRY(require("device", device));
    fttt::Device* const chosen = FT_TRY(fttt::cards::card_at(*device->device, index));
    std::vector<std::shared_ptr<fttt::Slot>> slots;
    const std::vector<fttt::Device*> cards = fttt::cards::cards_of(*device->device);
    slots.reserve(cards.size());
    for (fttt::Device* each : cards) slots.push_back(each->card().slot());
    fttt::Card& card = *FT_TRY(fake_card_of(*chosen));
    *out = new ft_tt_fake{card.slot(), *fake_behind(card.slot()), card.topology().banks, std::move(slots)};
    return {};
  });
}

void ft_tt_fake_close(ft_tt_fake* fake) { fttt::capi::close_handle(fake); }

int ft_tt_fake_open_device(ft_tt_fake* fake, ft_tt_device** out) {
  return with_fake(fake, [&]() -> Result<void> {
    FT_TRY(require("out", out));
    auto device = FT_TRY(fttt::cards::open(fake->list));
    *out = new ft_tt_device{std::move(device)};
    return {};
  });
}

int ft_tt_fake_abandon(ft_tt_device* device) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device", device));
    const std::vector<fttt::Device*> cards = fttt::cards::cards_of(*device->device);
    for (fttt::Device* card : cards) FT_TRY(fake_card_of(*card));
    for (fttt::Device* card : cards) card->card().abandon();
    return {};
  });
}

int ft_tt_fake_run(ft_tt_fake* fake, uint64_t cycles) {
  return with_fake(fake, [&] { return fake->chip.pass_time(cycles); });
}

int ft_tt_fake_stall_core(ft_tt_fake* fake, ft_tt_noc_coord core, int stalled) {
  return with_fake(fake, [&] { return fake->chip.stall_core(core.x, core.y, stalled != 0); });
}

int ft_tt_fake_lose_card(ft_tt_fake* fake) {
  return with_fake(fake, [&]() -> Result<void> {
    fake->chip.lose_card();
    return {};
  });
}

int ft_tt_fake_fail_access(ft_tt_fake* fake, uint64_t nth) {
  return with_fake(fake, [&]() -> Result<void> {
    fake->chip.fail_access(nth);
    return {};
  });
}

int ft_tt_fake_corrupt_dram(ft_tt_fake* fake, uint32_t bank, uint64_t address, uint64_t bytes) {
  return with_fake(fake, [&]() -> Result<void> {
    if (bank >= fake->banks.size()) {
      return fttt::fail(fttt::Errc::invalid, "there is no bank {}: this chip has {}", bank,
                        fake->banks.size());
    }
    const fttt::NocCoord port = fake->banks[bank].noc0;
    return fake->chip.corrupt_dram(port.x, port.y, address, bytes);
  });
}

int ft_tt_fake_power_down(ft_tt_fake* fake) {
  return with_fake(fake, [&] { return fake->chip.power_down_dram(); });
}

int ft_tt_fake_get_counters(ft_tt_fake* fake, ft_tt_fake_counters* out) {
  return with_fake(fake, [&]() -> Result<void> {
    FT_TRY(require("out", out));
    const fttt::fake::Counters counters = fake->chip.counters();
    return fttt::capi::write_info(out, {.size = 0,
                                        .hazards = static_cast<uint32_t>(fake->chip.hazards().size()),
                                        .cycles = counters.cycle,
                                        .instructions = counters.instructions,
                                        .noc_requests = counters.noc_requests,
                                        .multicasts = counters.multicasts,
                                        .max_destinations = counters.widest_multicast,
                                        .dram_read_bytes = counters.dram_read_bytes,
                                        .dram_write_bytes = counters.dram_write_bytes,
                                        .host_read_bytes = counters.host_read_bytes,
                                        .host_write_bytes = counters.host_write_bytes,
                                        .bar_accesses = counters.bar_accesses,
                                        .bar_read_bytes = counters.bar_read_bytes,
                                        .bar_write_bytes = counters.bar_write_bytes,
                                        .core_boots = counters.core_boots});
  });
}

int ft_tt_fake_get_hazard(ft_tt_fake* fake, uint32_t index, ft_tt_fake_hazard* out) {
  return with_fake(fake, [&]() -> Result<void> {
    FT_TRY(require("out", out));
    const std::vector<fttt::fake::Hazard> hazards = fake->chip.hazards();
    if (index >= hazards.size()) {
      return fttt::fail(fttt::Errc::not_found, "there is no hazard {}: the chip has had {}", index,
                        hazards.size());
    }
    const fttt::fake::Hazard& hazard = hazards[index];
    const fttt::fake::Culprit& culprit = hazard.culprit;
    const std::lock_guard lock{fake->mutex};
    const std::string& message = fake->hazard_messages.try_emplace(index, to_string(hazard)).first->second;
    // The names are string literals, and so end in a null.
    return fttt::capi::write_info(out,
                                  {.size = 0,
                                   .pc = culprit.pc,
                                   .cycle = hazard.cycle,
                                   .name = name_of(hazard.kind).data(),
                                   .hart = culprit.hart ? fttt::fake::name_of(*culprit.hart).data() : "host",
                                   .message = message.c_str(),
                                   .core = {culprit.x, culprit.y},
                                   .reserved = 0});
  });
}
