// Launching and waiting, with the time that it takes and the trace that the user asked for.
#pragma once

#include <chrono>
#include <fttt/testing.hpp>

#include "integrations/ggml/core/card.hpp"

namespace fttt::plugin {

// A pass is one micro-batch's way through a model, however many launches that takes.
class Meter {
 public:
  explicit Meter(Card& card);

  void begin_pass(uint32_t tokens);

  // Runs a launch to its end.
  void run(const ft_tt::Plan& plan, std::span<const ft_tt_operand> operands,
           std::span<const uint32_t> scalars);
  // Runs `work`, which launches and waits. If it throws, no launch is left that could still write a result.
  void time(const std::function<void()>& work);

  // The host's time in this counts as the plug-in's own, but for its time in time() and in apart().
  void own(const std::function<void()>& work);
  void apart(const std::function<void()>& work);

  // Of recent passes: the median host time of those of one token. On the fake also their median rate, and
  // the rate of the largest other.
  std::string report() const;

 private:
  using Clock = std::chrono::steady_clock;
  struct Pass {
    uint32_t tokens;
    uint64_t cycles = 0;
    Clock::duration own_time{};
    bool is_traced = false;
  };

  uint64_t cycles() const { return fake_ ? or_throw(fake_->counters()).cycles : 0; }

  Card& card_;
  ft_tt::Result<ft_tt::Fake> fake_;
  double cycles_per_second_;
  std::deque<Pass> passes_{{.tokens = 0}};  // The first is for whatever comes before any pass.
  bool wants_trace_, traces_next_ = false;
};

}  // namespace fttt::plugin
