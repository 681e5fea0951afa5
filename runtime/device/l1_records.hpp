// Moving the firmware's records between the host and a core.
#pragma once

#include <span>

#include "runtime/noc/card.hpp"

namespace fttt {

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
