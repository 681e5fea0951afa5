// Steps that fill a buffer from another buffer, on this member or on others.
#include "kernels/transfer/extents.hpp"

namespace fttt::kernel {
namespace {

void copy_locally(rt::MoverRole& role, const abi::CopyStep& copy, uint32_t from, uint32_t to) {
  const rt::Traced range{role.hart, abi::Event::move, copy.runs * copy.run_bytes};
  for (uint32_t run = 0; run < copy.runs; run++) {
    role.noc.read(role.noc.own_xy(), from + run * copy.source_run_stride_bytes, to + run * copy.run_bytes,
                  copy.run_bytes);
  }
  FT_GUARD(role.noc.await_reads());
}

uint32_t source_of(const rt::Walker& walker, const abi::Step& step) {
  return walker.rings().current(step.source) + walker.evaluate(step.copy.source_bytes);
}

uint32_t target_of(const rt::Walker& walker, const abi::Step& step) {
  return walker.rings().next(step.target) + walker.evaluate(step.copy.target_bytes);
}

}  // namespace

bool move(rt::MoverRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  if (!rings.await_room(step.target) || !rings.await_value(step.source)) return false;
  copy_locally(role, step.copy, source_of(role.walker, step), target_of(role.walker, step));
  rings.mark_filled(step.target);
  return true;
}

// A member with no source reads the tiles from the tensor, and any other receives them. Each passes them on
// to its destinations: a leader to its whole group, or a link of a chain to the next.
bool load_shared(rt::MoverRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  const rt::Channel channel{step};
  if (!rings.await_room(step.target)) return false;
  if (channel.sources().empty()) {
    read_tiles(role, step);
  } else {
    role.channels.signal(channel.sources());
    if (!role.channels.await(channel.sources(), abi::Wait::leader)) return false;
  }
  rings.mark_filled(step.target);
  const uint32_t slot = rings.next(step.target);
  return role.channels.send(channel, slot, slot, transfer_bytes(step.transfer), abi::Wait::followers);
}

// No member goes on until every member's earlier loads and stores are complete.
bool barrier(rt::MoverRole& role, const abi::Step& step) {
  for (uint32_t round = 0; round < abi::barrier_rounds; round++) {
    const rt::Channel channel{step, round};
    role.channels.signal(channel.destinations());
    if (!role.channels.await(channel.sources(), abi::Wait::members)) return false;
  }
  return true;
}

}  // namespace fttt::kernel
