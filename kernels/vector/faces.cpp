// Steps that work in a half of Dst with the vector unit: some that fill it, some that compute, and some that
// pack it. What they compute is in the words that the host composed.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

using Flag = abi::FacesStep::Flag;

tensix::Faces faces_of(const rt::Walker& walker, const abi::FacesStep& step, uint32_t value) {
  return {value + walker.evaluate(step.bytes),
          walker.evaluate(step.faces),
          step.buffer_rows,
          step.first_row,
          step.dst_rows,
          (step.flags & Flag::in_tiles) != 0};
}

tensix::Pass pass_of(const rt::Walker& walker, const abi::VectorStep& step, uint32_t count) {
  return {&rt::record<uint32_t>(rt::command().words, step.words.first),
          step.words.before,
          step.words.body,
          step.words.after,
          walker.evaluate(step.first_row),
          count,
          step.stride};
}

}  // namespace

bool unpack_faces(rt::UnpackRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  const uint32_t flags = step.faces.flags;
  const tensix::Faces faces = faces_of(role.walker, step.faces, rings.current(step.source));
  if ((flags & Flag::opens) != 0) {
    if (!role.dst.await_free_half() || !role.dst.await_right_to_load()) return false;
    role.dst.open_rows();
  }
  FT_GUARD(if ((flags & Flag::after_math) != 0 && !role.dst.await_pause()) return false);
  if (!rings.await_value(step.source)) return false;
  const rt::Traced range{role.hart, abi::Event::load_dst, faces.count};
  role.unpacker.load_faces(role.dst.open_half(), faces, step.faces.copies);
  role.reading = true;
  if ((flags & Flag::hands_over) == 0) return true;
  FT_GUARD(rt::finish(role.hart, role.unpacker));
  role.reading = false;
  role.dst.issue();
  return true;
}

bool unpack_faces(rt::MathRole& role, const abi::Step& step) {
  if ((step.faces.flags & Flag::after_math) != 0) role.dst.pause(role.multiplier);
  return (step.faces.flags & Flag::hands_over) == 0 || role.dst.follow();
}

bool set_lanes(rt::MathRole& role, const abi::Step& step) {
  role.multiplier.set_lanes(step.lanes.target, role.walker.evaluate(step.lanes.value));
  return true;
}

bool vector(rt::MathRole& role, const abi::Step& step) {
  const uint32_t count = role.walker.evaluate(step.vector.count);
  if (count == 0) return true;
  const rt::Traced range{role.hart, abi::Event::vector, count};
  role.multiplier.run(role.dst.half(), pass_of(role.walker, step.vector, count));
  return true;
}

// The same, on the sum that a grid's next pack_closed step packs. Meanwhile the matrix unit starts on the
// next.
bool vector_closed(rt::PackRole& role, const abi::Step& step) {
  if (!role.dst.await_sum()) return false;
  FT_GUARD(if (!role.dst.await_next_clear()) return false);
  const uint32_t count = role.walker.evaluate(step.vector.count);
  const rt::Traced range{role.hart, abi::Event::vector, count};
  role.packer.run(role.dst.half(), pass_of(role.walker, step.vector, count));
  FT_GUARD(rt::finish(role.hart, role.packer));
  return true;
}

bool pack_faces(rt::MathRole& role, const abi::Step& step) {
  if ((step.faces.flags & Flag::closes) != 0) role.dst.close_sum(role.multiplier);
  return true;
}

// Any packing waits for all of the half's work, so no vector step may come between two.
bool pack_faces(rt::PackRole& role, const abi::Step& step) {
  rt::Rings& rings = role.walker.rings();
  if (step.target == abi::no_buffer) {
    if (!role.dst.await_sum()) return false;
  } else {
    const tensix::Faces faces = faces_of(role.walker, step.faces, rings.next(step.target));
    if (!rings.await_room(step.target) || !role.dst.await_sum()) return false;
    const rt::Traced range{role.hart, abi::Event::pack, faces.count};
    if (faces.count != 0)
      role.packer.pack_faces(role.dst.half(), faces, static_cast<tensix::Format>(step.faces.format));
    FT_GUARD(rt::finish(role.hart, role.packer));
    if (step.commits != 0) rings.mark_filled(step.target);
  }
  if ((step.faces.flags & Flag::closes) != 0) role.dst.free_half();
  return true;
}

// Frees the source's value now, so that its next can be written in the same place.
bool release(rt::UnpackRole& role, const abi::Step& step) {
  FT_GUARD(if (role.reading) rt::finish(role.hart, role.unpacker));
  role.reading = false;
  role.walker.rings().mark_passed(step.source, abi::unpack_reader);
  return true;
}

// Completes a value that a loop has packed.
bool commit(rt::PackRole& role, const abi::Step& step) {
  role.walker.rings().mark_filled(step.target);
  return true;
}

}  // namespace fttt::kernel
