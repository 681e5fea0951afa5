#include "runtime/cards/list.hpp"

#include <cstring>
#include <numeric>

namespace fttt::cards {
namespace {

static_assert(abi::max_cards == max_listed_cards && abi::exchange::shared_bytes <= shared_pages_bytes);

// Just short of wrapping, so that every run of some length crosses it.
constexpr uint32_t round_before_the_first = UINT32_MAX - 32;
// While some card waits for another, this often they are all asked whether they still answer.
constexpr std::chrono::milliseconds pulse_period{10};

// Each lock is only tried, so nobody ever waits for one. In one order, of two processes that want the same
// cards one gets them all.
Result<std::vector<std::unique_ptr<Card>>> take_ownership(std::span<const std::shared_ptr<Slot>> slots) {
  std::vector<size_t> order(slots.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) { return slots[index]->name(); });
  std::vector<std::unique_ptr<Card>> cards(slots.size());
  std::string last_name;
  for (const size_t index : order) {
    auto card = Card::open(slots[index]);
    const bool is_repeated = std::exchange(last_name, slots[index]->name()) == slots[index]->name();
    if (!card && is_repeated && card.error().code == Errc::busy)
      return fail(Errc::invalid, "{} is in the list twice", last_name);
    cards[index] = FT_TRY(std::move(card));
  }
  return cards;
}

}  // namespace

Result<std::shared_ptr<Device>> List::open(std::span<const std::shared_ptr<Slot>> slots,
                                           std::span<const std::byte> image) {
  const auto list = std::make_shared<List>();
  for (std::unique_ptr<Card>& card : FT_TRY(take_ownership(slots))) {
    const std::string name = card->slot()->name();
    auto device = Device::open(std::move(card), image);
    if (!device) return in_context(name, device.error());
    (*device)->join(*list);
    list->banks_.push_back((*device)->topology().banks.size());
    list->cards_.push_back(std::move(*device));
  }
  list->shared_ = FT_TRY(map_shared_pages());
  for (abi::SharedPage::Word& word : list->page().sent) word.value = round_before_the_first;
  list->next_round_ = round_before_the_first + 1;
  list->can_exchange_ = list->share_memory();
  return std::shared_ptr<Device>{list, list->cards_.front().get()};
}

Result<void> List::share_memory() {
  for (uint32_t card = 0; card < cards_.size(); card++) {
    if (!cards_[card]->has_host_memory()) {
      return fail(Errc::unsupported, "cards exchange results through host memory, which {} cannot reach",
                  name_of(card));
    }
    const Result<HostMemory> memory = cards_[card]->card().share_host_memory(shared_);
    if (!memory) {
      return fail(
          Errc::unsupported,
          "cards exchange results through memory that they share, which {} cannot reach ({}); turn the "
          "IOMMU on, or transparent huge pages",
          name_of(card), memory.error().message);
    }
    shared_addresses_.push_back(memory->noc_address);
  }
  return {};
}

std::string card_name(uint32_t place, const Slot& slot) {
  constexpr std::array<std::string_view, abi::max_cards> places = {"first", "second", "third",   "fourth",
                                                                   "fifth", "sixth",  "seventh", "eighth"};
  return fmt::format("the {} card ({})", places[place], slot.name());
}

uint64_t List::launches() {
  const std::lock_guard lock{mutex_};
  return completed_;
}

void List::set_command_timeout(std::chrono::milliseconds timeout) {
  command_timeout_ = timeout;
  for (const auto& card : cards_) card->set_command_timeout(timeout);
}

uint32_t List::sent_by(uint32_t card) const {
  return std::atomic_ref{page().sent[card].value}.load(std::memory_order_acquire);
}

uint32_t List::slowest_card(uint32_t if_level) const {
  uint32_t slowest = if_level;
  for (uint32_t card = 0; card < cards_.size(); card++) {
    if (!abi::reached(sent_by(card), sent_by(slowest))) slowest = card;
  }
  return slowest;
}

Result<void> List::check_all_alive() {
  for (uint32_t card = 0; card < cards_.size(); card++) {
    if (const Result<void> alive = cards_[card]->card().check_alive(); !alive)
      return in_context(name_of(card), alive.error());
  }
  return {};
}

// While all goes well, this only reads host memory.
Result<void> List::tend(Device& waited) {
  const Instant now = waited.card().now();
  for (uint32_t index = 0; index < cards_.size(); index++) {
    Card& card = cards_[index]->card();
    if (card.now() < now)
      FT_TRY(card.idle(card.now() - (now - card.now())));  // A simulator with its own clock.
    const std::atomic_ref dozing{page().dozing[index].value};
    if (dozing.load(std::memory_order_acquire) == 0) continue;
    if (abi::reached(sent_by(slowest_card(index)), sent_by(index))) {
      const uint32_t xy = dozing.exchange(0);
      const NocCoord gateway{static_cast<uint16_t>(xy % hw::grid::coordinate_limit),
                             static_cast<uint16_t>(xy / hw::grid::coordinate_limit)};
      if (xy != 0) FT_TRY(card.write32(gateway, abi::l1::mailbox + offsetof(abi::GatewayMailbox, wake), 1));
    } else if (now >= last_pulse_.load() + pulse_period) {
      last_pulse_ = now;
      FT_TRY(check_all_alive());
    }
  }
  return {};
}

// The card that was waited for is seldom the one at fault.
Error List::explain(uint32_t card, const Error& error, std::chrono::milliseconds timeout) {
  if (const Result<void> alive = check_all_alive(); !alive) return alive.error();
  if (error.code == Errc::canceled) return {error.code, "interrupted; unfinished launches were abandoned"};
  if (error.code != Errc::timeout) return in_context(name_of(card), error).value();
  const uint32_t slowest = slowest_card(card);
  const Result<std::string> holdup = cards_[slowest]->holdup();
  return {error.code,
          fmt::format("launch {} has not finished after {} ms, because of {}: {}", retired_ + 1,
                      timeout.count(), name_of(slowest), holdup ? *holdup : holdup.error().message)};
}

void List::retire_oldest() {
  const Launch& launch = oldest();
  for (const auto& [offset, to, rows, row_bytes, stride_bytes] : launch.columns) {
    for (size_t row = 0; row < rows; row++)
      std::memcpy(to + row * stride_bytes, &launch.landing[offset + row * row_bytes], row_bytes);
  }
  for (const auto& [map, values, format, rows, columns] : launch.corrections) {
    for (uint64_t row = 0; row < rows; row++) mark_non_finite(*map, row * columns, columns, values, format);
  }
  completed_++;
  // One launch at a time always finds the first record, whose memory is allocated by then.
  first_launch_ = ++retired_ == submitted_ ? 0 : (first_launch_ + 1) % launches_.size();
}

Result<void> List::stop() {
  Result<void> stopped;
  for (uint32_t card = 0; card < cards_.size(); card++) {
    if (const Result<void> aborted = cards_[card]->abort(); !aborted && stopped)
      stopped = in_context(name_of(card), aborted.error());
  }
  for (abi::SharedPage::Word& word : page().dozing) std::atomic_ref{word.value}.store(0);
  const auto has_finished = [&](const Launch& launch) {
    for (uint32_t card = 0; card < cards_.size(); card++) {
      if (!cards_[card]->wait(launch.tickets[card], {})) return false;
    }
    return true;
  };
  while (retired_ != submitted_ && has_finished(oldest())) retire_oldest();
  if (retired_ != submitted_) canceled_.emplace_back(retired_, submitted_);
  retired_ = submitted_;
  first_launch_ = 0;
  // The cards may have got to different rounds. From here on they are level, and ahead of any abandoned one.
  for (abi::SharedPage::Word& word : page().sent) std::atomic_ref{word.value}.store(next_round_ - 1);
  return stopped;
}

Failure List::give_up(uint32_t card, const Error& error) {
  const Error explained = explain(card, error, command_timeout_);
  static_cast<void>(stop());  // If this fails too, that card's next start tries again.
  return Failure{explained};
}

Result<void> List::abort() {
  interrupted.store(true);  // A thread that waits for room holds the lock.
  const std::lock_guard lock{mutex_};
  return stop();
}

Result<void> List::await_oldest(Instant start, std::chrono::milliseconds timeout,
                                std::unique_lock<std::mutex>* lock) {
  using std::chrono::milliseconds;
  const Ticket before = retired_;
  const auto tickets = oldest().tickets;
  for (uint32_t card = 0; card < cards_.size(); card++) {
    const auto left = std::chrono::ceil<milliseconds>(start + timeout - cards_.front()->card().now());
    if (lock != nullptr) lock->unlock();
    Result<void> waited =
        cards_[card]->wait(tickets[card], std::max(left, std::min(timeout, milliseconds{1})));
    if (lock != nullptr) lock->lock();
    const bool is_late = !waited && waited.error().code == Errc::timeout;
    if (!waited && !is_late && retired_ < submitted_ &&
        (retired_ == before || waited.error().code != Errc::canceled))
      return give_up(card, waited.error());
    if (retired_ != before) return {};  // Another thread has dealt with it.
    if (!is_late) continue;
    if (lock == nullptr) return give_up(card, waited.error());
    if (timeout.count() == 0) return fail(Errc::timeout, "launch {} has not finished yet", before + 1);
    const Error explained = explain(card, waited.error(), timeout);
    if (explained.code != Errc::timeout) static_cast<void>(stop());
    return Failure{explained};
  }
  retire_oldest();
  return {};
}

Result<void> List::outcome_of(Ticket ticket) {
  const auto range = std::ranges::lower_bound(canceled_, ticket, {}, &std::pair<Ticket, Ticket>::second);
  if (range == canceled_.end() || ticket <= range->first) return {};
  FT_TRY(check_all_alive());
  return fail(Errc::canceled, "launch {} was abandoned before it finished; launch it again", ticket);
}

Result<void> List::wait(Ticket ticket, std::chrono::milliseconds timeout) {
  std::unique_lock lock{mutex_};
  if (ticket > submitted_) return fail(Errc::invalid, "ticket {} was not given out by this device", ticket);
  const Instant start = cards_.front()->card().now();
  while (retired_ < ticket) FT_TRY(await_oldest(start, timeout, &lock));
  return outcome_of(ticket);
}

Result<void> List::on_each(const std::function<Result<void>(uint32_t, Device&)>& work) {
  Session session{*this};
  FT_TRY(session.finish());
  for (uint32_t card = 0; card < cards_.size(); card++) {
    const Result<void> done = work(card, *cards_[card]);
    if (done) continue;
    const Errc code = done.error().code;
    return code == Errc::invalid || code == Errc::permission ? done : in_context(name_of(card), done.error());
  }
  return {};
}

Result<Launch*> List::Session::reserve() {
  if (list_.submitted_ - list_.retired_ == list_.launches_.size())
    FT_TRY(list_.await_oldest(list_.cards_.front()->card().now(), list_.command_timeout_, nullptr));
  Launch& launch =
      list_.launches_[(list_.first_launch_ + list_.submitted_ - list_.retired_) % list_.launches_.size()];
  launch.tickets = {};
  launch.columns.clear();
  launch.corrections.clear();
  return &launch;
}

void List::Session::make_room(size_t landing_bytes, size_t columns) {
  constexpr size_t most_bytes = 64 << 20;  // A launch with more is too long for an allocation to matter.
  if (list_.retired_ != list_.submitted_ || landing_bytes > most_bytes) return;
  list_.oldest().landing.reserve(landing_bytes);
  list_.oldest().columns.reserve(columns);
}

abi::ExchangeScalars List::Session::scalars_for(uint32_t card) const {
  const uint64_t address = list_.can_exchange_ ? list_.shared_addresses_[card] : 0;
  return {list_.next_round_, static_cast<uint32_t>(address), static_cast<uint32_t>(address >> 32)};
}

Ticket List::Session::submit(uint32_t rounds) {
  list_.next_round_ += rounds;
  return ++list_.submitted_;
}

Result<void> List::Session::finish() {
  while (list_.retired_ != list_.submitted_)
    FT_TRY(list_.await_oldest(list_.cards_.front()->card().now(), list_.command_timeout_, nullptr));
  return {};
}

}  // namespace fttt::cards
