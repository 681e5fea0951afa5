// How the cards of a list give each other their columns of a result.
//
// The members report to their gateway, and wait. The gateway reads this card's tiles from wherever they lie,
// and writes them to host memory that all the cards share. It reads the other cards' tiles from there, writes
// all the tiles to the whole result, and lets the members go on. Their streams of weights run on meanwhile.
//
// Tiles travel in rounds of one slot for each card. Rounds are numbered across launches. A card writes its
// slot, and then the round's number to its word of `sent`. It reads the other slots once every word has got
// there. Say that card A is about to write round 7. Then it has seen that B sent round 6, which B did only
// after it had read all of round 4. So three sets of slots would do, and no card has to say what it has read.
#pragma once

#include <stdint.h>

namespace fttt::abi {

inline constexpr uint32_t max_cards = 8;

struct ExchangeStep {
  uint16_t source, target;  // Tensors: this card's columns, and all of them.
  uint16_t scalars;         // The first of the ExchangeScalars.
  uint8_t card, cards;
  uint32_t tile_rows;
  uint32_t edges[max_cards + 1];  // Card c has the tile columns from edges[c] up to edges[c + 1].

  constexpr uint32_t columns_of(uint32_t owner) const { return edges[owner + 1] - edges[owner]; }
};

struct ExchangeScalars {
  uint32_t first_round;              // Of the launch.
  uint32_t shared_low, shared_high;  // This card's address of the SharedPage.
};

// The start of the shared memory. The slots follow it.
struct alignas(4096) SharedPage {
  struct alignas(16) Word {
    uint32_t value;
  };
  Word sent[max_cards];
  // A gateway that has polled `sent` for long writes its coordinates here, and waits for the host to wake it.
  Word dozing[max_cards];
};

namespace exchange {

inline constexpr uint32_t slot_sets = 4;  // It divides 2^32, so the rounds may wrap.
// In a gateway's L1: two slots for this card and one for each other, and then a page for its own use.
inline constexpr uint32_t slots_bytes = 384 * 1024, gateway_bytes = slots_bytes + 1024;
inline constexpr uint32_t shared_bytes = sizeof(SharedPage) + slot_sets * slots_bytes;

constexpr uint32_t slot_bytes(uint32_t cards) { return slots_bytes / (cards + 1) / 4096 * 4096; }

constexpr uint32_t rounds(const ExchangeStep& step, uint32_t tile_bytes) {
  uint32_t widest = 0;
  for (uint32_t card = 0; card < step.cards; card++)
    widest = step.columns_of(card) > widest ? step.columns_of(card) : widest;
  return (widest * step.tile_rows - 1) / (slot_bytes(step.cards) / tile_bytes) + 1;
}

}  // namespace exchange

}  // namespace fttt::abi
