// Things that a program must not do to the chip, by name.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "firmware/hw/tile.hpp"

namespace fttt::fake {

// A hazard stops the chip for good, unless its comment says that the chip goes on. One that is marked
// "allowable" is only recorded if the spec names it in `allow=`.
enum class HazardKind : uint8_t {
  // A register, flag or Tensix instruction that the fake does not model.
  unmodelled,
  // Anything but RV32IM, a plain `fence`, CSR 0x7C0 and a TRISC's Tensix words.
  illegal_instruction,
  // No tile has the coordinate, the range leaves its memory, or a load or store is misaligned.
  bad_address,
  // A harvested core, or a missing or untrained bank.
  dead_tile,
  // A multicast to more than four cores. This limit is a report from one card, not a documented one. The chip
  // goes on.
  wide_multicast,
  // A core that was the fifth or a later receiver of a wide multicast leaves reset, and does not start. The
  // chip goes on.
  failed_boot,
  // Two path-reserving multicasts share a router of one NoC, or a core sends one before its last is
  // acknowledged. Allowable.
  multicast_overlap,
  // Both NoCs use one DRAM port within 10,000 cycles, the host included. Allowable.
  dram_port_shared,
  // The two addresses differ modulo 64 in a read of DRAM or host memory, or else modulo 16.
  misaligned_transfer,
  // No bytes, or a multicast to nobody.
  empty_transfer,
  // A write with its data in the request.
  inline_write,
  // Over 16 KiB, a wrong virtual channel, corners in the wrong order, an atomic outside L1, or a reply sent
  // elsewhere.
  bad_request,
  // An NIU initiator is written before software has seen that it is free.
  initiator_busy,
  // A soft-reset bit other than those of the five harts.
  forbidden_reset,
  // A loop with no fence polls a word that has changed; or a hart loads its read's data with no fence since
  // the reply. Allowable.
  stale_cache,
  // An instruction that has run is changed while the core's harts are out of reset.
  stale_code,
  // A NoC write sends a word that the hart stored and did not load back; or a wait for the coprocessor lacks
  // its store, or the use of its load. Allowable.
  store_overtaken,
  // A write's source changes before the data has landed. Allowable.
  source_rewritten,
  // A write sends a buffer that an unanswered read fills. Allowable.
  data_in_flight,
  // A core reaches for host memory that is not pinned. A request that was in flight when its iATU region was
  // turned off just vanishes.
  host_memory_dropped,
  // The host uses a window that was never aimed or has a static channel, or runs off its end.
  bad_window,
  // DRAM or a core is accessed before the ARC was asked for power.
  powered_down,
  // A mistake in driving the coprocessor. tensix/coprocessor.hpp lists them.
  tensix,
  // The host keeps waiting, for a million cycles, on a chip where nothing more can happen. It says what each
  // hart waits for. The chip goes on.
  deadlock,
};

inline constexpr uint32_t hazard_kind_count = static_cast<uint32_t>(HazardKind::deadlock) + 1;

constexpr uint32_t bit_of(HazardKind kind) { return 1U << static_cast<uint32_t>(kind); }

// The kind's name in reports and in `allow=`, such as "wide-multicast".
std::string_view name_of(HazardKind kind);
std::string_view name_of(hw::Hart hart);

// Who did something. With no hart, it was the host.
struct Culprit {
  uint16_t x = 0, y = 0;  // Translated.
  std::optional<hw::Hart> hart;
  uint32_t pc = 0;
};

struct Hazard {
  HazardKind kind;
  Culprit culprit;
  uint64_t cycle = 0;
  std::string detail;
};

std::string to_string(const Culprit& culprit);
// One line: "wide-multicast: core (1, 2) brisc pc 0x1c4: ...".
std::string to_string(const Hazard& hazard);

}  // namespace fttt::fake
