#include "firmware/rt/roles.hpp"

namespace fttt::rt {
namespace {

// Calls the step's kernel, if this role acts on it.
template <uint8_t role, class Role>
bool perform(Role& state, const abi::Step& step) {
  switch (step.op) {
#define FT_ROW(name, ...)                                                                              \
  case abi::Op::name:                                                                                  \
    if constexpr ((abi::operation(abi::Op::name).roles & role) != 0) return kernel::name(state, step); \
    break;
    FT_STEP_OPERATIONS(FT_ROW)  // NOLINT(bugprone-branch-clone)
#undef FT_ROW
  }
  return true;
}

}  // namespace

bool MoverRole::run() {
  const auto visit = [this](const abi::Step& step) {
    // A store's source is free, and its bytes may be loaded again, only once it is acknowledged.
    FT_GUARD(noc.await_bulk_writes());
    if (step.commits != 0) walker.rings().mark_passed(step.target, abi::mover_reader);
    // A step with a source is about to wait for the coprocessor.
    if (step.source != abi::no_buffer) inbox.look_ahead();
    return perform<abi::role::mover>(*this, step);
  };
  Marks marks{abi::node_marks, command().traced == abi::by_nodes};
  if (!walker.walk<abi::role::mover>(visit, marks.enabled() ? &marks : nullptr)) return false;
  marks.add_time();
  return chain.leave(hart);
}

bool StreamRole::run() {
  const bool completed = walker.walk<abi::role::stream>(
      [this](const abi::Step& step) { return perform<abi::role::stream>(*this, step); });
  land_all();
  return completed && chain.leave(hart);
}

bool StreamRole::begin_load(const abi::Step& step, uint32_t bytes) {
  Rings& rings = walker.rings();
  if (issued_ - landed_ == depth_) land();
  // What has been asked for must be handed over before any wait for room.
  while (issued_ != landed_ && !rings.has_room(step.target)) land();
  if (issued_ == landed_) {
    if (!rings.await_room(step.target)) return false;
    marks_.add_time();
  }
  const uint32_t id = issued_++ % abi::max_loads_in_flight;
  hart.trace(abi::Event::read_weights, abi::EventKind::begin, bytes, id);
  noc.tag_reads(id);
  loads_[id] = {&mailbox().progress.buffer[step.target].filled, rings.next_mark(step.target)};
  return true;
}

bool StreamRole::await_release() {
  if (released_) return true;
  land_all();
  FT_GUARD(if (!hart.await_count(abi::Wait::release, mailbox().progress.released, 1)) return false);
  return released_ = true;
}

void StreamRole::land() {
  const uint32_t id = landed_++ % abi::max_loads_in_flight;
  FT_GUARD(noc.await_tagged_reads(id));
  poke(*loads_[id].filled, loads_[id].value);
  if (issued_ == landed_) marks_.add_time();
  hart.trace(abi::Event::read_weights, abi::EventKind::end, 0, id);
}

bool UnpackRole::run() {
  return walker.walk<abi::role::unpack>([this](const abi::Step& step) {
    if (!perform<abi::role::unpack>(*this, step)) return false;
    if (step.commits == 0 || !walker.rings().ends_batch(step.target)) return true;
    FT_GUARD(if (reading) finish(hart, unpacker));
    reading = false;
    walker.rings().mark_passed(step.target, abi::unpack_reader);
    return true;
  });
}

bool MathRole::run() {
  return walker.walk<abi::role::math>(
      [this](const abi::Step& step) { return perform<abi::role::math>(*this, step); });
}

bool PackRole::run() {
  return walker.walk<abi::role::pack>(
      [this](const abi::Step& step) { return perform<abi::role::pack>(*this, step); });
}

}  // namespace fttt::rt
