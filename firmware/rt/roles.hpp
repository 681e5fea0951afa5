// What each of a worker's five harts holds during one launch, and the kernels that it calls for its steps.
// run() walks the launch. False from it, or from a kernel, means that the core is stopping.
#pragma once

#include "firmware/rt/chain.hpp"
#include "firmware/rt/channels.hpp"
#include "firmware/rt/dst.hpp"
#include "firmware/rt/inbox.hpp"
#include "firmware/rt/tensix/tensix.hpp"
#include "firmware/rt/walker.hpp"

namespace fttt::rt {

// BRISC moves everything but weights, on NoC 1. It may leave writes in flight after a step.
struct MoverRole {
  MoverRole(Hart& hart, Noc& noc, Noc& guest, Inbox& inbox, Channels& channels)
      : hart{hart}, noc{noc}, guest{guest}, inbox{inbox}, channels{channels}, walker{hart} {}
  bool run();

  Noc& reader_for(const abi::Step& step) { return step.reads_on_noc0 != 0 ? guest : noc; }

  Hart& hart;
  Noc &noc, &guest;
  Inbox& inbox;
  Channels& channels;
  Chain chain{abi::x_flow};
  uint32_t sweeps = 0;
  Walker walker;
};

// NCRISC streams weights and old pages of caches from DRAM on NoC 0, as far ahead of the multiply as its
// buffers allow. It keeps several loads in flight, so its bank never waits for a round trip. Replies overtake
// each other, and so each load has a transaction id of its own.
class StreamRole {
 public:
  StreamRole(Hart& hart, Noc& noc, bool opened) : hart{hart}, noc{noc}, walker{hart}, opened_{opened} {}
  bool run();

  // Waits for room. The reads that follow belong to the step's load, which is committed when they land.
  bool begin_load(const abi::Step& step, uint32_t bytes);
  // For a load of anything but a weight, which an earlier launch may still be writing.
  bool await_release();
  // Whether the first extent of this load was asked for before the launch had arrived.
  bool is_opened() const { return opened_ && issued_ == 1; }
  void land_all() {
    while (issued_ != landed_) land();
  }
  // Hands over the oldest load if it has landed, without waiting.
  void land_if_come() {
    if (issued_ != landed_ && noc.have_landed(landed_ % abi::max_loads_in_flight)) land();
  }
  // For reads that do not go through begin_load(): when they start, and when they have all landed.
  void mark_time() { marks_.add_time(); }

  Hart& hart;
  Noc& noc;
  Chain chain{abi::weight_flow};
  uint32_t sweeps = 0;
  Walker walker;

 private:
  struct Load {
    uint32_t* filled;
    uint32_t value;
  };

  void land();

  bool opened_, released_ = false;
  uint32_t depth_ = member().loads_in_flight;
  uint32_t issued_ = 0, landed_ = 0;
  Marks marks_{abi::stream_marks, command().traced == abi::by_nodes};
  Load loads_[abi::max_loads_in_flight];
};

// TRISC0 feeds the matrix unit, and starts each sum.
struct UnpackRole {
  UnpackRole(Hart& hart, tensix::Unpacker& unpacker)
      : hart{hart}, unpacker{unpacker}, dst{hart}, walker{hart} {}
  bool run();

  Hart& hart;
  tensix::Unpacker& unpacker;
  DstForUnpack dst;
  bool reading = false;  // A kernel sets this when it queues instructions that read L1.
  uint32_t sweeps = 0;
  Cursor panel, weights;
  Walker walker;
};

// TRISC1 does the arithmetic that the unpack hart has issued.
struct MathRole {
  MathRole(Hart& hart, tensix::Multiplier& multiplier)
      : hart{hart}, multiplier{multiplier}, dst{hart}, walker{hart} {}
  bool run();

  Hart& hart;
  tensix::Multiplier& multiplier;
  DstForMath dst;
  uint32_t x_pieces = 0, weight_pieces = 0;  // That it has finished with.
  Walker walker;
};

// TRISC2 writes finished sums to L1.
struct PackRole {
  PackRole(Hart& hart, tensix::Packer& packer) : hart{hart}, packer{packer}, dst{hart}, walker{hart} {}
  bool run();

  Hart& hart;
  tensix::Packer& packer;
  DstForPack dst;
  Walker walker;
};

}  // namespace fttt::rt

// Only those that the table's roles name are called, so a missing one is an error when the image is linked.
namespace fttt::kernel {
#define FT_ROW(name, ...)                                 \
  bool name(rt::MoverRole& role, const abi::Step& step);  \
  bool name(rt::StreamRole& role, const abi::Step& step); \
  bool name(rt::UnpackRole& role, const abi::Step& step); \
  bool name(rt::MathRole& role, const abi::Step& step);   \
  bool name(rt::PackRole& role, const abi::Step& step);
FT_STEP_OPERATIONS(FT_ROW)
#undef FT_ROW
}  // namespace fttt::kernel
