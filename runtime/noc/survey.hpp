// What there is to say about a card, found without disturbing whoever owns it.
#pragma once

#include <string>
#include <vector>

#include "runtime/backend/system.hpp"
#include "runtime/geometry/topology.hpp"

namespace fttt {

class Card;

struct Survey {
  Topology topology;
  HostLink link;
  std::vector<NocCoord> busy_cores;   // Those with a hart out of reset.
  std::vector<std::string> problems;  // Each with its remedy.
  std::shared_ptr<Card> card;         // Still open, as an observer.
};

Result<Survey> survey(const std::shared_ptr<Slot>& slot);

struct SurveyedCard {
  std::string spec;
  Result<Survey> survey;
};

// Every Tenstorrent card of the host. One with no driver is reported, but not woken.
std::vector<SurveyedCard> survey_host(const std::shared_ptr<System>& system);

}  // namespace fttt
