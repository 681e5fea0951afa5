#include "runtime/device/queue.hpp"

#include <atomic>
#include <cstring>

#include "runtime/device/l1_records.hpp"

namespace fttt {
namespace {

constexpr uint32_t retired_address = abi::l1::mailbox + offsetof(abi::GatewayMailbox, retired);

// The vectors keep their capacity.
void release(PendingCommand& command) {
  command.deliveries.clear();
  command.kept.clear();
  command.ranges.clear();
  command.members = nullptr;
  command.is_continued = false;
  command.multicasts = Multicasts::none;
}

}  // namespace

void PendingCommand::use(const Tensor& tensor, bool written) {
  kept.push_back(tensor.keep);
  // No command writes these, so members may read weights before their launch's turn has come.
  if (tensor.shape.kind == TensorShape::Kind::weight || tensor.read_only) return;
  ranges.push_back({tensor.address, tensor.address + tensor.bytes_per_bank(), written});
}

bool PendingCommand::conflicts_with(const PendingCommand& other) const {
  if (std::min(multicasts, other.multicasts) != Multicasts::none &&
      std::max(multicasts, other.multicasts) == Multicasts::stray) {
    return true;
  }
  for (const DramRange& mine : ranges) {
    for (const DramRange& theirs : other.ranges) {
      if ((mine.written || theirs.written) && mine.begin < theirs.end && theirs.begin < mine.end) return true;
    }
  }
  return false;
}

Result<Queue> Queue::open(Card& card) { return Queue{card, FT_TRY(card.host_memory(hw::tile::l1_bytes))}; }

Queue::Queue(Card& card, std::optional<HostMemory> host) : card_{&card}, host_{host} {
  if (!host_) private_mirror_ = std::make_unique_for_overwrite<std::byte[]>(hw::tile::l1_bytes);
  mirror_ = host_ ? host_->bytes : std::span{private_mirror_.get(), hw::tile::l1_bytes};
}

uint32_t& Queue::retired_word() { return *reinterpret_cast<uint32_t*>(memory(retired_address)); }

abi::GatewayMailbox Queue::mailbox() {
  abi::GatewayMailbox mailbox{};
  mailbox.doorbell.value = mailbox.started.value = mailbox.retired.value = number(submitted_);
  mailbox.one.value = 1;
  mailbox.has_host_memory = host_ ? 1 : 0;
  mailbox.host_xy = packed(card_->topology().pcie);
  mailbox.host_address = host_ ? host_->noc_address : 0;
  retired_word() = number(submitted_);
  return mailbox;
}

bool Queue::reserve(uint32_t bytes) {
  if (submitted_ - retired_ == abi::queue_depth) return false;
  abi::Range range{abi::l1::ring, bytes};
  if (submitted_ != retired_) {
    const abi::Range& newest = pending_[(submitted_ - 1) % abi::queue_depth].ring;
    if (newest.address + newest.bytes + bytes <= ring_end_) range.address = newest.address + newest.bytes;
  }
  for (Ticket earlier = retired_; earlier != submitted_; earlier++) {
    const abi::Range& held = pending_[earlier % abi::queue_depth].ring;
    if (std::max(held.address, range.address) < std::min(held.address + held.bytes, range.address + bytes))
      return false;
  }
  release(next());
  next().ring = range;
  return true;
}

Result<void> Queue::copy_to_gateway(abi::Range range) {
  if (range.bytes == 0) return {};
  return card_->write(gateway_, range.address, mirror_.subspan(range.address, range.bytes));
}

void Queue::make_room_for(size_t tensors) {
  for (PendingCommand& command : pending_) {
    command.deliveries.reserve(tensors);
    command.kept.reserve(tensors);
    command.ranges.reserve(tensors);
  }
}

Ticket Queue::last_conflict() const {
  const PendingCommand& command = pending_[submitted_ % abi::queue_depth];
  Ticket ticket = submitted_;
  while (ticket != retired_ && !command.conflicts_with(pending_[(ticket - 1) % abi::queue_depth])) ticket--;
  return ticket;
}

Result<Ticket> Queue::submit() {
  auto& command = *reinterpret_cast<abi::Command*>(command_memory());
  command.number = number(submitted_);
  command.after = number(last_conflict());
  if (!host_) {
    FT_TRY(copy_to_gateway({abi::l1::command(command.number % abi::queue_depth), command.bytes}));
    FT_TRY(copy_to_gateway(command.pull));
  }
  // Counted first: a doorbell that failed may still have rung.
  submitted_++;
  FT_TRY(card_->ring_doorbell(number(submitted_)));
  return submitted_;
}

Result<void> Queue::deliver(const Delivery& delivery) {
  const auto bytes = mirror_.subspan(delivery.from.address, delivery.from.bytes);
  if (!host_) FT_TRY(card_->read(gateway_, delivery.from.address, bytes));
  if (delivery.tiles) {
    from_tiles(*delivery.tiles, bytes.data(), delivery.to_format, delivery.to);
  } else {
    std::memcpy(delivery.to, bytes.data(), bytes.size());
  }
  return {};
}

Result<void> Queue::poll() {
  if (retired_ == submitted_) return {};
  const uint32_t seen = host_ ? std::atomic_ref{retired_word()}.load(std::memory_order_acquire)
                              : FT_TRY(card_->read32(gateway_, retired_address));
  const uint32_t finished = seen - number(retired_);
  if (finished > submitted_ - retired_) {
    return fail(Errc::io,
                "the gateway reports {} commands finished, but only {} were queued; open the device again",
                finished, submitted_ - retired_);
  }
  for (uint32_t left = finished; left != 0; left--, retired_++) {
    PendingCommand& command = pending_[retired_ % abi::queue_depth];
    for (const Delivery& delivery : command.deliveries) FT_TRY(deliver(delivery));
    if (command.members && !command.is_continued) launches_++;
    release(command);
  }
  return {};
}

void Queue::drop_all() {
  for (PendingCommand& command : pending_) release(command);
  retired_ = submitted_;
}

}  // namespace fttt
