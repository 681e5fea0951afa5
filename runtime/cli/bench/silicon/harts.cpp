// Probes of the RISC-V harts. A published figure includes its share of the loop's two instructions, unless
// the probe leaves those uncounted.
#include "runtime/cli/bench/silicon/core_probes.hpp"
#include "runtime/cli/bench/silicon/stopwatch.hpp"

namespace fttt::bench::in_core {
namespace {

constexpr uint32_t l1_line_bytes = 16, loop_cycles = 2;

// `a` starts as an address in L1, and `b` as 3, unless `setup` changes them.
Loop copies_of(uint32_t count, const Code& code, const Code& setup = {}) {
  return {
      .setup = set(a, free_l1) + set(b, 3) + setup, .body = repeat(count, code), .operations = 1.0 * count};
}

Loop without_loop(Loop timed) {
  timed.uncounted_cycles = loop_cycles;
  return timed;
}

// Each line points to the next, and the last to the first.
Code ring_of_lines(uint32_t lines) {
  return each(lines, [&](uint32_t line) {
    return store_at(free_l1 + line * l1_line_bytes, free_l1 + (line + 1) % lines * l1_line_bytes);
  });
}

Code stores_apart(uint32_t count, uint32_t bytes) {
  return each(count, [&](uint32_t index) { return sw(b, a, index * bytes); });
}

Loop independent_loads() {
  const auto load = [](uint32_t line) {
    return lw(Register{first_spare + line % 8}, a, line * l1_line_bytes);
  };
  return {.setup = set(a, free_l1), .body = each(16, load), .operations = 16};
}

// Sixteen calls, of `functions` functions that add and return. The jump over the functions is not counted.
Loop calls_of(uint32_t functions) {
  constexpr uint32_t calls = 16;
  const Code function = addi(b, b, 1) + ret();
  const Code bodies = repeat(functions, function);
  const auto call = [&](uint32_t index) {
    return jal(link, calls - index + 1 + index % functions * function.length());
  };
  return {.body = each(calls, call) + jal(zero, 1 + bodies.length()) + bodies,
          .operations = calls,
          .uncounted_cycles = loop_cycles + 1};
}

// What is left when each instruction is allowed one cycle.
Loop inner_loop_penalty() {
  constexpr uint32_t turns = 4;
  return {.body = loop(c, turns, addi(b, b, 1)),
          .uncounted_cycles = loop_cycles + 1 + turns * (1 + loop_cycles)};
}

// Each of two harts raises its count once it has seen the other's. Their polls count down a limit.
Loop handshake() {
  const Code raise = sw(c, a) + fence();
  const Code await = set(d, 1 << 22) + lw(scratch, b) + beq(scratch, c, 4) + fence() + addi(d, d, -1) +
                     bne(d, zero, -4) + fence();
  const auto setup = [](uint32_t own, uint32_t other) {
    return set(a, own) + set(b, other) + set(c, 0) + sw(c, a) + sw(c, b);
  };
  constexpr uint32_t question = free_l1, answer = free_l1 + 4 * l1_line_bytes;
  return {.setup = setup(question, answer),
          .body = addi(c, c, 1) + raise + await,
          .operations = 2,
          .helpers = {{hw::Hart::brisc, setup(answer, question) + for_ever(addi(c, c, 1) + await + raise)}}};
}

Result<double> time_passes(uint32_t additions, uint32_t passes) {
  return time_guests({{hw::Hart::trisc1, read_clock() + save_start() +
                                             loop(turns_left, passes, repeat(additions, addi(b, b, 1))) +
                                             fence() + read_clock() + save_stop()}});
}

// Four passes, less three at the steady rate. It includes reading the clock.
std::function<Result<double>()> first_pass_of(uint32_t additions) {
  return [additions]() -> Result<double> {
    const double four = FT_TRY(time_passes(additions, 4)), eight = FT_TRY(time_passes(additions, 8));
    return four - 3 * (eight - four) / 4;
  };
}

}  // namespace

std::vector<Probe> hart_probes() {
  using enum Use;
  ProbeList list{"hart", "sims/probes/RISCV.md"};
  list.add(check, "a chain of additions", 1.125, copies_of(16, addi(b, b, 1)));
  list.add(check, "a chain of multiplications", 2.0625, copies_of(16, mul(b, b, a)));
  list.add(fitted, "dividing 12 bits", 14, without_loop(copies_of(16, divu(c, a, b), set(a, 0xFFF))));
  list.add(check, "dividing 32 bits", 33.125, copies_of(16, divu(c, a, b), set(a, ~0U)));
  list.add(check, "reading a CSR", 4, without_loop(copies_of(16, read_csr(c))));
  list.add(check, "a chain of cached loads", 2.13, copies_of(16, lw(a, a), ring_of_lines(1)));
  list.add(check, "a chain of loads from L1", 8, copies_of(16, lw(a, a), ring_of_lines(8)));
  list.add(fitted, "independent loads from L1", 1.76, independent_loads());
  list.add(set_aside, "stores to separate lines of L1", 5,
           {.setup = set(a, free_l1), .body = stores_apart(16, l1_line_bytes), .operations = 16});
  list.add(fitted, "a store to L1, loaded back", 15, copies_of(16, sw(a, a) + lw(a, a)));
  list.add(fitted, "a fence", 4.125, copies_of(16, fence()));
  list.add(set_aside, "a load from L1 and a fence", 12.25, copies_of(8, lw(c, a) + fence()));
  list.add(fitted, "a store to local RAM and a fence", 9.25,
           copies_of(8, sw(b, a) + fence(), set(a, hw::tile::local_ram)));
  list.add(fitted, "a store to L1 and a fence", 10.25, copies_of(8, sw(b, a) + fence()));
  list.add(fitted, "four stores to one line and a fence", 13.5, copies_of(4, stores_apart(4, 4) + fence()));
  list.add(fitted, "stores to four lines and a fence", 20.1,
           copies_of(4, stores_apart(4, l1_line_bytes) + fence()));
  list.add(fitted, "mispredictions of an inner loop", 8, inner_loop_penalty());
  list.add(fitted, "calling a function with one caller", 3, calls_of(16));
  list.add(fitted, "calling a function with 16 callers", 10.75, calls_of(1));

  list.cite("sims/probes/RISCSYNC.md");
  list.add(set_aside, "a flag in L1 reaches another hart", 29.4, handshake());
  list.add(fitted, "an instruction of a 4 KiB loop", 1.007,
           {.body = repeat(1024, addi(b, b, 1)), .operations = 1026, .turns = 8});

  list.cite("sims/results/2026-11-18-fw3-icache-card1.jsonl");
  list.add(fitted, "the first pass through 32 instructions", 58, first_pass_of(32));
  list.add(set_aside, "the first pass through 96 instructions", 127, first_pass_of(96));
  list.add(fitted, "the first pass through 512 instructions", 592, first_pass_of(512));
  return list.take();
}

}  // namespace fttt::bench::in_core
