// What the host puts in a slot of the gateway's queue, and the executable that a launch refers to.
//
// A launch is a Command, its scalars, a TensorPlace for each tensor, and a Posting for each member. A member
// copies all but the postings to its L1, and the executable after them. Offsets count bytes from the Command
// in that copy. Coordinates are packed as the NIU takes them.
#pragma once

#include <stdint.h>

#include "firmware/abi/l1.hpp"

namespace fttt::abi {

inline constexpr uint32_t max_banks = 8;
inline constexpr uint32_t max_loads_in_flight = 4;

// The gateway pulls this much before it knows a command's size. Any more takes a second round trip to the
// host. It is enough for a decoding matmul on 32 members without multicast, with its executable.
inline constexpr uint32_t command_head_bytes = 3392;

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
  uint16_t tensors;
  uint16_t postings;  // They come last, as only the gateway needs them.
  // In the executable: the Members, the Terms, the vector unit's words, and the coordinates of the cores that
  // hold the stripes of results in L1.
  uint32_t members, terms, words, holders;
  uint16_t bank_xy[2][max_banks];  // Each NoC has its own port of a bank.
};

inline constexpr uint32_t stripe_tiles = 4;  // Of a dense tensor in DRAM.

enum class Spread : uint8_t {
  shards,     // One run in each bank: shard_tiles, plus one in the first long_shards banks.
  stripes,    // Runs of shard_tiles, dealt to the banks in turn.
  members,    // The same, but the members' L1s are the banks.
  scattered,  // Like stripes, but each round of the banks starts at a bank of its own; see first_bank_of().
  ring,       // One run in the gateway's ring.
};

struct TensorPlace {
  uint32_t address;
  uint32_t shard_tiles;
  uint16_t tile_bytes;
  uint16_t rotation;  // Unless zero: after every so many stripes, the banks' turn moves on by one.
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

// Members that work in step on rows a power of two apart would otherwise all queue at one bank.
constexpr uint32_t first_bank_of(uint32_t round, uint32_t banks) {
  uint32_t mixed = round * 0x9E37'79B1U;
  mixed = (mixed ^ mixed >> 15) * 0x85EB'CA6BU;
  return (mixed >> 16) * banks >> 16;
}

constexpr Shard stripe_at(const TensorPlace& place, uint32_t first, uint32_t tiles) {
  const uint32_t stripe = first / place.shard_tiles;
  const uint32_t round = stripe / place.banks;
  const uint32_t skipped = first - stripe * place.shard_tiles;
  const uint32_t left = place.shard_tiles - skipped;
  uint32_t bank =
      place.rotation == 0 ? stripe - round * place.banks : (stripe + stripe / place.rotation) % place.banks;
  if (place.spread == Spread::scattered) {
    bank += first_bank_of(round, place.banks);
    if (bank >= place.banks) bank -= place.banks;
  }
  return {bank, place.address + (round * place.shard_tiles + skipped) * place.tile_bytes,
          left < tiles ? left : tiles};
}

// Listed in the order of posting.
struct Member {
  uint8_t index, group, place;  // Its variables.
  uint8_t loads_in_flight;      // Of weights, which sets its share of a busy bank.
  uint32_t path;
  uint32_t channels;  // Its ChannelEnds, one for each channel.
  uint32_t own;       // Its own constants.
};

struct Rectangle {
  uint32_t corners;  // In NoC 1's order.
  uint32_t destinations;
};

// Whom a member receives from and sends to on one channel. These are lists of 16-bit coordinates. They may
// name the member itself, so that members can share them.
struct ChannelEnds {
  uint32_t sources, destinations;
  uint32_t rectangles;  // If there are any, they cover the destinations and data goes by multicast.
  uint8_t source_count, destination_count;
  uint16_t rectangle_count;
};

}  // namespace fttt::abi
