// The Tensix coprocessor of one tile, as its harts and the event loop see it.
//
// It models the instructions that our firmware uses, with an fp32 Dst only. It lacks the mutexes and MOP. Its
// vector unit lacks SFPLOADMACRO, look-up tables, SFPSETMAN, SFPSTOCHRND, the stack of lane enables, indirect
// registers, and every variant that ttsim refuses.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <span>
#include <string>

namespace fttt::fake {
class L1Traffic;
}

namespace fttt::fake::tensix {

inline constexpr uint64_t never = std::numeric_limits<uint64_t>::max();

// Why the coprocessor stopped. Nothing runs afterwards. The name of a hazard is "tensix-" and one of these:
//
// clang-format off
//   uninitialised         A unit reads a configuration word that was never written, or the vector unit's
//                         lanes were not set up.
//   config-in-use         A word changes while its unit works.
//   config-too-soon       A word is used right after WRCFG or CFGSHIFTMASK.
//   stale-gpr             WRCFG follows SETDMAREG with no STALLWAIT.
//   dst-race              Two units use one block of Dst at once.
//   mvmul-during-load     MVMUL overlaps an unpack into Dst, in either half. The chip would mix the two
//                         writes.
//   zeroacc-during-load   ZEROACC overlaps an unpack into Dst, in either half. The chip would lose rows.
//   zeroacc-during-store  ZEROACC overlaps an SFPSTORE, in either half.
//   cleared-rows-race     Two units write, at once, rows that ZEROACC cleared.
//   cleared-row           SFPLOAD reads a cleared row; or SFPSTORE writes some columns of one, and a unit
//                         reads the others. ZEROACC only marks rows, and writes no zeros.
//   vector-after-matrix   SFPLOAD or SFPSTORE follows an MVMUL to its block with fewer than three cycles
//                         between. Use STALLWAIT.
//   matrix-after-store    MVMUL follows an SFPSTORE to its block with fewer than four cycles between. Use
//                         STALLWAIT.
//   load-after-store      SFPLOAD follows an SFPSTORE of the same datums with fewer than four cycles between.
//                         This is our precaution, not a documented rule.
//   result-too-soon       The instruction right after a vector multiply or floating-point add reads its
//                         result in a way that the chip fails to wait for: SFPSWAP when it sorts, SFPSHFT2,
//                         SFPCONFIG, the D of SFPIADD or SFPSHFT, or the B of SFPAND or SFPOR. Put an SFPNOP
//                         between.
//   macro-template        A vector instruction other than SFPCONFIG has a D of 12 or more. The chip would not
//                         run it.
//   fused-recording       In-stream words fuse while REPLAY records.
//   bad-address           An address is misaligned, or outside L1, Src or Dst.
//   undefined             Anything else that the ISA manual calls undefined.
// clang-format on
//
// Dst has two halves of 256 rows, and a block is eight rows. A vector instruction calls its target register D
// and its sources A, B and C. ttsim runs each instruction at once, so it notices none of these mistakes of
// timing. The fake judges the rules about Dst by its own cycles, so a hart that happens to be slow can hide a
// missing wait.
struct Fault {
  // A hazard is a mistake in the guest that silicon would punish; the other kind is a gap in the model.
  enum class Kind { hazard, not_modelled };

  Kind kind = Kind::hazard;
  std::string name;     // Stable, such as "tensix-config-in-use".
  std::string message;  // One line, with the instruction and the values.
  uint32_t thread = 0;  // Thread n belongs to TRISCn.
  uint32_t pc = 0;      // Of the RISC-V instruction that pushed the culprit.
};

// One instruction on its way from a hart.
struct Pushed {
  uint32_t word = 0;
  uint32_t pc = 0;
  uint64_t cycle = 0;  // May lie ahead of advance(), but never decreases within a thread.
  // An in-stream word that directly follows another while hw::tile::csr_no_fusion is clear.
  bool fused = false;
};

// Erratic timing holds up the threads, the unpackers and the packer at random, to expose a missing wait.
enum class Timing : uint8_t { calibrated, erratic };

// What other software can leave in a coprocessor, a bit for each. Only a reset of the chip ends the last two.
enum Dirt : uint32_t {
  src_a_handed_over = 1U << 0,
  src_b_handed_over = 1U << 1,
  unpacker_waiting = 1U << 2,  // For a bank of SrcA, with both full.
  banks_out_of_step = 1U << 3,
  semaphore_wait = 1U << 4,  // Latched in every thread.
  open_recording = 1U << 5,  // In every thread.
  open_pack = 1U << 6,
  endless_wait = 1U << 7,  // In thread 1.
  dead_column = 1U << 8,   // The matrix unit's sums do not reach one column of Dst.
};

// Who has the two banks of SrcA or SrcB.
struct SrcState {
  bool full[2];
  uint32_t matrix_bank, filling_bank;
};

struct Machine;

// Its registers, some 70 KiB, start as garbage drawn from `seed`.
class Coprocessor {
 public:
  // `l1` and any `traffic` must outlive it. Only advance() touches L1, and it does not tell the harts when it
  // writes packed tiles there.
  Coprocessor(std::span<uint8_t> l1, uint64_t seed, Timing timing = Timing::calibrated,
              const L1Traffic* traffic = nullptr);
  ~Coprocessor();
  Coprocessor(const Coprocessor&) = delete;
  Coprocessor& operator=(const Coprocessor&) = delete;

  // Puts the coprocessor in the states that `dirt`, a set of Dirt bits, names. Call it before the first
  // push().
  void soil(uint32_t dirt);

  // The thread's hart enters reset. With erratic timing that drops some of the newest queued instructions, as
  // silicon does and ttsim does not. All else stays as it is.
  void reset_hart(uint32_t thread);

  // As a hart sees them at `cycle`.
  SrcState src_state(uint32_t src, uint64_t cycle) const;
  uint32_t semaphore(uint32_t index) const;
  void move_semaphore(uint32_t index, bool up, uint64_t cycle);

  // Queues an instruction. False if the queue is full: the hart sleeps until has_room().
  [[nodiscard]] bool push(uint32_t thread, const Pushed& instruction);

  // The first cycle at which a push would succeed, so that a hart can skip ahead to it instead of sleeping.
  // It is `never` while that depends on what another thread has yet to be given.
  uint64_t room_cycle(uint32_t thread) const;
  bool has_room(uint32_t thread) const;

  // Does all that is due up to and including `cycle`. A cycle in the past is harmless.
  void advance(uint64_t cycle);

  // When a thread next finishes or has room after a refusal, or `never`; advance() must be called by then. It
  // changes with push() and advance(). L1 may thus be read and written later than on silicon, never earlier.
  uint64_t next_event() const;

  // Whether all that the thread was given had finished by the last advance(): hw::tile::tensix_done.
  bool finished(uint32_t thread) const;

  // Null while all is well. Look after each advance().
  const Fault* fault() const;

  // For a deadlock report, such as "MVMUL (pushed at 0x1a40) waits for a full SrcA bank". Empty if idle.
  std::string describe_wait(uint32_t thread) const;

 private:
  std::unique_ptr<Machine> machine_;
};

}  // namespace fttt::fake::tensix
