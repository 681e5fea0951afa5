// What all units of one chip share: time, random delays, counters and the list of hazards.
#pragma once

#include <vector>

#include "runtime/base/result.hpp"
#include "runtime/fake/counters.hpp"
#include "runtime/fake/hazard.hpp"
#include "runtime/fake/options.hpp"
#include "runtime/fake/random.hpp"
#include "runtime/fake/scheduler.hpp"

namespace fttt::fake {

// Thrown to stop the chip for good. It never leaves class Chip.
struct Halt {
  Error error;
};

class Context {
 public:
  explicit Context(const Options& chosen) : options{chosen}, adversity{chosen.seed}, garbage{chosen.seed} {}

  uint64_t now() const { return scheduler.now(); }
  const std::vector<Hazard>& hazards() const { return hazards_; }

  // Records a hazard after which the chip runs on.
  template <class... Args>
  Hazard note(HazardKind kind, const Culprit& culprit, fmt::format_string<Args...> format, Args&&... args) {
    return record(kind, culprit, format, fmt::make_format_args(args...));
  }

  // Records a hazard and stops the chip.
  template <class... Args>
  [[noreturn]] void stop(HazardKind kind, const Culprit& culprit, fmt::format_string<Args...> format,
                         Args&&... args) {
    halt(record(kind, culprit, format, fmt::make_format_args(args...)));
  }

  // The same for a hazard that the options can allow.
  template <class... Args>
  void object(HazardKind kind, const Culprit& culprit, fmt::format_string<Args...> format, Args&&... args) {
    const Hazard hazard = record(kind, culprit, format, fmt::make_format_args(args...));
    if ((options.allowed_hazards & bit_of(kind)) == 0) halt(hazard);
  }

  const Options options;
  Scheduler scheduler;
  Adversity adversity;
  Random garbage;
  Counters counters;

 private:
  [[gnu::cold]] Hazard record(HazardKind kind, const Culprit& culprit, fmt::string_view format,
                              fmt::format_args args);
  [[noreturn]] static void halt(const Hazard& hazard);

  std::vector<Hazard> hazards_;
};

}  // namespace fttt::fake
