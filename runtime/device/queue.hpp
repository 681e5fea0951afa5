// The host's end of the gateway's rings: command slots, the data ring, the doorbell and completions.
// With host memory, submitting and polling make no system call, no BAR read and no allocation.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "firmware/abi/command.hpp"
#include "runtime/device/dense.hpp"
#include "runtime/noc/card.hpp"

namespace fttt {

// Counts commands from 1; 0 is complete from the start.
using Ticket = uint64_t;

inline constexpr uint32_t max_operands = 16;

// Bytes of the ring that go to the caller when their command retires.
struct Delivery {
  abi::Range from{};
  void* to = nullptr;
  std::optional<TileRun> tiles{};  // Otherwise the bytes are copied as they are.
  tile::Format to_format = tile::Format::fp32;
};

// What the host holds while a command is in flight.
struct Flight {
  abi::Range ring{};
  std::array<Delivery, max_operands> deliveries{};
  uint32_t delivery_count = 0;
  std::array<std::shared_ptr<const void>, max_operands> keep{};  // The DRAM that it uses.
  std::shared_ptr<const std::vector<NocCoord>> members{};        // Null unless it is a launch.
};

// Not thread-safe, and it never waits.
class Queue {
 public:
  static Result<Queue> open(Card& card);

  bool has_host_memory() const { return host_.has_value(); }

  // The mailbox from which a gateway carries on after the commands submitted so far.
  abi::GatewayMailbox mailbox();
  void set_gateway(NocCoord gateway) { gateway_ = gateway; }

  // Finds a slot and `bytes` of the ring for the next command, if earlier ones have left room.
  bool reserve(uint32_t bytes);
  // After reserve(): that command's memory, and what is held for it.
  std::byte* command_memory() { return memory(abi::l1::command(number(submitted_) % abi::queue_depth)); }
  std::byte* memory(uint32_t l1_address) { return mirror_.data() + l1_address; }
  Flight& next_flight() { return flights_[submitted_ % abi::queue_depth]; }
  // Completes the header that lies in command_memory(), and rings the doorbell.
  Result<Ticket> submit(Ticket after);

  // Retires whatever the gateway has finished, delivering results.
  Result<void> poll();
  // The DRAM that commands in flight use.
  template <class Visit>
  void for_each_kept(Visit visit) const {
    for (const Flight& flight : flights_) {
      for (const std::shared_ptr<const void>& dram : flight.keep) {
        if (dram) visit(dram);
      }
    }
  }
  // Forgets the commands in flight, which count as retired.
  void drop_all();

  Ticket submitted() const { return submitted_; }
  Ticket retired() const { return retired_; }
  uint64_t launches() const { return launches_; }
  const Flight& oldest_flight() const { return flights_[retired_ % abi::queue_depth]; }

  // The device's 32-bit counters start just short of wrapping, so every run of some length crosses it.
  static uint32_t number(uint64_t count) { return static_cast<uint32_t>(count) - 4 * abi::queue_depth; }

 private:
  Queue(Card& card, std::optional<HostMemory> host);
  Result<void> deliver(const Delivery& delivery);
  Result<void> copy_to_gateway(abi::Range range);
  uint32_t& retired_word();

  Card* card_;
  NocCoord gateway_;
  std::optional<HostMemory> host_;
  std::unique_ptr<std::byte[]> private_mirror_;  // Stands in for host memory, and is copied through the BAR.
  std::span<std::byte> mirror_;
  std::array<Flight, abi::queue_depth> flights_{};
  Ticket submitted_ = 0, retired_ = 0;
  uint64_t launches_ = 0;
};

}  // namespace fttt
