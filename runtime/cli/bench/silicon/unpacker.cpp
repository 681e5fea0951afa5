// Probes of the two unpackers.
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/setups.hpp"

namespace fttt::bench::in_core {
namespace {

constexpr uint32_t to_src_a = isa::unpacr::encode(0), to_src_b = isa::unpacr::encode(1);
constexpr uint32_t fill_src_a = to_src_a | isa::unpacr::hand_over.mask();
constexpr uint32_t one_row = isa::row_datums, one_face = isa::face_rows * one_row, one_tile = 4 * one_face;

// No bank is handed over, so nothing waits for the matrix unit.
Loop unpacking(isa::Format format, uint32_t datums, std::initializer_list<uint32_t> words = {to_src_a}) {
  return {.hart = hw::Hart::trisc0,
          .setup = set_up_unpackers(format, datums),
          .body = repeat(16, tensix(words)),
          .operations = 16};
}

Loop unpacking_beside(std::vector<Guest> streams) {
  Loop timed = unpacking(isa::Format::bf16, one_tile);
  timed.helpers = std::move(streams);
  return timed;
}

// These two time the second turn of a loop, whose code is then cached.
Result<double> unpack_latency() {
  const Code once = set(a, hw::tile::tensix_push) + set(b, fill_src_a) + read_clock() + sw(b, a) + drain() +
                    lw(c, clock) + fence();
  return time_guests(
      {{hw::Hart::trisc0, set_up_unpackers(isa::Format::bf16, one_tile) + drain() +
                              loop(turns_left, 2, once) + save_start() + addi(stamp, c, 0) + save_stop()}});
}

Result<double> unpack_after_release() {
  const Code unpacks = set_up_unpackers(isa::Format::bf16, one_tile) + tensix({fill_src_a, fill_src_a}) +
                       loop(turns_left, 2, tensix({fill_src_a}) + drain() + read_clock()) + save_stop();
  const Code pause = loop(c, 500, {});
  const Code releases =
      loop(turns_left, 2, pause + read_clock() + tensix({isa::setrwc::release_bank(0)})) + save_start();
  return time_guests({{hw::Hart::trisc0, unpacks}, {hw::Hart::trisc1, releases}});
}

}  // namespace

std::vector<Probe> unpacker_probes() {
  using enum Use;
  using enum isa::Format;
  ProbeList list{"unpacker", "sims/probes/UNPACK.md"};
  list.add(check, "a row of bf16", 2, unpacking(bf16, one_row));
  list.add(check, "a face of bf16", 4, unpacking(bf16, one_face));
  list.add(check, "a tile of bf16", 16, unpacking(bf16, one_tile));
  // Both are published as 2.2 to 2.3.
  list.add(fitted, "a face of Bfp8_b", 2.25, unpacking(bfp8, one_face));
  list.add(set_aside, "a face of Bfp4_b", 2.25, unpacking(bfp4, one_face));
  list.add(set_aside, "both at once, a face of bf16 each", 4,
           unpacking(bf16, one_face, {to_src_a, to_src_b}));
  list.add(fitted, "both at once, a tile of bf16 each", 16, unpacking(bf16, one_tile, {to_src_a, to_src_b}));
  list.add(check, "a tile while the core writes 512 B to itself", 18.8,
           unpacking_beside({writes_to_itself(512)}));
  list.add(set_aside, "a tile while the core writes 2 KiB to itself", 27.6,
           unpacking_beside({writes_to_itself(2048)}));
  list.add(fitted, "a tile while the core writes 8 KiB to itself", 29.8,
           unpacking_beside({writes_to_itself(8192)}));
  list.add(fitted, "a tile while it does so on both NoCs", 28.2,
           unpacking_beside({writes_to_itself(8192, 0), writes_to_itself(8192, 1)}));
  list.add(fitted, "a tile while a neighbour writes this L1", 30.5,
           unpacking_beside({neighbour_writes(8192)}));
  list.add(set_aside, "a tile while a neighbour reads this L1", 29.2,
           unpacking_beside({neighbour_reads(8192)}));
  list.add(fitted, "from a bank's release to the end of a tile", 31, unpack_after_release);

  list.cite("sims/results/2026-11-18-fw3-unpack-card1.jsonl");
  list.add(fitted, "from the push to the end of a tile", 42, unpack_latency);
  return list.take();
}

}  // namespace fttt::bench::in_core
