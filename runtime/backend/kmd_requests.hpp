// The requests of tt-kmd that we make.
// Source: the layouts of tt-kmd 2.7 to 2.10. Checked: the real module in QEMU. Not checked: silicon.
#pragma once

#include <cstdint>

namespace fttt::kmd {

inline constexpr uint32_t oldest_major = 2, oldest_minor = 7;  // From here on, a reset revokes mappings.

// The codes carry no size or direction. A `room` is the size of the answer, which the driver clears.
inline constexpr unsigned long request_base = 0xFA00;

struct GetDeviceInfo {
  static constexpr unsigned long number = 0;
  uint32_t room = 20;
  uint32_t answer_bytes = 0;
  uint16_t vendor = 0, device = 0, subsystem_vendor = 0, subsystem = 0;
  uint16_t bus_device_function = 0;
  uint16_t largest_buffer_log2 = 0;
  uint16_t domain = 0;
  uint16_t padding = 0;
};
static_assert(sizeof(GetDeviceInfo) == 24);

struct QueryMappings {
  static constexpr unsigned long number = 2;
  static constexpr uint32_t bar0_uncached = 1, bar4_uncached = 5;
  struct Entry {
    uint32_t id = 0, padding = 0;
    uint64_t offset = 0, bytes = 0;
  };
  uint32_t count = 6, padding = 0;
  Entry entries[6];

  Entry find(uint32_t id) const {
    for (const Entry& entry : entries) {
      if (entry.id == id) return entry;
    }
    return {};
  }
};
static_assert(sizeof(QueryMappings) == 8 + 6 * 24);

struct AllocateDmaBuffer {
  static constexpr unsigned long number = 3;
  static constexpr uint8_t with_noc_address = 2;
  uint32_t bytes = 0;
  uint8_t index = 0;
  uint8_t flags = with_noc_address;
  uint8_t padding[18] = {};
  uint64_t bus_address = 0;
  uint64_t offset = 0;
  uint32_t granted_bytes = 0, more_padding = 0;
  uint64_t noc_address = 0;
  uint64_t last_padding = 0;
};
static_assert(sizeof(AllocateDmaBuffer) == 64);

struct GetDriverInfo {
  static constexpr unsigned long number = 5;
  uint32_t room = 12;
  uint32_t answer_bytes = 0;
  uint32_t api_level = 0;
  uint8_t major = 0, minor = 0, patch = 0, padding = 0;  // Zero before 2.0.
};
static_assert(sizeof(GetDriverInfo) == 16);

struct PinPages {
  static constexpr unsigned long number = 7;
  // Asks for a high NoC address. A stale access to a low one would pass untranslated into the host's low
  // physical memory.
  static constexpr uint32_t noc_address_from_top = 4;
  uint32_t room = 16;
  uint32_t flags = noc_address_from_top;
  uint64_t address = 0, bytes = 0;
  uint64_t bus_address = 0, noc_address = 0;
};
static_assert(sizeof(PinPages) == 40);

struct TryLock {
  static constexpr unsigned long number = 8;
  uint32_t room = 4;
  uint32_t operation = 0;
  uint8_t index = 0, padding[3] = {};
  uint8_t taken = 0, more_padding[3] = {};
};
static_assert(sizeof(TryLock) == 16);

struct TestLock {
  static constexpr unsigned long number = TryLock::number;
  static constexpr uint8_t held_by_anyone = 2;  // Bit 0 is set as well if this descriptor is the holder.
  uint32_t room = 4;
  uint32_t operation = 2;
  uint8_t index = 0, padding[3] = {};
  uint8_t holders = 0, more_padding[3] = {};
};
static_assert(sizeof(TestLock) == 16);

struct UnpinPages {
  static constexpr unsigned long number = 10;
  uint64_t address = 0, bytes = 0, padding = 0;
};
static_assert(sizeof(UnpinPages) == 24);

struct AllocateTlb {
  static constexpr unsigned long number = 11;
  uint64_t bytes = 0, padding = 0;
  uint32_t id = 0, more_padding = 0;
  uint64_t uncached_offset = 0, write_combined_offset = 0;
  uint64_t last_padding = 0;
};
static_assert(sizeof(AllocateTlb) == 48);

struct FreeTlb {
  static constexpr unsigned long number = 12;
  uint32_t id = 0;
};

struct ConfigureTlb {
  static constexpr unsigned long number = 13;
  uint32_t id = 0, padding = 0;
  uint64_t address = 0;
  uint16_t x_end = 0, y_end = 0, x_start = 0, y_start = 0;
  uint8_t noc = 0, multicast = 0, ordering = 0, linked = 0;
  uint8_t static_vc = 0;  // Setting it can crash the host.
  uint8_t more_padding[19] = {};
};
static_assert(sizeof(ConfigureTlb) == 48);

struct SetNocCleanup {
  static constexpr unsigned long number = 14;
  uint32_t size = 32, flags = 0;
  uint8_t enabled = 0, x = 0, y = 0, noc = 0;
  uint32_t padding = 0;
  uint64_t address = 0, value = 0;
};
static_assert(sizeof(SetNocCleanup) == 32);

struct SetPowerState {
  static constexpr unsigned long number = 15;
  uint32_t size = 40, flags = 0;
  uint8_t padding = 0;
  uint8_t flags_given = 0;
  uint16_t power_flags = 0;
  uint16_t settings[14] = {};
};
static_assert(sizeof(SetPowerState) == 40);

}  // namespace fttt::kmd
