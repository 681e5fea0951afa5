#include <array>
#include <functional>

#include "tests/host/fake/rig.hpp"

namespace fttt::test {
namespace {

int32_t signed_word(uint32_t value) { return static_cast<int32_t>(value); }

struct Operation {
  std::string code;  // From a0 and a1 to a2.
  std::function<uint32_t(uint32_t, uint32_t)> expected;
};

std::string branch_code(std::string_view name) {
  return fmt::format("li a2, 1; {} a0, a1, 1f; li a2, 0; 1:", name);
}

std::vector<Operation> all_operations() {
  using U = uint32_t;
  const auto overflows = [](U a, U b) { return a == 0x8000'0000 && b == ~0U; };
  const std::string stored = "li t0, LOCAL; sw a0, 0(t0); ";
  const std::string in_l1 = "li t0, FLAG; sw a0, 0(t0); ";
  return {
      {"add a2, a0, a1", [](U a, U b) { return a + b; }},
      {"sub a2, a0, a1", [](U a, U b) { return a - b; }},
      {"sll a2, a0, a1", [](U a, U b) { return a << (b & 31); }},
      {"srl a2, a0, a1", [](U a, U b) { return a >> (b & 31); }},
      {"sra a2, a0, a1", [](U a, U b) { return signed_word(a) >> (b & 31); }},
      {"slt a2, a0, a1", [](U a, U b) { return signed_word(a) < signed_word(b); }},
      {"sltu a2, a0, a1", [](U a, U b) { return a < b; }},
      {"xor a2, a0, a1", [](U a, U b) { return a ^ b; }},
      {"or a2, a0, a1", [](U a, U b) { return a | b; }},
      {"and a2, a0, a1", [](U a, U b) { return a & b; }},
      {"addi a2, a0, -2048", [](U a, U) { return a - 2048; }},
      {"addi a2, a0, 1025", [](U a, U) { return a + 1025; }},
      {"slti a2, a0, -1", [](U a, U) { return signed_word(a) < -1; }},
      {"sltiu a2, a0, -2", [](U a, U) { return a < 0xFFFF'FFFE; }},
      {"xori a2, a0, -86", [](U a, U) { return a ^ 0xFFFF'FFAA; }},
      {"ori a2, a0, 0x555", [](U a, U) { return a | 0x555; }},
      {"andi a2, a0, -16", [](U a, U) { return a & ~15U; }},
      {"slli a2, a0, 31", [](U a, U) { return a << 31; }},
      {"srli a2, a0, 7", [](U a, U) { return a >> 7; }},
      {"srai a2, a0, 7", [](U a, U) { return signed_word(a) >> 7; }},
      {"lui a2, 0xFEDCB", [](U, U) { return 0xFEDC'B000; }},
      {"jal t0, 1f; 1: auipc a2, 3; sub a2, a2, t0", [](U, U) { return 0x3000; }},
      {"auipc t0, 0; jalr t0, 13(t0); li t0, 0; auipc a2, 0; sub a2, a2, t0", [](U, U) { return 4; }},
      {"add zero, a0, a1; mv a2, zero", [](U, U) { return 0; }},
      {"mul a2, a0, a1", [](U a, U b) { return a * b; }},
      {"mulhu a2, a0, a1", [](U a, U b) { return uint64_t{a} * b >> 32; }},
      {"mulh a2, a0, a1", [](U a, U b) { return (uint64_t{a} * b >> 32) - (a >> 31) * b - (b >> 31) * a; }},
      {"mulhsu a2, a0, a1", [](U a, U b) { return (uint64_t{a} * b >> 32) - (a >> 31) * b; }},
      {"divu a2, a0, a1", [](U a, U b) { return b == 0 ? ~0U : a / b; }},
      {"remu a2, a0, a1", [](U a, U b) { return b == 0 ? a : a % b; }},
      {"div a2, a0, a1",
       [=](U a, U b) -> U { return b == 0 ? ~0U : (overflows(a, b) ? a : signed_word(a) / signed_word(b)); }},
      {"rem a2, a0, a1",
       [=](U a, U b) -> U { return b == 0 ? a : (overflows(a, b) ? 0 : signed_word(a) % signed_word(b)); }},
      {branch_code("beq"), [](U a, U b) { return a == b; }},
      {branch_code("bne"), [](U a, U b) { return a != b; }},
      {branch_code("blt"), [](U a, U b) { return signed_word(a) < signed_word(b); }},
      {branch_code("bge"), [](U a, U b) { return signed_word(a) >= signed_word(b); }},
      {branch_code("bltu"), [](U a, U b) { return a < b; }},
      {branch_code("bgeu"), [](U a, U b) { return a >= b; }},
      {stored + "lb a2, 3(t0)", [](U a, U) { return signed_word(a) >> 24; }},
      {stored + "lhu a2, 2(t0)", [](U a, U) { return a >> 16; }},
      {stored + "sb a1, 1(t0); lw a2, 0(t0)", [](U a, U b) { return (a & ~0xFF00U) | (b & 0xFF) << 8; }},
      {in_l1 + "lbu a2, 1(t0)", [](U a, U) { return a >> 8 & 0xFF; }},
      {in_l1 + "lh a2, 2(t0)", [](U a, U) { return signed_word(a) >> 16; }},
      {in_l1 + "lw a2, 0(t0); addi t0, t0, 4; sh a1, -2(t0); lw a2, -4(t0)",
       [](U a, U b) { return (a & 0xFFFF) | b << 16; }},
      {"li t0, 1 << 18; csrs 0x7C0, t0; csrrc a2, 0x7C0, t0; csrr t0, 0x7C0; add a2, a2, t0",
       [](U, U) { return 1 << 18; }},
  };
}

// The cycles that `code` takes, when it has run before.
uint32_t cycles_of(std::string_view code) {
  constexpr std::string_view frame = R"(
      li s0, CLOCK; li s1, LOCAL; li s2, FLAG; li s3, NOC0; li a0, 1 << 20; li a1, 3
      li s6, 2
      again: fence; lw s4, 0(s0); mv s4, s4
      {}
      lw s5, 0(s0); sub s5, s5, s4; addi s6, s6, -1; bnez s6, again
      addi s5, s5, -8; result s5)";
  return ChipRig{}.result_of(assemble(fmt::format(frame, code)));
}

}  // namespace

TEST_CASE("every RV32IM instruction computes what the host does") {
  constexpr uint32_t outputs = 0x2'0000;
  std::vector<uint32_t> values = {0, 1, 2, 31, 32, 0x7FFF'FFFF, 0x8000'0000, 0xFFFF'FFFE, 0xFFFF'FFFF};
  std::mt19937 random{1};
  while (values.size() < 16) values.push_back(random() >> values.size() % 3 * 11);
  std::vector<uint32_t> operands;
  for (const uint32_t a : values) {
    for (const uint32_t b : values) operands.insert(operands.end(), {a, b});
  }

  const std::vector<Operation> operations = all_operations();
  std::string source = fmt::format("li s0, BUFFER; li s1, {}; li s2, {}\nnext: lw a0, 0(s0); lw a1, 4(s0)\n",
                                   outputs, operands.size() / 2);
  for (const Operation& operation : operations) source += operation.code + "\nsw a2, 0(s1); addi s1, s1, 4\n";
  source += "addi s0, s0, 8; addi s2, s2, -1; bnez s2, next";
  ChipRig rig;
  must(rig.card().write(first_core, buffer_address, std::as_bytes(std::span{operands})));
  rig.result_of(assemble(source));

  std::vector<uint32_t> results(operands.size() / 2 * operations.size());
  must(rig.card().read(first_core, outputs, std::as_writable_bytes(std::span{results})));
  for (size_t index = 0; index < results.size(); ++index) {
    const Operation& operation = operations[index % operations.size()];
    const uint32_t a = operands[index / operations.size() * 2],
                   b = operands[index / operations.size() * 2 + 1];
    if (results[index] == operation.expected(a, b)) continue;
    FAIL(fmt::format("{} of {:#x} and {:#x} gave {:#x}", operation.code, a, b, results[index]));
  }
}

TEST_CASE("instructions take the cycles that the manual gives") {
  CHECK(cycles_of("nop; nop; nop") == 3);
  CHECK(cycles_of("mul t0, a0, a1; mv t0, t0") == 2 + 1);
  CHECK(cycles_of("lw t0, 0(s1); mv t0, t0") == 2 + 1);
  CHECK(cycles_of("lw t0, 0(s2); mv t0, t0") == 8 + 1);
  CHECK(cycles_of("lw t0, 0(s2); nop; nop; nop; mv t0, t0; lw t0, 4(s2); mv t0, t0") == 8 + 1 + 2 + 1);
  CHECK(cycles_of("lw t0, ACKS(s3); mv t0, t0") == 7 + 1);
  CHECK(cycles_of("divu t0, a0, zero; divu t0, a1, a1") == 2 + 6);
  CHECK(cycles_of("bnez a0, 1f; nop; 1:") == 1);
  CHECK(cycles_of("xor a0, a0, a1; andi t0, a0, 1; beqz t0, 1f; nop; 1:") == 3 + 4);
}

TEST_CASE("a polling hart sleeps, whatever the shape of its loop, and wakes for each word that it reads") {
  const Guest guest = assemble(R"(
        li sp, LOCAL + 256; li s0, FLAG; li s1, BUFFER
loop:   fence
        mv a0, s0; jal look; bnez a0, out
        sw zero, 64(s0)
        get t0, NOC1 + ACKS
        mv a0, s1; jal look; beqz a0, loop
out:    result a0
        j end
look:   addi sp, sp, -16; sw ra, 0(sp); sw a0, 4(sp); lw a0, 0(a0); lw ra, 0(sp); addi sp, sp, 16; ret
end:    )");
  for (const uint32_t address : {flag_word, buffer_address}) {
    ChipRig rig;
    rig.set(buffer_address, 0);
    CHECK(rig.result_of(guest) == 0);
    must(rig.chip().pass_time(1'000'000'000));
    CHECK(rig.chip().counters().instructions < 500);
    CHECK(contains(rig.chip().describe_core(1, 2), "NoC 1 write acknowledgements"));
    rig.set(address, 77);
    must(rig.settle());
    CHECK(rig.word(result_word) == 77);
  }
}

TEST_CASE("a loop that counts its turns does not sleep") {
  ChipRig rig;
  const std::string counter =
      "li s0, LOCAL; li s1, 3000; 1: fence; get t0, FLAG; lw t0, 0(s0); addi t0, t0, 1\n"
      "sw t0, 0(s0); sltu t0, t0, s1; bnez t0, 1b; lw t0, 0(s0); result t0";
  CHECK(rig.result_of(assemble(counter)) == 3000);
}

TEST_CASE("a hart that slept sees a change on the same cycle as one that did not") {
  // Counting in s2 keeps the first awake. The second counts into x0.
  constexpr std::string_view poller = R"(
      li s0, FLAG; li s1, CLOCK
      1: fence; lw t1, 32(s0); lw t0, 0(s0); addi {}, s2, 1; beqz t0, 1b
      lw t0, 0(s1); result t0)";
  const std::array guests = {assemble(fmt::format(poller, "s2")), assemble(fmt::format(poller, "zero"))};
  for (uint64_t pause = 5000; pause < 5020; ++pause) {
    std::array<uint32_t, 2> seen{};
    for (size_t index = 0; index < guests.size(); ++index) {
      ChipRig rig;
      rig.start(guests[index]);
      must(rig.chip().pass_time(pause));
      rig.set(flag_word, 1);
      must(rig.settle());
      seen[index] = rig.word(result_word);
    }
    CHECK(seen[0] == seen[1]);
  }
}

TEST_CASE("a cached word is stale until a fence") {
  constexpr std::string_view source = R"(
      get a0, BUFFER; li s0, CLOCK; lw s1, 0(s0); li s2, 50000
      1: lw t0, 0(s0); sub t0, t0, s1; bltu t0, s2, 1b
      {}; get a0, BUFFER; result a0)";
  for (const bool fenced : {false, true}) {
    ChipRig rig;
    rig.set(buffer_address, 1);
    rig.start(assemble(fmt::format(source, fenced ? "fence" : "nop")));
    rig.set(buffer_address, 2);
    must(rig.settle());
    CHECK(rig.word(result_word) == (fenced ? 2 : 1));
  }
}

TEST_CASE("leaving reset clears local RAM and the instruction cache, and a stalled core does nothing") {
  ChipRig rig;
  CHECK(rig.result_of(assemble("put LOCAL, 5; get a0, LOCAL; result a0")) == 5);
  must(rig.chip().stall_core(1, 2, true));
  CHECK(rig.result_of(assemble("get a0, LOCAL; addi a0, a0, 9; result a0")) == 0);
  CHECK(contains(rig.chip().describe_core(1, 2), "brisc at pc 0x0 is stalled"));
  must(rig.chip().stall_core(1, 2, false));
  must(rig.settle());
  CHECK(rig.word(result_word) == 9);
  CHECK(rig.chip().counters().core_boots == 2);
}

TEST_CASE("a hart's reset leaves the coprocessor as it was") {
  // MVMUL waits for operands that never come.
  ChipRig rig;
  rig.start(assemble("put PUSH, 0x26000000"), first_core, hw::Hart::trisc1);
  must(rig.settle());
  rig.start(assemble("put DRAIN, 0; get a0, DRAIN; li a0, 1; or a0, a0, a0; result a0"), first_core,
            hw::Hart::trisc1);
  must(rig.settle());
  CHECK(rig.word(result_word) == 0);
  CHECK(contains(rig.chip().describe_core(1, 2), "waits for its Tensix thread"));
  CHECK(contains(rig.chip().describe_core(1, 2), "MVMUL"));
}

}  // namespace fttt::test
