#include "runtime/fake/hazard.hpp"

#include <fmt/core.h>

#include <iterator>

namespace fttt::fake {

std::string_view name_of(HazardKind kind) {
  static constexpr std::string_view names[] = {"unmodelled",
                                               "illegal-instruction",
                                               "bad-address",
                                               "dead-tile",
                                               "wide-multicast",
                                               "failed-boot",
                                               "multicast-overlap",
                                               "dram-port-shared",
                                               "misaligned-transfer",
                                               "empty-transfer",
                                               "inline-write",
                                               "bad-request",
                                               "initiator-busy",
                                               "forbidden-reset",
                                               "stale-cache",
                                               "stale-code",
                                               "store-overtaken",
                                               "source-rewritten",
                                               "data-in-flight",
                                               "host-memory-dropped",
                                               "bad-window",
                                               "powered-down",
                                               "tensix",
                                               "deadlock"};
  static_assert(std::size(names) == hazard_kind_count);
  return names[static_cast<uint32_t>(kind)];
}

std::string_view name_of(hw::Hart hart) {
  static constexpr std::string_view names[hw::hart_count] = {"brisc", "trisc0", "trisc1", "trisc2", "ncrisc"};
  return names[static_cast<uint32_t>(hart)];
}

std::string to_string(const Culprit& culprit) {
  if (!culprit.hart) return "the host";
  return fmt::format("core ({}, {}) {} pc {:#x}", culprit.x, culprit.y, name_of(*culprit.hart), culprit.pc);
}

std::string to_string(const Hazard& hazard) {
  return fmt::format("{}: {}: {}", name_of(hazard.kind), to_string(hazard.culprit), hazard.detail);
}

}  // namespace fttt::fake
