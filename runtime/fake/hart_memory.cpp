// A hart's loads and stores, and how it sleeps while it polls.
#include "runtime/fake/hart.hpp"
#include "runtime/fake/tile.hpp"

namespace fttt::fake {
namespace {

constexpr uint32_t word_bytes = sizeof(uint32_t);

uint32_t shift_in_word(uint32_t address) { return address % word_bytes * 8; }

}  // namespace

// False if something else comes first, in which case the hart will run the instruction again.
bool Hart::wait_for_clock() {
  tile_.schedule_coprocessor();
  if (context_.scheduler.try_reach(cycle_)) return true;
  run_at(cycle_);
  return false;
}

bool Hart::fall_asleep() {
  if (!poll_.came_round(pc_, registers_.data(), local_ram_hash_, cycle_)) return false;
  const Poll::Watch* changed = poll_.changed();
  if (changed == nullptr) {
    state_ = State::polling;
    return true;
  }
  const auto watches = poll_.watches();
  const auto misses = [](const Poll::Watch& watch) { return watch.missed; };
  if (cache_.find(changed->address) != nullptr && std::none_of(watches.begin(), watches.end(), misses)) {
    context_.object(HazardKind::stale_cache, culprit(),
                    "polls {:#x} with no fence, and keeps seeing {:#x} where L1 holds {:#x}",
                    changed->address, changed->seen, *changed->word);
    cache_.flush();  // As silicon does by itself, after a hundred hits or so.
  }
  poll_.forget();
  return false;
}

void Hart::stop_polling() {
  cycle_ = poll_.turn_that_notices(cycle_, context_.now());
  if (const uint32_t delay = context_.adversity.hart_delay(); delay != 0) {
    cycle_ = std::max(cycle_, context_.now()) + delay;
  }
  poll_.forget();
  run_at(cycle_);
}

Hart::Step Hart::load(const Instruction& instruction, uint32_t address, uint32_t bytes, uint32_t& value) {
  if (address % bytes != 0) {
    context_.stop(HazardKind::bad_address, culprit(), "misaligned load of {} bytes at {:#x}", bytes, address);
  }
  uint32_t latency = timing::near_load_latency;
  Step step = Step::done;
  if (address < hw::tile::l1_bytes) {
    step = load_l1(address - address % word_bytes, value, latency);
  } else if (const uint32_t offset = address - hw::tile::local_ram; offset < local_ram_bytes_) {
    value = local_ram_[offset / word_bytes];
  } else if (bytes == word_bytes) {
    step = load_register(instruction, address, value, latency);
  } else {
    context_.stop(HazardKind::bad_address, culprit(), "load of {} bytes outside RAM, at {:#x}", bytes,
                  address);
  }
  if (step != Step::done) return step;
  value >>= shift_in_word(address);
  ready_at_[instruction.rd] = cycle_ + latency;
  loads_done_ = std::max(loads_done_, cycle_ + latency);
  return step;
}

inline Hart::Step Hart::load_l1(uint32_t address, uint32_t& value, uint32_t& latency) {
  const uint32_t* cached = cache_.find(address);
  // A load that neither follows a fence nor polls gives the same value if it runs ahead of the clock, unless
  // the program has a race. Races are for the other seeds to find.
  const bool may_race = just_fenced_ || poll_.looping() || context_.adversity.active();
  if (cached == nullptr && may_race && !wait_for_clock()) return Step::retry;
  if (fall_asleep()) return Step::retry;
  just_fenced_ = false;
  if (!unfenced_replies_.empty()) check_reply_fenced(address);
  const uint32_t* word = &tile_.l1()[address / word_bytes];
  value = cached != nullptr ? *cached : *word;
  poll_.watch(word, value, address, cycle_, cached == nullptr);
  if (cached == nullptr) {
    uint64_t& slot_free_at = load_slot_free_at_[l1_loads_++ % timing::l1_loads_in_flight];
    cycle_ = std::max(cycle_, slot_free_at);
    slot_free_at = cycle_ + timing::l1_load_latency - 1;
    cache_.fill(address, tile_.l1().data(), context_.adversity);
    latency = stores_.load_from_l1(address, cycle_) - cycle_;
  }
  return Step::done;
}

Hart::Step Hart::load_register(const Instruction& instruction, uint32_t address, uint32_t& value,
                               uint32_t& latency) {
  if (address == hw::tile::tensix_done) {
    latency = timing::drain_load_latency;
    value = static_cast<uint32_t>(context_.garbage.next());
    return drain(instruction);
  }
  if (!wait_for_clock()) return Step::retry;
  latency = timing::register_load_latency;
  if (Tile::is_semaphore(address)) tensix_thread();
  if (Tile::is_restless(address)) {
    poll_.forget();
    value = tile_.read_register(address, culprit());
    return Step::done;
  }
  if (fall_asleep()) return Step::retry;
  const uint32_t& word = tile_.read_register(address, culprit());
  poll_.watch(&word, word, address, cycle_);
  value = word;
  return Step::done;
}

Hart::Step Hart::store(uint32_t address, uint32_t bytes, uint32_t value) {
  if (address % bytes != 0) {
    context_.stop(HazardKind::bad_address, culprit(), "misaligned store of {} bytes at {:#x}", bytes,
                  address);
  }
  const uint32_t mask = ~0U >> (word_bytes - bytes) * 8 << shift_in_word(address);
  const uint32_t placed = value << shift_in_word(address) & mask;
  if (address < hw::tile::l1_bytes) return store_l1(address, mask, placed);
  if (const uint32_t offset = address - hw::tile::local_ram; offset < local_ram_bytes_) {
    store_local(offset / word_bytes, (local_ram_[offset / word_bytes] & ~mask) | placed, cycle_);
    return Step::done;
  }
  if (bytes != word_bytes) {
    context_.stop(HazardKind::bad_address, culprit(), "store of {} bytes outside RAM, at {:#x}", bytes,
                  address);
  }
  return store_register(address, value);
}

Hart::Step Hart::store_l1(uint32_t address, uint32_t mask, uint32_t value) {
  if (!wait_for_clock()) return Step::retry;
  cache_.drop(address);
  cycle_ = stores_.store_to_l1(address, pc_, cycle_);
  uint32_t& word = tile_.l1()[address / word_bytes];
  if ((word & mask) == value) {
    // Nobody can tell, so a loop that keeps storing what is there already may still sleep.
    poll_.watch(&word, word, address, cycle_);
    return Step::done;
  }
  word = (word & ~mask) | value;
  poll_.forget();
  cycle_ = std::max(cycle_, context_.now()) + context_.adversity.hart_delay();
  tile_.l1_changed(address, 1, culprit());
  return Step::done;
}

Hart::Step Hart::store_register(uint32_t address, uint32_t value) {
  if (address == hw::tile::tensix_push) return push(value, false);
  if (address == hw::tile::tensix_done) {
    tensix_thread();
    pushed_since_drain_store_ = false;
    stores_.store_elsewhere(cycle_);
    return Step::done;
  }
  if (Tile::is_semaphore(address)) tensix_thread();
  if (!tile_.is_idle_initiator_field(address) && !wait_for_clock()) return Step::retry;
  poll_.forget();
  cycle_ = std::max(cycle_, context_.now());
  stores_.store_elsewhere(cycle_);
  tile_.write_register(address, value, culprit(), this);
  return in_reset() ? Step::stop : Step::done;
}

void Hart::check_stores_landed(uint32_t address, uint32_t bytes) {
  const StoreQueue::Store* store = stores_.find_unconfirmed(address, bytes, cycle_);
  if (store == nullptr) return;
  context_.object(
      HazardKind::store_overtaken, culprit(),
      "sends {:#x}, where the store at pc {:#x} may not have landed; load the word back and use it",
      store->address, store->pc);
}

void Hart::expect_reply(uint32_t address, uint32_t bytes) {
  constexpr size_t most_watched = 4;
  if (unfenced_replies_.size() == most_watched) unfenced_replies_.erase(unfenced_replies_.begin());
  unfenced_replies_.push_back({address, bytes, pc_});
}

void Hart::forget_landed_replies() {
  std::erase_if(unfenced_replies_, [this](const Reply& reply) {
    for (uint32_t noc = 0; noc < noc_count; ++noc) {
      for (const Packet* packet : tile_.niu(noc).in_flight()) {
        if (!packet->carries_data() && packet->destination.address == reply.address) return false;
      }
    }
    return true;
  });
}

// Whether the line happens to be in the cache is an accident of the code around, so it is not asked.
void Hart::check_reply_fenced(uint32_t address) {
  for (const Reply& reply : unfenced_replies_) {
    if (address - reply.address >= reply.bytes) continue;
    return context_.object(
        HazardKind::stale_cache, culprit(),
        "loads {:#x} with no fence since the reply to its request at pc {:#x}; wait for the "
        "reply, then fence",
        address, reply.pc);
  }
}

std::string Hart::describe() const {
  constexpr size_t most_shown = 4;
  const std::string who = fmt::format("{} at pc {:#x}", name_of(id_), pc_);
  if (state_ == State::reset) return fmt::format("{} is in reset", name_of(id_));
  if (tile_.stalled()) return who + " is stalled";
  if (state_ == State::running) return who + " is running";
  if (state_ != State::polling) return who + " waits for its Tensix thread";
  if (poll_.watches().empty()) return who + " loops for ever";

  std::string text = who + " polls";
  std::vector<uint32_t> shown;
  for (const Poll::Watch& watch : poll_.watches()) {
    if (std::find(shown.begin(), shown.end(), watch.address) != shown.end()) continue;
    if (shown.size() == most_shown) return text + " and more";
    text += fmt::format("{} {} = {:#x}", shown.empty() ? "" : ",", Tile::describe_address(watch.address),
                        watch.seen);
    shown.push_back(watch.address);
  }
  return text;
}

}  // namespace fttt::fake
