#include "runtime/device/store/dram.hpp"

#include "runtime/noc/card.hpp"

namespace fttt {
namespace {

class CardDram final : public Dram {
 public:
  explicit CardDram(Card& card) : card_{card} {}

  uint32_t banks() const override { return card_.topology().banks.size(); }
  uint64_t bank_bytes() const override { return card_.topology().bank_bytes; }
  Result<void> read(uint32_t bank, uint32_t address, std::span<std::byte> out) override {
    return card_.read(port(bank), address, out);
  }
  Result<void> write(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) override {
    return card_.write_unsettled(port(bank), address, bytes);
  }
  Result<void> flush() override { return card_.settle(); }

 private:
  NocCoord port(uint32_t bank) const { return card_.topology().banks.at(bank).noc0; }

  Card& card_;
};

}  // namespace

std::unique_ptr<Dram> dram_of(Card& card) { return std::make_unique<CardDram>(card); }

}  // namespace fttt
