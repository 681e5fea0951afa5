// BRISC moves everything but weights, on NoC 1: operands in, the leader's multicasts, and results out.
#include "kernels/matmul/extents.hpp"
#include "kernels/matmul/kernel.hpp"

namespace fttt::kernel {
namespace {

class Mover {
 public:
  Mover(rt::Hart& hart, rt::Noc& noc) : hart_{hart}, noc_{noc}, walker_{hart} {}

  bool run() {
    return walker_.walk([this](const abi::Step& step) {
      // A store's source is free, and its bytes may be loaded again, only once it is acknowledged.
      FT_GUARD(noc_.await_bulk_writes());
      if (step.op == abi::Op::store) return store(step);
      walker_.mark_passed(step.target, abi::mover_reader);
      if (step.op != abi::Op::load && step.op != abi::Op::load_shared && step.op != abi::Op::move)
        return true;
      if (!walker_.await_room(step.target) || !fill(step)) return false;
      walker_.mark_filled(step.target);
      return true;
    });
  }

 private:
  bool fill(const abi::Step& step) {
    if (step.op == abi::Op::move) return move(step);
    if (step.op == abi::Op::load || rt::member().group == 0) {
      load(step);
      return true;
    }
    const auto& group = rt::record<abi::Group>(rt::member().group);
    return group.leader_xy == noc_.own_xy() ? lead(step, group) : follow(group);
  }

  void load(const abi::Step& step) {
    const rt::Traced range{hart_, abi::Event::read_operand, transfer_bytes(step.transfer)};
    request_tiles(walker_, step, noc_);
    FT_GUARD(noc_.await_reads());
  }

  void set_flag(uint32_t xy, const uint32_t& flag) {
    const uint32_t address = rt::address_of(&flag);
    noc_.write_flag(&rt::at<uint32_t>(rt::address_of(&rt::mailbox().ones) + address % sizeof(abi::Line)), xy,
                    address);
  }

  // Shared buffers lie at one address on every member, and advance in step.
  bool lead(const abi::Step& step, const abi::Group& group) {
    load(step);
    for (uint32_t follower = 0; follower < group.follower_count; follower++) {
      uint32_t& ready = rt::mailbox().ready[abi::core_number(group.follower_xy[follower])];
      if (!hart_.take_flag(abi::Wait::followers, ready)) return false;
    }
    const uint32_t bytes = transfer_bytes(step.transfer);
    const rt::Traced range{hart_, abi::Event::multicast, bytes};
    for (uint32_t piece = 0; piece < group.rectangle_count; piece++) {
      const abi::Group::Rectangle& rectangle = group.rectangle[piece];
      noc_.multicast(walker_.next(step.target), bytes, rectangle.corners, rectangle.destinations);
    }
    // Unicasts need not wait for each other, so they are quicker than a second round of multicasts.
    for (uint32_t follower = 0; follower < group.follower_count; follower++) {
      set_flag(group.follower_xy[follower], rt::mailbox().arrived.value);
    }
    return true;
  }

  bool follow(const abi::Group& group) {
    set_flag(group.leader_xy, rt::mailbox().ready[abi::core_number(noc_.own_xy())]);
    return hart_.take_flag(abi::Wait::leader, rt::mailbox().arrived.value);
  }

  uint32_t source_of(const abi::Step& step) const {
    return walker_.current(step.source) + walker_.evaluate(step.transfer.source_bytes);
  }

  bool move(const abi::Step& step) {
    if (!walker_.await_value(step.source)) return false;
    const abi::TransferStep& transfer = step.transfer;
    const rt::Traced range{hart_, abi::Event::move, transfer_bytes(transfer)};
    const uint32_t run_bytes = transfer.run_tiles * transfer.tile_bytes;
    for (uint32_t run = 0; run < transfer.runs; run++) {
      noc_.read(noc_.own_xy(), source_of(step) + run * transfer.source_run_stride_bytes,
                walker_.next(step.target) + run * run_bytes, run_bytes);
    }
    FT_GUARD(noc_.await_reads());
    return true;
  }

  void write_faces(const abi::Step& step, uint32_t from, const Extent& extent) {
    const abi::TransferStep& transfer = step.transfer;
    for (uint32_t tile = 0; tile < extent.tiles; tile++) {
      for (uint32_t face = 0; face < 2; face++) {
        noc_.write(
            from + tile * transfer.tile_bytes + face * transfer.source_face_stride_bytes, extent.xy,
            extent.address + tile * place_of(step).tile_bytes + face * transfer.tensor_face_stride_bytes,
            transfer.face_bytes);
      }
    }
  }

  // The addresses are worked out while the result is still being computed.
  bool store(const abi::Step& step) {
    const abi::TransferStep& transfer = step.transfer;
    const uint32_t source = source_of(step);
    const bool announced = place_of(step).announced != 0;
    bool arrived = true;
    for_each_extent(walker_, step, noc_.index(), [&](const Extent& extent, uint32_t run, uint32_t before) {
      const uint32_t from = source + run * transfer.source_run_stride_bytes + before * transfer.tile_bytes;
      const uint32_t bytes = extent.tiles * place_of(step).tile_bytes;
      const bool by_faces = transfer.face_bytes != 0;
      if (run == 0 && before == 0) {
        arrived = walker_.await_value(step.source);
        hart_.trace(abi::Event::write_result, abi::EventKind::begin, transfer_bytes(transfer));
      }
      if (!arrived) return;
      if (by_faces) {
        write_faces(step, from, extent);
      } else {
        noc_.write(from, extent.xy, extent.address, bytes);
      }
      if (announced) announce(extent, bytes);
    });
    hart_.trace(abi::Event::write_result, abi::EventKind::end);
    return arrived;
  }

  // The planner lets a tensor be announced only if each store to it is one extent.
  void announce(const Extent& extent, uint32_t bytes) {
    const uint32_t slot = rt::command_slot();
    noc_.increment(extent.xy, rt::address_of(&rt::gateway_counts(slot).notices), rt::mailbox().notice_index);
    const abi::Notice notice{static_cast<uint16_t>(extent.address / abi::Notice::unit),
                             static_cast<uint16_t>(bytes / abi::Notice::unit)};
    FT_GUARD(noc_.await_writes());
    FT_GUARD(rt::fence());
    const uint32_t to = abi::l1::notice(slot, rt::peek(rt::mailbox().notice_index.value));
    auto& word = rt::at<uint32_t>(rt::address_of(&rt::mailbox().notice) + to % sizeof(abi::Line));
    rt::publish(word, __builtin_bit_cast(uint32_t, notice));
    noc_.write_flag(&word, extent.xy, to);
  }

  rt::Hart& hart_;
  rt::Noc& noc_;
  Walker walker_;
};

}  // namespace

bool run_mover(rt::Hart& hart, rt::Noc& noc) { return Mover{hart, noc}.run(); }

}  // namespace fttt::kernel
