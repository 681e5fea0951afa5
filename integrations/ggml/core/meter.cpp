#include "integrations/ggml/core/meter.hpp"

#include <algorithm>
#include <cstring>
#include <fstream>
#include <fttt/trace.hpp>

namespace fttt::plugin {
namespace {

constexpr size_t remembered_passes = 4096;

template <class T>
T median_of(std::vector<T> values) {
  std::ranges::sort(values);
  return values[(values.size() - 1) / 2];
}

}  // namespace

Meter::Meter(Card& card)
    : card_{card},
      fake_{ft_tt::Fake::from(card.device)},
      cycles_per_second_{1e6 * or_throw(card.device.info()).clock_mhz},
      wants_trace_{!card.settings.trace_path.empty()} {}

void Meter::begin_pass(uint32_t tokens) {
  traces_next_ = wants_trace_ && tokens == 1;
  if (passes_.size() == remembered_passes) passes_.pop_front();
  passes_.push_back({.tokens = tokens, .is_traced = traces_next_});
}

void Meter::run(const ft_tt::Plan& plan, std::span<const ft_tt_operand> operands,
                std::span<const uint32_t> scalars) {
  if (!traces_next_) {
    return time([&] {
      or_throw(card_.device.wait(or_throw(card_.evicting([&] { return plan.launch(operands, scalars); }))));
    });
  }
  const ft_tt::Trace trace =
      or_throw(card_.evicting([&] { return ft_tt::Trace::of_launch(plan, operands, scalars); }));
  wants_trace_ = traces_next_ = false;
  const std::string_view text = or_throw(trace.text(card_.settings.trace_kind));
  std::ofstream file{card_.settings.trace_path, std::ios::binary};
  file << text;
  file.close();
  if (!file)
    card_.host.warn(
        fmt::format("cannot write the trace to '{}': {}", card_.settings.trace_path, std::strerror(errno)));
}

void Meter::time(const std::function<void()>& work) {
  apart([&] {
    const uint64_t start = cycles();
    try {
      work();
    } catch (...) {
      static_cast<void>(card_.device.abort());  // The first failure is the one to report.
      throw;
    }
    passes_.back().cycles += cycles() - start;
  });
}

void Meter::own(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  passes_.back().own_time += Clock::now() - start;
}

void Meter::apart(const std::function<void()>& work) {
  const Clock::time_point start = Clock::now();
  work();
  passes_.back().own_time -= Clock::now() - start;
}

std::string Meter::report() const {
  std::vector<uint64_t> token_cycles;
  std::vector<Clock::duration> token_times;
  Pass batch{.tokens = 2};
  for (const Pass& pass : passes_) {
    if (pass.tokens >= batch.tokens) batch = pass;
    if (pass.tokens != 1 || pass.is_traced) continue;
    token_times.push_back(pass.own_time);
    if (pass.cycles != 0) token_cycles.push_back(pass.cycles);
  }
  std::string text;
  if (!token_cycles.empty())
    text += fmt::format("; modelled {:.1f} tokens/s", cycles_per_second_ / median_of(token_cycles));
  if (batch.cycles != 0) {
    text += fmt::format("; in a batch of {}, modelled {:.1f} tokens/s", batch.tokens,
                        batch.tokens * cycles_per_second_ / batch.cycles);
  }
  if (!token_times.empty())
    text +=
        fmt::format("; {} us a token in the plug-in", median_of(token_times) / std::chrono::microseconds{1});
  return text;
}

}  // namespace fttt::plugin
