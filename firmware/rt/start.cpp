// One image serves all five harts of every core. The host releases BRISC, which releases the others.
#include "firmware/rt/gateway.hpp"
#include "firmware/rt/self_test.hpp"
#include "firmware/rt/worker.hpp"

static_assert(fttt::abi::entry_stride == 32 && fttt::hw::tile::csr_no_fusion == 1U << 18);
static_assert(fttt::abi::entry_of(fttt::hw::Hart::brisc) == 32);
// As in image.ld.
static_assert(fttt::abi::l1::control == 0x8000 && fttt::abi::l1::worker_code == 0x9000 &&
              fttt::abi::l1::launch == 0x1'5000);

// Every hart has at least 4 KiB of local RAM, which is its stack.
asm(R"(
    .section .entry, "ax"
    .option norelax
    .globl _start
_start:
    j 1f
    .fill 7, 4, 0
1:
    .irp hart, 0, 1, 2, 3, 4
    li sp, 0xFFB01000
    li t0, 1 << 18
    csrs 0x7C0, t0
    li a0, \hart
    j start_hart
    .balign 32
    .endr

    .section .worker_entry, "ax"
    tail start_worker
    .text
)");

namespace fttt::rt {
namespace {
void release_siblings() {
  namespace tile = hw::tile;
  reg(tile::dst_clock_gating) = 0;
  for (uint32_t trisc = 0; trisc < 3; trisc++) {
    reg(tile::trisc_reset_pc + 4 * trisc) = abi::entry_of(hw::Hart::trisc0) + trisc * abi::entry_stride;
  }
  reg(tile::trisc_reset_pc_enable) = 0b111;
  reg(tile::ncrisc_reset_pc) = abi::entry_of(hw::Hart::ncrisc);
  reg(tile::ncrisc_reset_pc_enable) = 1;
  reg(tile::soft_reset) = 0;
}
}  // namespace

extern "C" [[noreturn]] [[gnu::used]] void start_hart(hw::Hart id) {
  if (id == hw::Hart::brisc) release_siblings();
  if (control().role == abi::Role::gateway) {
    Hart hart{id};
    run_gateway(hart);
  }
  // By address, so that the linker can forbid every named reference from the first segment to the second.
  reinterpret_cast<void (*)(hw::Hart)>(abi::l1::worker_code)(id);
  __builtin_unreachable();
}

extern "C" [[noreturn]] [[gnu::used]] void start_worker(hw::Hart id) {
  pass_self_test(id);
  Hart hart{id};
  run_worker(hart);
}

}  // namespace fttt::rt

// The compiler calls these for initialisers and copies even in freestanding code.
extern "C" [[gnu::used]] void* memset(void* to, int value, size_t bytes) {
  for (auto* next = static_cast<volatile uint8_t*>(to); bytes != 0; bytes--) *next++ = value;
  return to;
}

extern "C" [[gnu::used]] void* memcpy(void* to, const void* from, size_t bytes) {
  const auto* source = static_cast<const uint8_t*>(from);
  for (auto* next = static_cast<volatile uint8_t*>(to); bytes != 0; bytes--) *next++ = *source++;
  return to;
}
