#include "firmware/rt/noc.hpp"

namespace fttt::rt {
namespace {
namespace niu = hw::niu;

constexpr uint32_t unicast_flags = niu::ctrl::reply_wanted | niu::ctrl::static_vc | 1U << niu::ctrl::vc_shift;
constexpr uint32_t bypass_flags = niu::ctrl::reply_wanted | niu::ctrl::static_vc | 2U << niu::ctrl::vc_shift;
constexpr uint32_t multicast_flags = niu::ctrl::reply_wanted | niu::ctrl::static_vc | niu::ctrl::multicast |
                                     niu::ctrl::reserve_path | 4U << niu::ctrl::vc_shift;

constexpr uint32_t first_read_id = 1;  // Everything else has id 0, whose count multicasts unbalance.
constexpr uint32_t guest_read_id = niu::transaction_count - 1;

uint32_t packet_bytes(uint32_t left) { return left < niu::max_request_bytes ? left : niu::max_request_bytes; }

}  // namespace

Noc::Noc(Hart& hart, uint32_t index, Initiator first)
    : hart_{hart},
      index_{index},
      base_{niu::base(index)},
      initiators_{base_ + first * niu::initiator_stride},
      own_xy_{reg(base_ + niu::translated_node_id) & 0xFFF},
      last_send_{initiators_ + niu::send},
      reads_{reg(base_ + niu::read_replies)},
      acks_{reg(base_ + niu::write_acks)},
      atomics_{reg(base_ + niu::atomic_replies)} {}

void Noc::prepare(Initiator which, uint32_t control, uint32_t id) {
  const uint32_t registers = initiator(which);
  reg(registers + niu::control) = control;
  reg(registers + niu::packet_tag) = id << niu::transaction_shift;
  reg(registers + niu::multicast_exclusion) = 0;
  reg(registers + niu::target_high) = 0;
  reg(registers + niu::return_high) = 0;
  reg(registers + niu::target_xy) = own_xy_;
  reg(registers + niu::return_xy) = own_xy_;
}

Noc::Noc(Hart& hart, Guest /*guest*/) : Noc{hart, 0, multicaster} {
  prepare(reader, niu::ctrl::read | unicast_flags, guest_read_id);
  idle_count_[0] = reg(base_ + niu::outstanding(guest_read_id));
}

Noc::Noc(Hart& hart, uint32_t index) : Noc{hart, index, reader} {
  prepare(reader, niu::ctrl::read | unicast_flags);
  prepare(writer, niu::ctrl::write | unicast_flags);
  prepare(adder, niu::ctrl::atomic | unicast_flags);
  if (index != 0) prepare(multicaster, niu::ctrl::write | multicast_flags);
  reg(initiator(adder) + niu::length) = niu::atomic_add;
  reg(initiator(adder) + niu::atomic_operand) = 1;
  for (uint32_t id = 0; id < read_ids; id++)
    idle_count_[id] = reg(base_ + niu::outstanding(first_read_id + id));
}

inline void Noc::send(uint32_t registers) {
  last_send_ = registers + niu::send;
  reg(last_send_) = 1;
}

void Noc::read(uint32_t from_xy, uint64_t from, uint32_t to, uint32_t bytes) {
  while (bytes != 0) {
    const uint32_t packet = packet_bytes(bytes);
    const uint32_t registers = claim(reader);
    reg(registers + niu::target_xy) = from_xy;
    reg(registers + niu::target_low) = static_cast<uint32_t>(from);
    reg(registers + niu::target_high) = static_cast<uint32_t>(from >> 32);
    reg(registers + niu::return_low) = to;
    reg(registers + niu::length) = packet;
    send(registers);
    reads_++;
    from += packet;
    to += packet;
    bytes -= packet;
  }
}

void Noc::write(uint32_t from, uint32_t to_xy, uint64_t to, uint32_t bytes) {
  bulk_in_flight_ = true;
  while (bytes != 0) {
    const uint32_t packet = packet_bytes(bytes);
    const uint32_t registers = claim(writer);
    reg(registers + niu::return_xy) = to_xy;
    reg(registers + niu::target_low) = from;
    reg(registers + niu::return_low) = static_cast<uint32_t>(to);
    reg(registers + niu::return_high) = static_cast<uint32_t>(to >> 32);
    reg(registers + niu::length) = packet;
    send(registers);
    acks_++;
    from += packet;
    to += packet;
    bytes -= packet;
  }
}

void Noc::write_flag(const void* from, uint32_t to_xy, uint32_t to, uint32_t bytes) {
  const uint32_t registers = claim(writer);
  reg(registers + niu::target_low) = address_of(from);
  reg(registers + niu::return_low) = to;
  reg(registers + niu::return_high) = 0;
  reg(registers + niu::return_xy) = to_xy;
  reg(registers + niu::length) = bytes;
  send(registers);
  acks_++;
}

void Noc::flag_members(const void* from, const abi::Posting* postings, uint32_t count, uint32_t to) {
  write_flag(from, postings->member_xy, to);
  const uint32_t registers = initiator(writer);
  for (const abi::Posting* const end = postings + count; ++postings != end;) {
    const uint32_t xy = postings->member_xy;
    await_departure(registers + niu::send);
    reg(registers + niu::return_xy) = xy;
    reg(registers + niu::send) = 1;
  }
  acks_ += count - 1;
}

void Noc::increment(uint32_t xy, uint32_t line, abi::Line& reply) {
  const uint32_t registers = claim(adder);
  reg(registers + niu::target_low) = line;
  reg(registers + niu::target_xy) = xy;
  reg(registers + niu::return_low) = address_of(&reply);
  send(registers);
  atomics_++;
}

void Noc::increment_each(const uint16_t* xy, const uint16_t* limit, uint32_t line, abi::Line& reply) {
  const uint32_t registers = claim(adder), own_xy = own_xy_;
  reg(registers + niu::target_low) = line;
  reg(registers + niu::return_low) = address_of(&reply);
  uint32_t sent = 0;
  for (; xy != limit; xy++) {
    const uint32_t target = *xy;
    if (target == own_xy) continue;
    await_departure(registers + niu::send);
    reg(registers + niu::target_xy) = target;
    reg(registers + niu::send) = 1;
    sent++;
  }
  last_send_ = registers + niu::send;
  atomics_ += sent;
}

void Noc::multicast(uint32_t address, uint32_t bytes, uint32_t corners, uint32_t destinations) {
  while (bytes != 0) {
    const uint32_t packet = packet_bytes(bytes);
    const uint32_t registers = claim(multicaster);
    reg(registers + niu::return_xy) = corners;
    reg(registers + niu::target_low) = address;
    reg(registers + niu::return_low) = address;
    reg(registers + niu::length) = packet;
    send(registers);
    acks_ += destinations;
    FT_GUARD(await_writes());
    address += packet;
    bytes -= packet;
  }
}

void Noc::await_counter(uint32_t counter, uint32_t wanted) {
  await_departure(last_send_);
  const volatile uint32_t& count = reg(base_ + counter);
  if (count == wanted) return;
  poke(control().waiting[hart_.index()], abi::Wait::noc);
  while (count != wanted) {
  }
  poke(control().waiting[hart_.index()], abi::Wait::nothing);
}

void Noc::await_reads() {
  const bool is_guest = initiators_ != base_;
  await_counter(is_guest ? niu::outstanding(guest_read_id) : niu::read_replies,
                is_guest ? idle_count_[0] : reads_);
  FT_GUARD(fence());
}

void Noc::tag_reads(uint32_t id) {
  reg(claim(reader) + niu::packet_tag) = (first_read_id + id) << niu::transaction_shift;
}

void Noc::await_tagged_reads(uint32_t id) {
  await_counter(niu::outstanding(first_read_id + id), idle_count_[id]);
}

bool Noc::have_landed(uint32_t id) const {
  await_departure(last_send_);
  return reg(base_ + niu::outstanding(first_read_id + id)) == idle_count_[id];
}

bool Noc::have_writes_landed() const {
  await_departure(last_send_);
  return reg(base_ + niu::write_acks) == acks_;
}

void Noc::bypass_writes(bool on) {
  reg(claim(reader) + niu::control) = niu::ctrl::read | (on ? bypass_flags : unicast_flags);
  reg(claim(adder) + niu::control) = niu::ctrl::atomic | (on ? bypass_flags : unicast_flags);
}

void Noc::await_writes() {
  bulk_in_flight_ = false;
  await_counter(niu::write_acks, acks_);
  await_counter(niu::atomic_replies, atomics_);
  compiler_barrier();
}

}  // namespace fttt::rt
