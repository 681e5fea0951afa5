// Which cores run our firmware: booting them, adopting them from a dead owner, and stopping them by request.
// A reset leaves the coprocessor in mid-step, so a hart that may be computing is asked to stop instead.
// Others do reset such harts, so a worker cleans and tests its coprocessor at every boot.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "firmware/abi/l1.hpp"
#include "runtime/noc/card.hpp"

namespace fttt {

// Not thread-safe. After any failure, its record of each core is either still correct or will be read from
// the card again.
class Residency {
 public:
  Residency(Card& card, std::span<const std::byte> image);

  // Stops every core that is running, whoever started it. One that does not answer is marked as wedged, and
  // is not used again.
  Result<void> stop_all();

  // Chooses the gateway if need be, and starts it from this mailbox. Every core must be stopped.
  Result<void> start_gateway(const abi::GatewayMailbox& mailbox);

  // Starts those that are not running yet. Errc::unavailable means that one is wedged, or is the gateway.
  Result<void> start_workers(std::span<const NocCoord> cores);

  NocCoord gateway() const;
  std::vector<NocCoord> workers() const;  // The cores that a plan may use.
  uint32_t boots() const;

 private:
  enum class State { unknown, cold, stopped, running, wedged };
  struct Core {
    State state = State::unknown;
    abi::Role role = abi::Role::worker;
    bool silenced =
        false;  // An earlier owner gave it up. If its TRISCs have drained since, it can boot again.
    bool needs_boot = false;
    uint32_t request = 0;  // The stop request that it was last sent.
    uint32_t boots = 0;
    uint32_t attempt = 0;       // Of the boot that is under way; 0 if this owner is not booting it.
    bool tests_itself = false;  // It is a worker of this image, so abi::SelfTest is its own.
  };

  Result<void> request_stop(NocCoord coord);
  Result<void> await_stops(std::vector<NocCoord> waiting);
  Result<void> give_up_on(NocCoord coord);
  Result<void> reject(NocCoord coord, const abi::SelfTest& test);
  Result<void> reset(NocCoord coord);
  Result<void> boot(NocCoord coord, abi::Role role, uint32_t attempt);
  Result<void> make_stopped(std::span<const NocCoord> cores, abi::Role role);
  Result<void> resume(NocCoord coord, std::span<const std::byte> mailbox);

  Card& card_;
  std::span<const std::byte> image_;
  uint64_t image_hash_;
  std::map<NocCoord, Core> cores_;
  std::vector<NocCoord> gateway_choices_;  // Best first.
};

}  // namespace fttt
