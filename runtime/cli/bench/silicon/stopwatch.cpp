#include "runtime/cli/bench/silicon/stopwatch.hpp"

#include "runtime/noc/card.hpp"

namespace fttt::bench::in_core {
namespace {

constexpr uint32_t start_word = 0x2'0000, stop_word = 0x2'0010;

Result<void> start_guest(Card& card, const Guest& guest) {
  const auto hart = static_cast<uint32_t>(guest.hart);
  const Code image = set(clock, hw::tile::cycles_low) + guest.code + for_ever({});
  FT_TRY(card.write(guest.core, hw::tile::default_reset_pc[hart], std::as_bytes(std::span{image.words})));
  const uint32_t in_reset = FT_TRY(card.read32(guest.core, hw::tile::soft_reset));
  return card.write32(guest.core, hw::tile::soft_reset, in_reset & ~hw::tile::reset_bit[hart]);
}

Result<uint32_t> await_stamp(Card& card, uint32_t address) {
  constexpr std::chrono::milliseconds patience{10};
  const Instant since = card.now();
  while (card.now() - since < patience) {
    if (const uint32_t cycle = FT_TRY(card.read32(timed_core, address)); cycle != 0) return cycle;
    FT_TRY(card.idle(since));
  }
  return fail(Errc::timeout, "its guest program did not finish in {} simulated milliseconds",
              patience.count());
}

Result<double> time_turns(const Loop& timed, uint32_t turns) {
  std::vector<Guest> guests = timed.helpers;
  guests.push_back({timed.hart, timed.setup + drain() + read_clock() + save_start() +
                                    loop(turns_left, turns, timed.body) + drain() + fence() + read_clock() +
                                    save_stop()});
  return time_guests(guests);
}

}  // namespace

Code read_clock() { return lw(stamp, clock); }
Code save_start() { return store_at(start_word, stamp); }
Code save_stop() { return store_at(stop_word, stamp); }

Result<double> time_guests(const std::vector<Guest>& guests) {
  const std::unique_ptr<Card> card = FT_TRY(Card::open("fake"));
  for (const uint32_t address : {start_word, stop_word}) FT_TRY(card->write32(timed_core, address, 0));
  for (const Guest& guest : guests) FT_TRY(start_guest(*card, guest));
  const uint32_t stop = FT_TRY(await_stamp(*card, stop_word));
  return stop - FT_TRY(await_stamp(*card, start_word));
}

Result<double> cycles_per_operation(const Loop& timed) {
  const double shorter = FT_TRY(time_turns(timed, timed.turns));
  const double longer = FT_TRY(time_turns(timed, 2 * timed.turns));
  return ((longer - shorter) / timed.turns - timed.uncounted_cycles) / timed.operations;
}

void ProbeList::add(Use use, const std::string& name, double published,
                    std::function<Result<double>()> model) {
  probes_.push_back({.name = part_ + ": " + name,
                     .unit = "cycles",
                     .published = published,
                     .source = "boopdotpng/blackhole-py, " + source_,
                     .set_aside = use == Use::set_aside,
                     .fitted = use == Use::fitted,
                     .model = std::move(model)});
}

void ProbeList::add(Use use, const std::string& name, double published, const Loop& timed) {
  add(use, name, published, [timed] { return cycles_per_operation(timed); });
}

}  // namespace fttt::bench::in_core
