// The L1 map of a resident core, and the words through which harts, cores and the host signal each other.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "firmware/abi/exchange.hpp"
#include "firmware/hw/grid.hpp"
#include "firmware/hw/tile.hpp"

namespace fttt::abi {

inline constexpr uint32_t queue_depth = 8;  // Commands in flight. It divides 2^32, so counters may wrap.
inline constexpr uint32_t command_bytes = 64 * 1024;
inline constexpr uint32_t max_buffers = 32;
inline constexpr uint32_t max_notices = 1024;     // For each command.
inline constexpr uint32_t trace_capacity = 1023;  // Events for each hart.
inline constexpr uint32_t trace_row_bytes = 16 * (trace_capacity + 1);

// Where a hart enters the image. BRISC starts at address 0, and jumps there over hw::tile::throttle_word.
inline constexpr uint32_t entry_stride = 32;
constexpr uint32_t entry_of(hw::Hart hart) {
  return hw::tile::throttle_area_end + static_cast<uint32_t>(hart) * entry_stride;
}

namespace l1 {
inline constexpr uint32_t image_bytes = 0x8000;  // The first segment of code; see firmware/rt/image.ld.
inline constexpr uint32_t control = image_bytes;
inline constexpr uint32_t self_test = control + 0x60;
inline constexpr uint32_t mailbox = control + 0x100;
inline constexpr uint32_t mailbox_bytes = 0xF00;

// A worker.
// Whatever more these two are given is taken from the buffers, which users' programs may need in full.
inline constexpr uint32_t worker_code = mailbox + mailbox_bytes;  // The second segment, from its entry on.
inline constexpr uint32_t worker_code_bytes = 48 * 1024;
inline constexpr uint32_t launch = worker_code + worker_code_bytes;  // Its copy of the launch and executable.
inline constexpr uint32_t buffers = launch + 16 * 1024;              // Or later, after a larger executable.
inline constexpr uint32_t trace = hw::tile::l1_bytes - hw::hart_count * trace_row_bytes;

// The gateway. Host memory, where there is some, mirrors its L1 at the same offsets.
inline constexpr uint32_t notices = mailbox + mailbox_bytes;
inline constexpr uint32_t notices_bytes = queue_depth * max_notices * 4;
inline constexpr uint32_t commands = notices + notices_bytes;
inline constexpr uint32_t ring = commands + queue_depth * command_bytes;
inline constexpr uint32_t ring_bytes = hw::tile::l1_bytes - ring;
// On a card of a list, the ring ends here.
inline constexpr uint32_t exchanges = hw::tile::l1_bytes - exchange::gateway_bytes;

constexpr uint32_t command(uint32_t slot) { return commands + slot * command_bytes; }
constexpr uint32_t notice(uint32_t slot, uint32_t index) {
  return notices + 4 * (slot * max_notices + index);
}
}  // namespace l1

// Whether a counter that may have wrapped has got to `wanted`.
constexpr bool reached(uint32_t now, uint32_t wanted) { return static_cast<int32_t>(now - wanted) >= 0; }

// A small number for each Tensix core, from its packed coordinates.
inline constexpr uint32_t core_numbers = hw::grid::tensix_columns * hw::grid::tensix_rows;
constexpr uint32_t core_number(uint32_t xy) {
  const uint32_t x = xy & 63;
  return x - 1 - 2 * static_cast<uint32_t>(x > hw::grid::bank_mesh_x[1]) +
         hw::grid::tensix_columns * ((xy >> 6) - hw::grid::tensix_first_y);
}

// A word on a 16-byte line of its own, as atomics need, and so that it can be copied to any other Line.
struct alignas(16) Line {
  uint32_t value;
};

enum class Role : uint32_t { worker = 1, gateway = 2 };

enum class Wait : uint32_t {
  nothing,
  launch,
  release,
  noc,
  free_buffer,
  full_buffer,
  followers,
  leader,
  free_dst,
  unpacker,
  sums,
  coprocessor,
  siblings,
  earlier_commands,
  members,
  host,
  cards,
};

// Every release keeps Control's place and layout, so that any of them can stop any other's firmware.
//
// To stop a core, the host writes a new non-zero request. Each hart drains and then copies `stop` to its
// word of `stopped`, for as long as that is non-zero. Zero starts the core afresh from its mailbox.
struct Control {
  static constexpr uint64_t resident_magic = 0x5453'4F48'5454'5446;

  uint64_t magic;
  uint64_t image_hash;
  Role role;
  uint32_t gateway_xy;
  Line stop;
  uint32_t stopped[hw::hart_count];
  Wait waiting[hw::hart_count];  // Only for the host's messages.
};

// How a worker's test of its own coprocessor ended. Its harts answer a stop request only once it has passed.
enum class Verdict : uint32_t {
  pending,
  passed,
  cleaned,    // Work was left in the coprocessor, and has been ended. It may have written anywhere in L1.
  stuck,      // A Tensix thread waits for something that cleaning does not provide.
  no_result,  // The known product did not finish.
  wrong_result,
};

// The host writes it before each boot, with all but `attempt` zero.
struct SelfTest {
  Verdict verdict;
  uint32_t attempt;       // Counts from 1.
  uint32_t stuck_thread;  // With Verdict::stuck.
  uint32_t orders[3];     // From BRISC to each TRISC, which clears its word when it has obeyed.
};

// An entry of a worker's queue. The bytes of a packet land in no fixed order, so it has come only when
// no word is zero.
struct alignas(16) Posting {
  static constexpr uint32_t size_unit = 64;

  struct Launch {
    uint32_t slot : 3;
    uint32_t released : 1;  // No release will follow.
    uint32_t member : 8;    // Its place in the executable's list.
    uint32_t size : 20;     // Of the command as far as members need it, in size_units.
  } launch;
  uint32_t member_xy;

  // Where the executable lies in DRAM. A member that ran the same one last does not fetch it again.
  struct Executable {
    struct Source {
      uint32_t xy : 12;
      uint32_t size : 20;  // In size_units.
    } source;
    uint32_t address, id;
  } executable;
  // For one that comes as part of the command instead.
  static constexpr Executable in_command(uint32_t id) { return {{1, 0}, 1, id}; }

  // The first extent of the member's first weight load. Reading it starts DRAM off while the member fetches
  // the command and finds its place in it.
  struct Opening {
    struct Source {
      uint32_t xy : 12;
      uint32_t bytes : 20;
    } source;
    uint32_t from, to;  // Neither DRAM nor L1 has a tile at address 0.
  } opening;
  static constexpr Opening no_opening{{1, 0}, 1, 1};
};

// The hart that reads a buffer; each counts how far it has got.
enum Reader : uint32_t { unpack_reader, mover_reader, reader_count };

// What passes along the chains of a grid; see firmware/rt/chain.hpp.
enum Flow : uint32_t { x_flow, weight_flow, flow_count };

// How far each hart has got in one launch. Every word has one writer.
struct Progress {
  uint32_t issued;                  // Steps for the math hart that the unpacker has committed to.
  uint32_t summed;                  // Halves of Dst that are ready to pack.
  uint32_t packed;                  // Halves of Dst that are free again.
  uint32_t paused;                  // Times that the math hart has let the unpacker into a half that is open.
  uint32_t released;                // Non-zero once earlier launches no longer write what this one reads.
  struct {                          // Positions count bytes, over all the turns of a ring.
    uint32_t filled;                // One more than the position of the last value written.
    uint32_t passed[reader_count];  // The reader has finished with everything before this position.
  } buffer[max_buffers];
  struct {
    uint32_t landed, freed;  // Pieces.
  } flow[flow_count];
  // Sweeps of a grid: for which the unpack hart has lent the workspace, and that the mover has begun and
  // ended.
  uint32_t lent, begun, ended;
  uint32_t cleared;  // The last sum that the math hart has announced as cleared; see firmware/rt/dst.hpp.
};

// The host zeroes it while the core is stopped. A flag is set from afar and cleared by the core itself. The
// words that count across launches are only compared for equality, so they may wrap.
struct WorkerMailbox {
  Posting queue[queue_depth];
  Line released[queue_depth];  // By command slot: its inputs are in place.
  Line notice;                 // All four words are the source of a notice.
  Line notice_index;           // Replies of atomics.
  Line discarded;
  Line signals[core_numbers];  // How many each other core has sent to this one.
  // By command slot, since a neighbour may be in another launch. That launch leaves them zero.
  struct Link {
    Line offered, copied;  // Pieces that have landed on the member before this one, and on the one after it.
  } links[queue_depth][flow_count];
  Line exchanged;                     // Set by the gateway when an exchange is complete.
  alignas(16) ExchangeStep exchange;  // The source of the first member's request for one.

  uint32_t member;  // Of the launch being run.
  uint32_t done;    // One more than the number of the last command finished.
  uint32_t opened;  // Launches whose opening has been handed to the weight hart.
  Posting::Opening opening;
  uint32_t started;
  uint32_t finished[hw::hart_count];
  Progress progress;
};

// The three counters count commands, and start wherever the host sets them.
struct GatewayMailbox {
  Line doorbell;  // Written by the host.
  Line started;   // Inputs are in place, and members released.
  Line retired;   // Results are where the host reads them.
  Line one;       // The source of releases.
  Line wake;      // Set by the host; see SharedPage::dozing.
  uint32_t has_host_memory;
  uint32_t host_xy;
  uint64_t host_address;
  struct {
    Line notices;  // Places claimed in the slot's list of notices.
    Line members;  // That have finished.
    Line retired;  // The source of the write that tells the host.
    // If it has any cards, the members have not finished, but wait for this. Its tensors are the launch's.
    alignas(16) ExchangeStep exchange;
  } slot[queue_depth];
};

// Tells the gateway that a range of its ring holds a result. Never zero.
struct Notice {
  static constexpr uint32_t unit = 64;
  uint16_t address, bytes;  // In units.
};

static_assert(sizeof(Control) == l1::self_test - l1::control &&
              sizeof(SelfTest) <= l1::mailbox - l1::self_test);
static_assert(offsetof(Control, stop) == 32 && offsetof(Control, stopped) == 48);
static_assert(sizeof(WorkerMailbox) <= l1::mailbox_bytes && sizeof(GatewayMailbox) <= l1::mailbox_bytes);
static_assert(sizeof(Posting) == 32 && sizeof(Notice) == 4);

}  // namespace fttt::abi
