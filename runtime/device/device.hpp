// An owned card with resident firmware: the queue of commands, and waiting for them.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>

#include "runtime/device/image.hpp"
#include "runtime/device/queue.hpp"
#include "runtime/device/residency.hpp"
#include "runtime/device/scratch.hpp"
#include "runtime/device/store/store.hpp"

namespace fttt {

inline constexpr std::chrono::milliseconds default_timeout{30'000};

class Device;

// The interface through which a card's waits attend to the other cards of its list.
class Companions {
 public:
  virtual ~Companions() = default;
  // Called between the polls of a wait for `waited`, whose lock is held. An error ends the wait.
  virtual Result<void> tend(Device& waited) = 0;

  std::atomic<bool> interrupted = false;  // It is used in place of each card's own flag.
};

// Thread-safe. Destroying it abandons unfinished launches, and leaves the firmware stopped but resident.
class Device {
 public:
  static Result<std::shared_ptr<Device>> open(std::string_view spec);
  // Assumes that the last owner died: drains what still runs, and keeps what was staged.
  static Result<std::shared_ptr<Device>> open(std::unique_ptr<Card> card,
                                              std::span<const std::byte> image = firmware_image());
  ~Device();
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;

  Card& card() { return *card_; }
  const Topology& topology() const { return card_->topology(); }
  Store& store() { return *store_; }
  ScratchPool& scratch() { return scratch_; }
  bool has_host_memory() const { return queue_.has_host_memory(); }

  std::vector<NocCoord> workers();  // The cores that a plan may use.
  NocCoord gateway();
  uint32_t boots();
  uint64_t launches();

  Result<void> wait(Ticket ticket, std::chrono::milliseconds timeout = default_timeout);
  // For the waits that no caller times: for room in the queue, and for each command of a transfer.
  void set_command_timeout(std::chrono::milliseconds timeout) { command_timeout_ = timeout; }
  Result<void> abort();
  void interrupt() noexcept { interrupted_->store(true); }  // Async-signal-safe.
  // What the oldest unfinished command waits for, as in "on core (1, 2), BRISC waits for members".
  Result<std::string> holdup();

  // Before any command is queued. `companions` must outlive every wait.
  void join(Companions& companions);
  Companions* companions() const { return companions_; }

  // After every launch queued so far; through host memory where there is some.
  Result<void> read_dram(uint32_t bank, uint32_t address, std::span<std::byte> out);

  // A lock that is held while commands are queued, so that no other thread's commands come in between.
  class Session;

 private:
  Device(std::unique_ptr<Card> card, std::span<const std::byte> image, Queue queue);

  // Polls until `done`. With `lock`, other threads get a turn between polls.
  template <class Done>
  Result<void> poll_until(Done done, std::chrono::milliseconds timeout, std::unique_lock<std::mutex>* lock);
  Result<void> timed_out(std::chrono::milliseconds timeout);
  Result<std::string> describe_oldest();
  Result<void> outcome_of(Ticket ticket) const;
  Result<void> drain();
  Result<void> stop();
  // Ends everything in flight, so that nothing is delivered to a caller who was given an error.
  Failure give_up(const Error& error);

  std::unique_ptr<Card> card_;
  std::unique_ptr<Store> store_;
  ScratchPool scratch_;
  std::mutex mutex_;
  Residency residency_;
  Queue queue_;
  Companions* companions_ = nullptr;
  std::atomic<bool> own_interrupted_ = false;
  std::atomic<bool>* interrupted_ = &own_interrupted_;
  std::atomic<std::chrono::milliseconds> command_timeout_ = default_timeout;
  bool gateway_running_ = false;
  // After a stop that failed, cores may still be using the DRAM of the launches that were abandoned.
  bool must_drain_ = false;
  std::vector<std::shared_ptr<const void>> undrained_;
  uint64_t generation_ = 1;                          // Goes up whenever the cores are stopped.
  std::vector<std::pair<Ticket, Ticket>> canceled_;  // Ranges (first, second] of tickets, ascending.
  Ticket looked_at_ = 0;                             // The launch that a poll last found unfinished.
  Instant last_pulse_{};  // When that launch was first polled, or the card was last checked to be alive.
};

// The pieces in which a dense tensor is copied, one for each command. The tensor must outlive this.
class DensePieces {
 public:
  struct Piece {
    TileRun run;
    uint32_t bank, address;
  };

  explicit DensePieces(const Tensor& tensor);

  const Tensor& tensor() const { return *tensor_; }
  bool empty() const { return bank_ == tensor_->banks; }
  Piece take();

 private:
  void skip_finished_banks();

  const Tensor* tensor_;
  uint32_t bank_ = 0;
  uint64_t done_ = 0;  // Of that bank's tiles.
};

class Device::Session {
 public:
  explicit Session(Device& device) : device_{device}, lock_{device.mutex_} {}

  // Starts the gateway and these cores, unless `generation` says that an earlier call did.
  Result<void> start(std::span<const NocCoord> cores, uint64_t& generation);

  // Waits until there is room for a command; then fill in queue().command_memory() and submit it.
  Result<void> reserve(uint32_t ring_bytes);
  Queue& queue() { return device_.queue_; }
  Result<Ticket> submit();

  // These queue as many commands as it takes. Null `values` write zeros. A read's values are there once its
  // ticket completes.
  Result<Ticket> write_dense(const Tensor& tensor, const void* values, tile::Format format);
  Result<Ticket> read_dense(const Tensor& tensor, void* values, tile::Format format,
                            const TileSelection& only = {}, const NonFiniteMap& non_finite = {});
  Result<Ticket> read_bytes(uint32_t bank, uint32_t address, std::span<std::byte> out);
  // The next piece alone, so that copies in both directions can take turns.
  Result<Ticket> write_piece(DensePieces& pieces, const void* values, tile::Format format);
  Result<Ticket> read_piece(DensePieces& pieces, void* values, tile::Format format,
                            const TileSelection& only = {}, const NonFiniteMap& non_finite = {});

  // Waits for everything in flight, and reports on `ticket`. Any failure, even a timeout, abandons it all.
  Result<void> finish(Ticket ticket);

 private:
  Result<void> start_gateway();
  Result<Ticket> submit_copy(abi::CommandKind kind, uint32_t bank, uint32_t address);

  Device& device_;
  std::unique_lock<std::mutex> lock_;
};

}  // namespace fttt
