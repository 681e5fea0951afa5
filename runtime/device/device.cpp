#include "runtime/device/device.hpp"

#include <algorithm>

#include "runtime/device/diagnosis.hpp"

namespace fttt {

Result<std::shared_ptr<Device>> Device::open(std::string_view spec) { return open(FT_TRY(Card::open(spec))); }

Result<std::shared_ptr<Device>> Device::open(std::unique_ptr<Card> card, std::span<const std::byte> image) {
  Queue queue = FT_TRY(Queue::open(*card));
  std::shared_ptr<Device> device{new Device{std::move(card), image, std::move(queue)}};
  FT_TRY(device->residency_.stop_all());
  device->store_ = FT_TRY(Store::open(*device->card_));
  FT_TRY(device->store_->publish_free_bytes());
  return device;
}

Device::Device(std::unique_ptr<Card> card, std::span<const std::byte> image, Queue queue)
    : card_{std::move(card)}, residency_{*card_, image}, queue_{std::move(queue)} {}

Device::~Device() {
  // If the gateway may still be running, the cleanup write stays armed and resets it.
  if (stop()) static_cast<void>(card_->disarm_cleanup());
}

std::vector<NocCoord> Device::workers() {
  const std::lock_guard lock{mutex_};
  return residency_.workers();
}

NocCoord Device::gateway() {
  const std::lock_guard lock{mutex_};
  return residency_.gateway();
}

uint32_t Device::boots() {
  const std::lock_guard lock{mutex_};
  return residency_.boots();
}

uint64_t Device::launches() {
  const std::lock_guard lock{mutex_};
  return queue_.launches();
}

Result<void> Device::drain() {
  must_drain_ = true;
  FT_TRY(residency_.stop_all());
  must_drain_ = false;
  undrained_.clear();
  return {};
}

Result<void> Device::stop() {
  gateway_running_ = false;
  generation_++;
  queue_.for_each_kept([this](const std::shared_ptr<const void>& dram) { undrained_.push_back(dram); });
  Result<void> stopped = drain();
  if (queue_.retired() != queue_.submitted()) canceled_.emplace_back(queue_.retired(), queue_.submitted());
  queue_.drop_all();
  return stopped;
}

Failure Device::give_up(const Error& error) {
  static_cast<void>(stop());  // If this fails too, the next start tries again.
  return Failure{error};
}

Result<void> Device::abort() {
  interrupt();  // A thread that waits for room holds the lock.
  const std::lock_guard lock{mutex_};
  interrupted_->store(false);
  if (const Result<void> polled = queue_.poll(); !polled) return give_up(polled.error());
  if (queue_.retired() == queue_.submitted() && !must_drain_) return {};
  return stop();
}

Result<void> Device::timed_out(std::chrono::milliseconds timeout) {
  // A caller who polls is spared the reads of a diagnosis, but must still learn that the card is lost.
  // A simulated chip must be given its turn.
  if (timeout.count() == 0) {
    constexpr std::chrono::milliseconds pulse_interval{10};
    if (std::exchange(looked_at_, queue_.retired() + 1) != queue_.retired() + 1) {
      last_pulse_ = card_->now();
    } else if (card_->now() >= last_pulse_ + pulse_interval) {
      last_pulse_ = card_->now();
      FT_TRY(card_->check_alive());
    }
    FT_TRY(card_->idle(card_->now()));
    return fail(Errc::timeout, "launch {} has not finished yet", queue_.retired() + 1);
  }
  FT_TRY(card_->check_alive());
  const std::string holdup = FT_TRY(describe_oldest());
  return fail(Errc::timeout, "launch {} has not finished after {} ms: {}", queue_.retired() + 1,
              timeout.count(), holdup);
}

Result<std::string> Device::describe_oldest() {
  const PendingCommand& oldest = queue_.oldest();
  const auto members =
      oldest.members ? std::span<const NocCoord>{*oldest.members} : std::span<const NocCoord>{};
  return describe_holdup(*card_, residency_.gateway(), members, Queue::number(queue_.retired()));
}

Result<std::string> Device::holdup() {
  const std::lock_guard lock{mutex_};
  if (queue_.retired() == queue_.submitted()) return "it has been stopped";
  return describe_oldest();
}

void Device::join(Companions& companions) {
  companions_ = &companions;
  interrupted_ = &companions.interrupted;
  queue_.end_ring_at(abi::l1::exchanges);
}

template <class Done>
Result<void> Device::poll_until(Done done, std::chrono::milliseconds timeout,
                                std::unique_lock<std::mutex>* lock) {
  if (done()) return {};
  const Instant start = card_->now();
  for (;;) {
    // Sampled before the poll, so a host that was descheduled still gets one last look.
    const bool expired = card_->now() >= start + timeout;
    FT_TRY(queue_.poll());
    if (done()) return {};
    if (interrupted_->exchange(false))
      return fail(Errc::canceled, "interrupted; unfinished launches were abandoned");
    if (companions_ != nullptr) FT_TRY(companions_->tend(*this));
    if (expired) return timed_out(timeout);
    if (lock != nullptr) lock->unlock();
    Result<void> idled = card_->idle(start);
    if (lock != nullptr) lock->lock();
    if (!idled) return idled;
  }
}

Result<void> Device::outcome_of(Ticket ticket) const {
  const auto range = std::ranges::lower_bound(canceled_, ticket, {}, &std::pair<Ticket, Ticket>::second);
  if (range == canceled_.end() || ticket <= range->first) return {};
  FT_TRY(card_->check_alive());
  return fail(Errc::canceled, "launch {} was abandoned before it finished; launch it again", ticket);
}

Result<void> Device::wait(Ticket ticket, std::chrono::milliseconds timeout) {
  std::unique_lock lock{mutex_};
  if (ticket > queue_.submitted())
    return fail(Errc::invalid, "ticket {} was not given out by this device", ticket);
  Result<void> waited = poll_until([&] { return queue_.retired() >= ticket; }, timeout, &lock);
  if (waited) return outcome_of(ticket);
  if (waited.error().code == Errc::timeout) return waited;
  return give_up(waited.error());
}

Result<void> Device::read_dram(uint32_t bank, uint32_t address, std::span<std::byte> out) {
  if (bank >= topology().banks.size() || !fits_within(address, out.size(), topology().bank_bytes)) {
    return fail(Errc::invalid, "{} bytes at {:#x} of bank {} are outside the card's DRAM", out.size(),
                address, bank);
  }
  if (out.empty()) return {};
  Session session{*this};
  if (has_host_memory()) return session.finish(FT_TRY(session.read_bytes(bank, address, out)));
  FT_TRY(session.finish(0));
  return card_->read(topology().banks[bank].noc0, address, out);
}

Result<void> Device::Session::start_gateway() {
  if (device_.gateway_running_) return {};
  FT_TRY(device_.drain());
  FT_TRY(device_.residency_.start_gateway(queue().mailbox()));
  queue().set_gateway(device_.residency_.gateway());
  device_.gateway_running_ = true;
  return {};
}

Result<void> Device::Session::start(std::span<const NocCoord> cores, uint64_t& generation) {
  if (generation == device_.generation_) return {};
  FT_TRY(start_gateway());
  FT_TRY(device_.residency_.start_workers(cores));
  generation = device_.generation_;
  return {};
}

Result<void> Device::Session::reserve(uint32_t ring_bytes) {
  FT_TRY(start_gateway());
  const Result<void> room =
      device_.poll_until([&] { return queue().reserve(ring_bytes); }, device_.command_timeout_, nullptr);
  if (!room) return device_.give_up(room.error());
  return {};
}

Result<void> Device::Session::finish(Ticket ticket) {
  // Each command gets the whole timeout, so a long transfer that makes progress does not run out of it.
  while (queue().retired() != queue().submitted()) {
    const Ticket before = queue().retired();
    const Result<void> moved =
        device_.poll_until([&] { return queue().retired() != before; }, device_.command_timeout_, nullptr);
    if (!moved) return device_.give_up(moved.error());
  }
  return device_.outcome_of(ticket);
}

Result<Ticket> Device::Session::submit() {
  const Result<Ticket> ticket = queue().submit();
  if (!ticket) return device_.give_up(ticket.error());
  return *ticket;
}

}  // namespace fttt
