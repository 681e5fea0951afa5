// Runs guest programs on one core of a new fake chip, and reads the times that they took by the core's clock.
#pragma once

#include <string>
#include <vector>

#include "firmware/hw/tile.hpp"
#include "runtime/cli/bench/silicon/code.hpp"
#include "runtime/cli/bench/silicon/probe.hpp"
#include "runtime/geometry/topology.hpp"

namespace fttt::bench::in_core {

inline constexpr NocCoord timed_core{1, 2}, neighbour{2, 2};
inline constexpr uint32_t free_l1 = 0x4'0000;  // From here on, L1 is the probe's.

struct Guest {
  hw::Hart hart;
  Code code;
  NocCoord core = timed_core;
};

// Loads the clock into `stamp`. A guest then stores that as the start or as the stop.
Code read_clock();
Code save_start();
Code save_stop();

// Starts the guests in this order, each well after the one before. Gives the cycles from the start to the
// stop.
Result<double> time_guests(const std::vector<Guest>& guests);

struct Loop {
  hw::Hart hart = hw::Hart::trisc1;  // A TRISC.
  Code setup{};
  Code body{};
  double operations = 1;        // In the body.
  double uncounted_cycles = 0;  // Of each turn, where the published figure leaves them out.
  uint32_t turns = 64;
  std::vector<Guest> helpers{};  // They start first.
};

// Runs the loop for its turns and for twice as many, so that the cost of starting and stopping drops out.
Result<double> cycles_per_operation(const Loop& timed);

enum class Use { check, fitted, set_aside };

// Gathers the probes of one part of a core. All figures are cycles.
class ProbeList {
 public:
  ProbeList(std::string part, std::string source) : part_{std::move(part)}, source_{std::move(source)} {}

  // For the probes that follow: a file of boopdotpng/blackhole-py.
  void cite(std::string source) { source_ = std::move(source); }
  void add(Use use, const std::string& name, double published, std::function<Result<double>()> model);
  void add(Use use, const std::string& name, double published, const Loop& timed);
  std::vector<Probe> take() { return std::move(probes_); }

 private:
  std::string part_, source_;
  std::vector<Probe> probes_;
};

}  // namespace fttt::bench::in_core
