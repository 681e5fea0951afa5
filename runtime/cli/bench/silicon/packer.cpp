// Probes of the packer.
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/setups.hpp"

namespace fttt::bench::in_core {
namespace {

// Two tiles of a 32-bit Dst in turn, four rows at a time. Each tile's last PACR says that it is the last.
Loop packing(isa::Format format, std::vector<Guest> streams = {}) {
  const Code most_of_face = repeat(3, tensix({isa::pacr::encode(next_rows)}));
  const auto tile = [&](uint32_t index) {
    return tensix({isa::adc::set(isa::adc::packer, isa::adc::input_w, index)}) +
           repeat(3, most_of_face + tensix({isa::pacr::encode(next_face)})) + most_of_face +
           tensix({isa::pacr::encode(first_face) | isa::pacr::last.mask()});
  };
  return {.hart = hw::Hart::trisc2,
          .setup = set_up_packer(format),
          .body = each(2, tile),
          .operations = 2,
          .turns = 256,
          .helpers = std::move(streams)};
}

}  // namespace

std::vector<Probe> packer_probes() {
  using enum Use;
  using enum isa::Format;
  constexpr uint32_t bytes = 4096;
  ProbeList list{"packer", "sims/probes/PACK.md"};
  list.add(fitted, "a tile of bf16", 34, packing(bf16));
  list.add(fitted, "a tile of fp32", 34, packing(fp32));

  // The cases whose traffic is "near" the packer's output.
  list.cite("sims/results/2026-11-18-fw3-pack-card1.jsonl");
  list.add(fitted, "bf16 while the core writes to itself", 35.71, packing(bf16, {writes_to_itself(bytes)}));
  list.add(set_aside, "bf16 while the core reads from itself", 34.57,
           packing(bf16, {reads_from_itself(bytes)}));
  list.add(set_aside, "bf16 while a neighbour writes this L1", 35.57,
           packing(bf16, {neighbour_writes(bytes)}));
  list.add(fitted, "fp32 while the core writes to itself", 41.29, packing(fp32, {writes_to_itself(bytes)}));
  list.add(fitted, "fp32 while a neighbour writes this L1", 34.29, packing(fp32, {neighbour_writes(bytes)}));
  return list.take();
}

}  // namespace fttt::bench::in_core
