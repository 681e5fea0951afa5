// Steps that take a grid's pieces from its chains: weights on NoC 0, and x on NoC 1.
#include "kernels/transfer/relay.hpp"

#include "kernels/transfer/extents.hpp"

namespace fttt::kernel {
namespace {

void read_piece_from_tensor(const rt::Chain& chain, const rt::Walker& walker, rt::Noc& noc) {
  const abi::RelayStep& step = chain.step();
  const uint32_t tiles = chain.next_tiles(), columns = step.runs >> step.is_pair;
  uint32_t to = chain.next_address();
  for (uint32_t run = 0; run < step.runs; run++) {
    const uint32_t is_second = run >= columns ? 1 : 0;
    const abi::TensorPlace& place = walker.tensor(step.tensor + is_second);
    const uint32_t first = chain.next_tile() + (run - is_second * columns) * step.stride_tiles;
    for (uint32_t done = 0; done < tiles;) {
      const Extent extent = locate(place, noc.index(), first + done, tiles - done);
      noc.read(extent.xy, extent.address, to, extent.tiles * step.tile_bytes);
      to += extent.tiles * step.tile_bytes;
      done += extent.tiles;
    }
  }
}

// Does what can be done without waiting.
[[gnu::noinline]] void relay(rt::Chain& chain, const rt::Walker& walker, rt::Noc& noc) {
  chain.land(noc);
  if (!chain.can_read()) return;
  chain.tag(noc);
  if (chain.upstream() == 0) {
    read_piece_from_tensor(chain, walker, noc);
  } else {
    const uint32_t address = chain.next_address();
    noc.read(chain.upstream(), address, address,
             chain.step().runs * chain.next_tiles() * chain.step().tile_bytes);
  }
  chain.pass();
}

void begin_relay(rt::Chain& chain, const rt::Walker& walker, const abi::Step& step) {
  chain.begin(step.relay, walker.rings().layout(step.target), walker.evaluate(step.relay.tensor_tile),
              walker.variable(step.relay.neighbours_variable));
}

}  // namespace

bool relay_weight(rt::StreamRole& role, const abi::Step& step) {
  const rt::Traced range{role.hart, abi::Event::read_weights,
                         step.relay.runs * step.relay.k_tiles * step.relay.tile_bytes};
  begin_relay(role.chain, role.walker, step);
  role.mark_time();
  const bool finished = role.hart.await(abi::Wait::members, [&] {
    role.land_if_come();
    relay(role.chain, role.walker, role.noc);
    return !role.chain.is_busy();
  });
  role.mark_time();
  return finished;
}

// A grid's buffers lie over other nodes' rings, so the coprocessor must have finished with those,
bool open_x(rt::UnpackRole& role, const abi::Step& /*step*/) {
  FT_GUARD(if (!role.dst.await_all_packed()) return false);
  role.panel.slot = 0;
  rt::poke(rt::mailbox().progress.lent, ++role.sweeps);
  return true;
}

bool open_x(rt::MoverRole& role, const abi::Step& step) {
  begin_relay(role.chain, role.walker, step);
  role.chain.start_ring_over();
  role.noc.bypass_writes(true);
  rt::poke(rt::mailbox().progress.begun, ++role.sweeps);
  return role.hart.await_count(abi::Wait::unpacker, rt::mailbox().progress.lent, role.sweeps);
}

// and must not start on them again while the next member of the chain is still reading.
bool close_x(rt::UnpackRole& role, const abi::Step& /*step*/) {
  return role.hart.await_count(abi::Wait::free_buffer, rt::mailbox().progress.ended, role.sweeps);
}

bool close_x(rt::MoverRole& role, const abi::Step& /*step*/) {
  const auto has_all = [&] {
    relay(role.chain, role.walker, role.noc);
    return !role.chain.is_busy();
  };
  if (!role.hart.await(abi::Wait::members, has_all)) return false;
  FT_GUARD(if (!role.chain.await_copies(role.hart)) return false);
  role.noc.bypass_writes(false);
  rt::poke(rt::mailbox().progress.ended, role.sweeps);
  return true;
}

// The mover begins a sweep only after the barrier that the sweep needs.
bool open_x(rt::StreamRole& role, const abi::Step& step) {
  role.sweeps++;
  if (step.relay.addends == abi::RelayStep::at_once) return true;
  role.land_all();
  const uint32_t wanted = role.sweeps - (step.relay.addends == abi::RelayStep::a_sweep_early ? 1 : 0);
  FT_GUARD(
      if (!role.hart.await_count(abi::Wait::members, rt::mailbox().progress.begun, wanted)) return false);
  return true;
}

bool relay_until_filled(rt::MoverRole& role, uint32_t buffer) {
  return role.hart.await(abi::Wait::full_buffer, [&] {
    relay(role.chain, role.walker, role.noc);
    return !role.chain.is_busy() || role.walker.rings().has_value(buffer);
  });
}

bool relay_until_stored(rt::MoverRole& role) {
  return role.hart.await(abi::Wait::members, [&] {
    relay(role.chain, role.walker, role.noc);
    return !role.chain.is_busy() || role.noc.have_writes_landed();
  });
}

}  // namespace fttt::kernel
