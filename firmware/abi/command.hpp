// What the host puts in a slot of the gateway's queue: a header, then the records that it points to.
// Offsets count bytes from the header. Coordinates are packed as the NIU takes them.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

namespace fttt::abi {

inline constexpr uint32_t max_banks = 8;
inline constexpr uint32_t max_followers = 31;
inline constexpr uint32_t max_rectangles = 8;
inline constexpr uint32_t max_loads_in_flight = 4;

// The gateway pulls this much before it knows a command's size.
inline constexpr uint32_t command_head_bytes = 2368;

enum class CommandKind : uint32_t { run, to_dram, from_dram };

// Part of the gateway's ring.
struct Range {
  uint32_t address, bytes;
};

struct alignas(16) Command {
  CommandKind kind;
  uint32_t bytes;   // With its records; a multiple of 64.
  uint32_t number;  // How many commands came before it.
  uint32_t after;   // Only weights are read until `retired` gets here.
  Range pull;       // From the host, first.
  Range push;       // To the host, last.

  // to_dram copies `pull` here, and from_dram fills `push` from here.
  uint32_t dram_xy, dram_address;

  uint8_t released;  // There is nothing to wait for: the postings say so too.
  uint8_t traced;
  uint16_t member_count;
  uint16_t members;
  uint16_t postings;  // One for each member. They come last, as only the gateway needs them.
  uint16_t tensors;
  uint16_t bank_xy[2][max_banks];  // Each NoC has its own port of a bank.
};

inline constexpr uint32_t stripe_tiles = 4;

enum class Spread : uint8_t {
  shards,   // One run in each bank: shard_tiles, plus one in the first long_shards banks.
  stripes,  // Runs of stripe_tiles, dealt to the banks in turn.
  ring,     // One run in the gateway's ring.
};

struct TensorPlace {
  uint32_t address;
  uint32_t tile_bytes;
  uint32_t shard_tiles;
  uint8_t long_shards;
  uint8_t banks;
  Spread spread;
  uint8_t announced;  // Each store sends a notice, so that results leave while others are computed.
};

// Consecutive tiles of one bank.
struct Shard {
  uint32_t bank, address, tiles;
};

// The longest that starts at tile `first`, up to `tiles` of them.
constexpr Shard shard_at(const TensorPlace& place, uint32_t first, uint32_t tiles) {
  uint32_t bank = 0;
  uint32_t length = place.shard_tiles + 1;
  if (first >= place.long_shards * length) {
    first -= place.long_shards * length;
    bank = place.long_shards;
    length--;
  }
  const uint32_t skipped = first / length;
  first -= skipped * length;
  return {bank + skipped, place.address + first * place.tile_bytes,
          length - first < tiles ? length - first : tiles};
}

constexpr Shard stripe_at(const TensorPlace& place, uint32_t first, uint32_t tiles) {
  const uint32_t stripe = first / stripe_tiles;
  const uint32_t round = stripe / place.banks;
  const uint32_t left = stripe_tiles - first % stripe_tiles;
  return {stripe - round * place.banks,
          place.address + ((round + 1) * stripe_tiles - left) * place.tile_bytes,
          left < tiles ? left : tiles};
}

// Listed in the order of posting.
struct Member {
  uint16_t xy;
  uint8_t index;            // What the program calls the member's index.
  uint8_t loads_in_flight;  // Of weights, which sets its share of a busy bank.
  uint16_t path;
  uint16_t group;  // 0 if the member reads shared operands itself.
};

struct Group {
  struct Rectangle {
    uint32_t corners;  // In NoC 1's order.
    uint32_t destinations;
  };

  uint16_t leader_xy;
  uint8_t follower_count, rectangle_count;
  Rectangle rectangle[max_rectangles];
  uint16_t follower_xy[max_followers];
};

}  // namespace fttt::abi
