// Steps that move tiles between a tensor and a buffer.
#include "kernels/transfer/extents.hpp"
#include "kernels/transfer/relay.hpp"

namespace fttt::kernel {
namespace {

void write_faces(rt::Noc& noc, const abi::Step& step, uint32_t from, const Extent& extent,
                 uint32_t tensor_tile_bytes) {
  const abi::TransferStep& transfer = step.transfer;
  for (uint32_t tile = 0; tile < extent.tiles; tile++) {
    for (uint32_t face = 0; face < 2; face++) {
      noc.write(from + tile * transfer.tile_bytes + face * transfer.source_face_stride_bytes, extent.xy,
                extent.address + tile * tensor_tile_bytes + face * transfer.tensor_face_stride_bytes,
                transfer.face_bytes);
    }
  }
}

// Tells the gateway that it can push these bytes. A tensor is announced only if each store to it is one
// extent.
void announce(rt::Noc& noc, const Extent& extent, uint32_t bytes) {
  const uint32_t slot = rt::command_slot();
  noc.increment(extent.xy, rt::address_of(&rt::gateway_counts(slot).notices), rt::mailbox().notice_index);
  const abi::Notice notice{static_cast<uint16_t>(extent.address / abi::Notice::unit),
                           static_cast<uint16_t>(bytes / abi::Notice::unit)};
  FT_GUARD(noc.await_writes());
  FT_GUARD(rt::fence());
  const uint32_t to = abi::l1::notice(slot, rt::peek(rt::mailbox().notice_index.value));
  auto& word = rt::at<uint32_t>(rt::address_of(&rt::mailbox().notice) + to % sizeof(abi::Line));
  rt::publish(word, __builtin_bit_cast(uint32_t, notice));
  noc.write_flag(&word, extent.xy, to);
}

}  // namespace

bool load_weight(rt::StreamRole& role, const abi::Step& step) {
  const uint32_t kept_from = step.transfer.kept_from;
  const bool kept = kept_from != 0 && role.walker.variable(abi::variable::node_loop(0)) >= kept_from;
  if (!role.begin_load(step, kept ? 0 : transfer_bytes(step.transfer))) return false;
  if (!kept) request_tiles(role.walker, step, role.noc, role.is_opened());
  return true;
}

// The same for any other tiles that this launch does not write.
bool load_ahead(rt::StreamRole& role, const abi::Step& step) {
  return role.await_release() && load_weight(role, step);
}

// Only those pages of a cache that the present span has in use.
bool load_pages(rt::MoverRole& role, const abi::Step& step) {
  if (!role.walker.rings().await_room(step.target)) return false;
  read_tiles(role, step, role.walker.variable(abi::variable::cache_limit));
  role.walker.rings().mark_filled(step.target);
  return true;
}

bool load(rt::MoverRole& role, const abi::Step& step) {
  if (!role.walker.rings().await_room(step.target)) return false;
  read_tiles(role, step);
  role.walker.rings().mark_filled(step.target);
  return true;
}

// The addresses are worked out while the result is still being computed.
[[gnu::flatten]] bool store(rt::MoverRole& role, const abi::Step& step) {
  if (role.chain.is_busy() && !relay_until_filled(role, step.source)) return false;
  const abi::TransferStep& transfer = step.transfer;
  rt::Rings& rings = role.walker.rings();
  const uint32_t source = rings.current(step.source) + role.walker.evaluate(transfer.source_bytes);
  const abi::TensorPlace& place = role.walker.tensor(transfer.tensor);
  const bool announced = place.announced != 0;
  bool arrived = true;
  for_each_extent(
      role.walker, step, role.noc.index(), all_tiles,
      [&](const Extent& extent, uint32_t run, uint32_t before) {
        const uint32_t from = source + run * transfer.source_run_stride_bytes + before * transfer.tile_bytes;
        const uint32_t bytes = extent.tiles * place.tile_bytes;
        const bool by_faces = transfer.face_bytes != 0;
        if (run == 0 && before == 0) {
          arrived = rings.await_value(step.source);
          role.hart.trace(abi::Event::write_result, abi::EventKind::begin, transfer_bytes(transfer));
        }
        if (!arrived) return;
        if (by_faces) {
          write_faces(role.noc, step, from, extent, place.tile_bytes);
        } else {
          role.noc.write(from, extent.xy, extent.address, bytes);
        }
        if (announced) announce(role.noc, extent, bytes);
      });
  role.hart.trace(abi::Event::write_result, abi::EventKind::end);
  return arrived && (!role.chain.is_busy() || relay_until_stored(role));
}

}  // namespace fttt::kernel
