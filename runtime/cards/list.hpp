// Several cards that were opened as one device: their launches in flight, and the memory that they share.
//
// Each card keeps its own Device. A handle to a list is a pointer to the first, which keeps the whole list
// alive. Whatever fails on one card is followed by stopping them all, since the others would wait for it for
// ever.
#pragma once

#include "runtime/device/device.hpp"

namespace fttt::cards {

// As in "the second card (card:1)".
std::string card_name(uint32_t place, const Slot& slot);

// What is left for the host to do once every card has finished a launch.
struct Launch {
  // One card's columns of a host operand. They lie in `landing`, row after row.
  struct Columns {
    size_t offset;
    std::byte* to;
    size_t rows, row_bytes, stride_bytes;
  };
  struct Correction {
    NonFiniteMap map;
    void* values;
    tile::Format format;
    uint32_t rows, columns;
  };

  std::array<Ticket, abi::max_cards> tickets{};  // Zero for a card that has no share.
  std::vector<std::byte> landing;
  std::vector<Columns> columns;
  std::vector<Correction> corrections;
};

// Thread-safe.
class List final : public Companions {
 public:
  // There must be at least two.
  static Result<std::shared_ptr<Device>> open(std::span<const std::shared_ptr<Slot>> slots,
                                              std::span<const std::byte> image = firmware_image());
  // Null for a card that was opened alone.
  static List* of(const Device& device) { return static_cast<List*>(device.companions()); }

  std::span<const std::shared_ptr<Device>> cards() const { return cards_; }
  std::span<const uint32_t> banks() const { return banks_; }
  std::string name_of(uint32_t card) const { return card_name(card, *cards_[card]->card().slot()); }
  // Errc::unavailable, with the cause, if the cards cannot exchange results.
  Result<void> check_can_exchange() const { return can_exchange_; }
  // Held while the directories of staged models change.
  std::mutex& directories() { return directories_; }

  // These mean what those of Device do, but have tickets of their own.
  Result<void> wait(Ticket ticket, std::chrono::milliseconds timeout);
  Result<void> abort();
  uint64_t launches();
  void set_command_timeout(std::chrono::milliseconds timeout);

  // Calls work(card, device) for each card in turn, after every launch queued so far, and with none in
  // between.
  Result<void> on_each(const std::function<Result<void>(uint32_t, Device&)>& work);

  class Session;

 private:
  Result<void> share_memory();
  Result<void> tend(Device& waited) override;
  abi::SharedPage& page() const { return *reinterpret_cast<abi::SharedPage*>(shared_->data()); }
  uint32_t sent_by(uint32_t card) const;
  uint32_t slowest_card(uint32_t if_level) const;

  Launch& oldest() { return launches_[first_launch_]; }
  // With `lock`, other threads get a turn meanwhile, and a timeout leaves the launch queued.
  Result<void> await_oldest(Instant start, std::chrono::milliseconds timeout,
                            std::unique_lock<std::mutex>* lock);
  void retire_oldest();
  Result<void> outcome_of(Ticket ticket);
  Result<void> check_all_alive();
  Error explain(uint32_t card, const Error& error, std::chrono::milliseconds timeout);
  Result<void> stop();
  Failure give_up(uint32_t card, const Error& error);

  std::vector<std::shared_ptr<Device>> cards_;
  std::vector<uint32_t> banks_;
  SharedPages shared_;
  std::vector<uint64_t> shared_addresses_;
  Result<void> can_exchange_;
  std::mutex directories_;
  std::atomic<std::chrono::milliseconds> command_timeout_ = default_timeout;
  std::atomic<Instant> last_pulse_{};

  std::mutex mutex_;  // Guards the rest. It is taken before any card's.
  std::array<Launch, abi::queue_depth> launches_;
  uint32_t first_launch_ = 0;
  Ticket submitted_ = 0, retired_ = 0;
  uint64_t completed_ = 0;
  std::vector<std::pair<Ticket, Ticket>> canceled_;  // Ranges (first, second] of tickets, ascending.
  uint32_t next_round_ = 0;
};

// Holds the list's lock while one launch is queued on every card.
class List::Session {
 public:
  explicit Session(List& list) : list_{list}, lock_{list.mutex_} {}

  // Waits until there is room, and gives an empty record.
  Result<Launch*> reserve();
  // Afterwards a launch that needs no more than this allocates nothing, unless it follows one in flight.
  void make_room(size_t landing_bytes, size_t columns);
  abi::ExchangeScalars scalars_for(uint32_t card) const;
  // Call it once every card has queued its share of the launch.
  Ticket submit(uint32_t rounds);
  // Call it if `card` has failed to queue its share.
  Failure give_up(uint32_t card, const Error& error) { return list_.give_up(card, error); }
  // Waits for everything in flight. Any failure, even a timeout, abandons it all.
  Result<void> finish();

 private:
  List& list_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace fttt::cards
