#include "tests/host/fake/rig.hpp"

#include <cstdlib>
#include <cstring>

#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

// The numbers come from the ISA manual, not from firmware/hw. Macros use t5, t6 and s11.
constexpr std::string_view prelude = R"(
        .option norelax
        .equ RESULT, 0x4000
        .equ FLAG, 0x4010
        .equ BUFFER, 0x10000
        .equ LOCAL, 0xFFB00000
        .equ RESET, 0xFFB121B0
        .equ CLOCK, 0xFFB121F0
        .equ PUSH, 0xFFE40000
        .equ DRAIN, 0xFFE80004
        .equ NOC0, 0xFFB20000
        .equ NOC1, 0xFFB30000
        .equ ATOMICS, 0x200
        .equ ACKS, 0x204
        .equ READS, 0x208
        .equ READ, 0x2090
        .equ WRITE, 0x2092
        .equ MULTICAST, 0x81B2
        .equ ATOMIC, 0x2091
        .equ FIRST, 1 + 2 * 64
        .equ SECOND, 2 + 2 * 64
        .equ BANK, 17 + 14 * 64
        .equ PCIE, 19 + 24 * 64

        .macro put address, value
        li t5, \address
        li t6, \value
        sw t6, 0(t5)
        .endm
        .macro get register, address
        li t5, \address
        lw \register, 0(t5)
        .endm
        .macro result register
        li t5, RESULT
        sw \register, 0(t5)
        .endm
        .macro await_flag
9:      fence
        get t6, FLAG
        beqz t6, 9b
        .endm

        # Fills in an initiator, and leaves t5 and t6 ready for `go`.
        .macro prepare control, from_xy, from, to_xy, to, bytes, niu=NOC0, to_high=0
        put \niu + 0x00, \from
        put \niu + 0x04, 0
        put \niu + 0x08, \from_xy
        put \niu + 0x0C, \to
        put \niu + 0x10, \to_high
        put \niu + 0x14, \to_xy
        put \niu + 0x18, 0
        put \niu + 0x1C, \control
        put \niu + 0x20, \bytes
        put \niu + 0x2C, 0
        li t5, \niu
        li t6, 1
        .endm
        .macro go
        sw t6, 0x40(t5)
        .endm
        .macro request arguments:vararg
        prepare \arguments
        go
9:      lw t6, 0x40(t5)
        bnez t6, 9b
        .endm

        .macro baseline counter, niu=NOC0
        get s11, \niu + \counter
        .endm
        .macro await counter, count=1, niu=NOC0
        addi s11, s11, \count
9:      get t6, \niu + \counter
        sub t6, t6, s11
        bltz t6, 9b
        fence
        .endm
start:
)";

constexpr std::string_view postlude = R"(
8:      j 8b
        .ifndef here
        .equ here, start
        .endif
        .word here - start
)";

uint32_t reset_bit_of(hw::Hart hart) { return hw::tile::reset_bit[static_cast<uint32_t>(hart)]; }

}  // namespace

Guest assemble(std::string_view source) {
  const char* given = std::getenv("FTTT_TEST_CROSS");
  const std::string cross = given != nullptr ? given : "riscv64-unknown-elf-";
  const Scratch scratch;
  write_text(scratch / "guest.s", fmt::format("{}{}{}", prelude, source, postlude));
  run_ok({cross + "as", "-march=rv32im_zicsr_zifencei", scratch / "guest.s", "-o", scratch / "guest.o"});
  run_ok({cross + "ld", "-melf32lriscv", "-Ttext=0", "-e0", scratch / "guest.o", "-o", scratch / "guest"});
  run_ok({cross + "objcopy", "-Obinary", scratch / "guest", scratch / "guest.bin"});
  Guest guest{read_file(scratch / "guest.bin")};
  std::memcpy(&guest.marked_pc, &guest.image[guest.image.size() - sizeof(uint32_t)], sizeof(uint32_t));
  return guest;
}

void ChipRig::load(const Guest& guest, NocCoord core, hw::Hart hart) {
  set(hw::tile::soft_reset, word(hw::tile::soft_reset, core) | reset_bit_of(hart), core);
  must(card_->write(core, hw::tile::default_reset_pc[static_cast<uint32_t>(hart)], guest.image));
  set(result_word, 0, core);
  set(flag_word, 0, core);
}

void ChipRig::release(NocCoord core, hw::Hart hart) {
  const Result<uint32_t> held = card_->read32(core, hw::tile::soft_reset);
  if (held) static_cast<void>(card_->write32(core, hw::tile::soft_reset, *held & ~reset_bit_of(hart)));
}

void ChipRig::start(const Guest& guest, NocCoord core, hw::Hart hart) {
  load(guest, core, hart);
  release(core, hart);
}

Result<void> ChipRig::settle() {
  constexpr uint64_t step_cycles = 10'000;
  for (int step = 0; step < 1000; ++step) {
    if (FT_TRY(chip().run(step_cycles)) == fake::RunEnd::quiet) return {};
  }
  return fail(Errc::timeout, "the chip never became quiet");
}

uint32_t ChipRig::result_of(const Guest& guest) {
  start(guest);
  must(settle());
  return word(result_word);
}

fake::Hazard ChipRig::only_hazard() {
  const std::vector<fake::Hazard> hazards = chip().hazards();
  REQUIRE(hazards.size() == 1);
  return hazards.front();
}

}  // namespace fttt::test
