// A published measurement of silicon, and our way of repeating it on the fake chip.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::bench {

struct Probe {
  std::string name;  // The part of the chip, a colon, and what is measured: "unpacker: a bf16 tile".
  std::string unit;  // Of both figures, such as "cycles" or "bytes/cycle".
  double published = 0;
  std::string source;
  bool set_aside = false;  // Chosen before it was first run. No constant or rule may ever be taken from it.
  bool fitted = false;     // A constant or a rule of the model was taken from this figure.
  std::function<Result<double>()> model;  // Runs guest programs on a fake chip of its own.
};

// The NoC and DRAM.
std::vector<Probe> fabric_probes();

}  // namespace fttt::bench
