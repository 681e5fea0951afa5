// A fake chip that runs guest programs written in assembly.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "firmware/hw/tile.hpp"
#include "runtime/backend/fake.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {

struct Guest {
  std::vector<std::byte> image;  // For address 0.
  uint32_t marked_pc = 0;        // Of the label "here", if it has one.
};

// Assembles it with the real assembler, after the macros in rig.cpp and before an endless loop.
Guest assemble(std::string_view source);

inline constexpr NocCoord first_core{1, 2}, second_core{2, 2};

// Words of L1 that the macros name. Rig::start() clears the first two.
inline constexpr uint32_t result_word = 0x4000, flag_word = 0x4010, buffer_address = 0x10000;

class ChipRig {
 public:
  explicit ChipRig(const std::string& spec = "fake") : card_{open_card(spec)} {}

  Card& card() { return *card_; }
  fake::Chip& chip() { return *fake_behind(card_->slot()); }

  void load(const Guest& guest, NocCoord core = first_core, hw::Hart hart = hw::Hart::brisc);
  // An error, if the guest stops the chip at once, is left for later calls to meet.
  void release(NocCoord core = first_core, hw::Hart hart = hw::Hart::brisc);
  void start(const Guest& guest, NocCoord core = first_core, hw::Hart hart = hw::Hart::brisc);

  // Until nothing more happens, or a hazard stops the chip.
  Result<void> settle();
  // Starts it, settles, and returns what it stored in result_word.
  uint32_t result_of(const Guest& guest);

  uint32_t word(uint32_t address, NocCoord core = first_core) { return must(card_->read32(core, address)); }
  void set(uint32_t address, uint32_t value, NocCoord core = first_core) {
    must(card_->write32(core, address, value));
  }
  fake::Hazard only_hazard();

 private:
  std::unique_ptr<Card> card_;
};

}  // namespace fttt::test
