// The host's end of the gateway's rings: command slots, the data ring, the doorbell and completions.
// With host memory, submitting and polling make no system call, no BAR read and no allocation.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "firmware/abi/command.hpp"
#include "runtime/noc/card.hpp"
#include "runtime/tensor/dense.hpp"

namespace fttt {

// Counts commands from 1; 0 is complete from the start.
using Ticket = uint64_t;

// Bytes of the ring that go to the caller when their command retires.
struct Delivery {
  abi::Range from{};
  void* to = nullptr;
  std::optional<TileRun> tiles{};  // Otherwise the bytes are copied as they are.
  tile::Format to_format = tile::Format::fp32;
};

// A multicast that meets another can hang the NoC. Those that stay inside their own groups never meet.
enum class Multicasts : uint8_t { none, contained, stray };

// What the host holds while a command is in flight, and what decides which commands it must follow.
struct PendingCommand {
  // The same addresses in every bank.
  struct DramRange {
    uint64_t begin, end;
    bool written;
  };

  abi::Range ring{};
  std::vector<Delivery> deliveries{};
  std::vector<std::shared_ptr<const void>> kept{};         // All the DRAM that it uses.
  std::vector<DramRange> ranges{};                         // The part of that which commands can write.
  std::shared_ptr<const std::vector<NocCoord>> members{};  // Null unless it is a launch.
  Multicasts multicasts = Multicasts::none;
  bool is_continued = false;  // With later launches, it makes up one that the caller asked for.

  void use(const Tensor& tensor, bool written);
  bool conflicts_with(const PendingCommand& other) const;
};

// Not thread-safe, and it never waits.
class Queue {
 public:
  static Result<Queue> open(Card& card);

  bool has_host_memory() const { return host_.has_value(); }

  // The mailbox from which a gateway carries on after the commands submitted so far.
  abi::GatewayMailbox mailbox();
  void set_gateway(NocCoord gateway) { gateway_ = gateway; }
  void end_ring_at(uint32_t l1_address) { ring_end_ = l1_address; }
  uint32_t ring_bytes() const { return ring_end_ - abi::l1::ring; }

  // Finds a slot and `bytes` of the ring for the next command, if earlier ones have left room.
  bool reserve(uint32_t bytes);
  // After reserve(): that command's memory, and what is held for it.
  std::byte* command_memory() { return memory(abi::l1::command(number(submitted_) % abi::queue_depth)); }
  std::byte* memory(uint32_t l1_address) { return mirror_.data() + l1_address; }
  PendingCommand& next() { return pending_[submitted_ % abi::queue_depth]; }
  PendingCommand& newest() { return pending_[(submitted_ - 1) % abi::queue_depth]; }
  // The last command in flight that next() must follow, or else retired().
  Ticket last_conflict() const;
  // Completes the header that lies in command_memory(), and rings the doorbell.
  Result<Ticket> submit();

  // Afterwards, a command with up to this many tensors allocates nothing.
  void make_room_for(size_t tensors);

  // Retires whatever the gateway has finished, delivering results.
  Result<void> poll();
  // The DRAM that commands in flight use.
  template <class Visit>
  void for_each_kept(Visit visit) const {
    for (const PendingCommand& command : pending_) {
      for (const std::shared_ptr<const void>& dram : command.kept) {
        if (dram) visit(dram);
      }
    }
  }
  // Forgets the commands in flight, which count as retired.
  void drop_all();

  Ticket submitted() const { return submitted_; }
  Ticket retired() const { return retired_; }
  uint64_t launches() const { return launches_; }
  const PendingCommand& oldest() const { return pending_[retired_ % abi::queue_depth]; }

  // The device's 32-bit counters start just short of wrapping, so every run of some length crosses it.
  static uint32_t number(uint64_t count) { return static_cast<uint32_t>(count) - 4 * abi::queue_depth; }

 private:
  Queue(Card& card, std::optional<HostMemory> host);
  Result<void> deliver(const Delivery& delivery);
  Result<void> copy_to_gateway(abi::Range range);
  uint32_t& retired_word();

  Card* card_;
  NocCoord gateway_;
  uint32_t ring_end_ = hw::tile::l1_bytes;
  std::optional<HostMemory> host_;
  std::unique_ptr<std::byte[]> private_mirror_;  // Stands in for host memory, and is copied through the BAR.
  std::span<std::byte> mirror_;
  std::array<PendingCommand, abi::queue_depth> pending_{};
  Ticket submitted_ = 0, retired_ = 0;
  uint64_t launches_ = 0;
};

}  // namespace fttt
