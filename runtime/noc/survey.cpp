#include "runtime/noc/survey.hpp"

#include "firmware/hw/tile.hpp"
#include "runtime/backend/kmd.hpp"
#include "runtime/backend/sysfs.hpp"
#include "runtime/noc/card.hpp"

namespace fttt {
namespace {

std::vector<std::string> problems_of(const Topology& topology, const HostLink& link) {
  std::vector<std::string> problems;
  for (const AbsentBank& bank : topology.absent_banks) {
    if (bank.cause != AbsentBank::Cause::fused_off) problems.push_back(describe_untrained(bank));
  }
  if (link.lanes < link.max_lanes || (!link.speed.empty() && link.speed != link.max_speed)) {
    problems.push_back(fmt::format(
        "the PCIe link runs at {} x{} but the card can do {} x{}, so uploads are slower; try another slot",
        link.speed, link.lanes, link.max_speed, link.max_lanes));
  }
  if (link.large_windows == 0) {
    problems.emplace_back(
        "the host gave the card no 4 GiB windows (BAR4), so uploads aim a window every 2 MiB; turn on Above "
        "4G "
        "Decoding in the host's firmware");
  }
  if (link.driver == "none") {
    problems.emplace_back(
        "with no driver the card cannot reach host memory, so results are read through the BAR, which is "
        "slow; "
        "load tt-kmd and use card:N");
  }
  return problems;
}

}  // namespace

Result<Survey> survey(const std::shared_ptr<Slot>& slot) {
  const std::shared_ptr<Card> card = FT_TRY(Card::open(slot, Access::observer));
  Survey found{card->topology(), card->link(), {}, problems_of(card->topology(), card->link()), card};
  for (const NocCoord core : found.topology.cores()) {
    const auto reset = card->read32(core, hw::tile::soft_reset);
    if (!reset) return in_context(slot->name(), reset.error());
    if ((*reset & hw::tile::reset_all_harts) != hw::tile::reset_all_harts) found.busy_cores.push_back(core);
  }
  return found;
}

std::vector<SurveyedCard> survey_host(const std::shared_ptr<System>& system) {
  std::vector<SurveyedCard> cards;
  for (const FoundCard& card : find_cards(*system)) {
    if (card.number) {
      cards.push_back({card.spec(), survey(kmd_slot(system, *card.number))});
    } else {
      cards.push_back(
          {card.spec(), fail(Errc::no_device,
                             "{0}: this card has no node in {1}; load tt-kmd (modprobe tenstorrent), give a "
                             "container the node, or use the device {0} as root",
                             card.spec(), kmd_directory)});
    }
  }
  return cards;
}

}  // namespace fttt
