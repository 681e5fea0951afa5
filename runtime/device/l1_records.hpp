// Moving the firmware's records and coordinates between the host and a core.
#pragma once

#include <span>

#include "firmware/hw/niu.hpp"
#include "runtime/noc/card.hpp"

namespace fttt {

constexpr uint16_t packed(NocCoord coord) {
  return static_cast<uint16_t>(hw::niu::pack_xy(coord.x, coord.y));
}

template <class Record>
Result<Record> read_record(Card& card, NocCoord core, uint32_t address) {
  Record record{};
  FT_TRY(card.read(core, address, std::as_writable_bytes(std::span{&record, 1})));
  return record;
}

template <class Record>
Result<void> write_record(Card& card, NocCoord core, uint32_t address, const Record& record) {
  return card.write(core, address, std::as_bytes(std::span{&record, 1}));
}

}  // namespace fttt
