#include "firmware/rt/exchange.hpp"

namespace fttt::rt {
namespace {

// About 3 ms. A card that is later than that has probably failed.
constexpr uint32_t polls_before_dozing = 4096;

// What follows the slots in the gateway's L1.
struct ExchangePage {
  abi::SharedPage::Word sent[abi::max_cards];  // As last read.
  abi::Line round, own_xy;                     // The sources of this card's two words.
  uint8_t holders[2 * abi::core_numbers + 2 * sizeof(abi::Line)];
};
static_assert(sizeof(ExchangePage) <= abi::exchange::gateway_bytes - abi::exchange::slots_bytes);

class Exchanger {
 public:
  Exchanger(Hart& hart, Noc& noc, const abi::Command& command, const abi::ExchangeStep& step, uint32_t rounds)
      : hart_{hart},
        noc_{noc},
        command_{command},
        step_{step},
        source_{in_command<abi::TensorPlace>(command.tensors)[step.source]},
        target_{in_command<abi::TensorPlace>(command.tensors)[step.target]} {
    const auto& scalars = *in_command<abi::ExchangeScalars>(sizeof command + sizeof(uint32_t) * step.scalars);
    first_round_ = scalars.first_round + rounds;
    shared_ = uint64_t{scalars.shared_high} << 32 | scalars.shared_low;
  }

  // The cores that hold results in L1 are listed in the executable, which only members have.
  void fetch_holders() {
    noc_.read(postings()->member_xy,
              abi::l1::launch + command_.holders - command_.holders % sizeof(abi::Line),
              address_of(page().holders), sizeof page().holders);
    FT_GUARD(noc_.await_reads());
  }

  // One round is read from the host while the next is written there, and the one after that is gathered.
  bool run(uint32_t rounds) {
    gather(0);
    FT_GUARD(noc_.await_reads());
    send(0);
    if (rounds > 1) {
      keep(0);
      gather(1);
    }
    for (uint32_t round = 0; round < rounds; round++) {
      if (!await_cards(round)) return false;
      if (rounds > 1) FT_GUARD(noc_.await_writes());
      for (uint32_t card = 0; card < cards_; card++) {
        if (card != card_)
          noc_.read(host_xy_, shared_slot(card, round), own_slot(card, round), bytes_of(card, round));
      }
      if (rounds == 1) keep(0);
      if (round + 1 < rounds) {
        send(round + 1);
        keep(round + 1);
      }
      if (round + 2 < rounds) gather(round + 2);
      for (uint32_t card = 0; card < cards_; card++) {
        if (card != card_) scatter(card, round);
      }
      flush_once_read();
    }
    FT_GUARD(noc_.await_writes());
    noc_.flag_members(&mailbox().one, postings(), command_.member_count,
                      abi::l1::mailbox + offsetof(abi::WorkerMailbox, exchanged));
    return true;
  }

 private:
  static abi::GatewayMailbox& mailbox() { return at<abi::GatewayMailbox>(abi::l1::mailbox); }
  static ExchangePage& page() { return at<ExchangePage>(abi::l1::exchanges + abi::exchange::slots_bytes); }

  template <class Record>
  const Record* in_command(uint32_t offset) const {
    return &at<const Record>(address_of(&command_) + offset);
  }
  const abi::Posting* postings() const { return in_command<abi::Posting>(command_.postings); }

  uint32_t own_slot(uint32_t card, uint32_t round) const {
    return abi::l1::exchanges + (card == card_ && round % 2 != 0 ? cards_ : card) * slot_bytes_;
  }
  uint64_t shared_slot(uint32_t card, uint32_t round) const {
    const uint32_t set = (first_round_ + round) % abi::exchange::slot_sets;
    return shared_ + (sizeof(abi::SharedPage) + set * abi::exchange::slots_bytes + card * slot_bytes_);
  }

  uint32_t tiles_of(uint32_t card, uint32_t round) const {
    const uint32_t all = step_.columns_of(card) * step_.tile_rows, before = round * round_tiles_;
    return all <= before ? 0 : all - before < round_tiles_ ? all - before : round_tiles_;
  }
  uint32_t bytes_of(uint32_t card, uint32_t round) const {
    return tiles_of(card, round) * target_.tile_bytes;
  }

  // Between a slot and consecutive tiles: it reads the source, and writes the target. Of regular stripes,
  // only the first is found by dividing, which is slow.
  [[gnu::noinline, gnu::flatten]] void move(const abi::TensorPlace& given, uint32_t first, uint32_t tiles,
                                            uint32_t slot) {
    const abi::TensorPlace place = given;
    const uint16_t* xy = place.spread == abi::Spread::members ? holders_ : command_.bank_xy[noc_.index()];
    const bool is_striped = place.spread == abi::Spread::members || place.spread == abi::Spread::stripes;
    abi::Shard run{0, place.address + first * place.tile_bytes, tiles};
    if (is_striped) run = abi::stripe_at(place, first, tiles);
    while (tiles != 0) {
      if (place.spread == abi::Spread::shards) run = abi::shard_at(place, first, tiles);
      if (place.spread == abi::Spread::scattered) run = abi::stripe_at(place, first, tiles);
      const uint32_t bytes = run.tiles * place.tile_bytes;
      const uint32_t far = place.spread == abi::Spread::ring ? noc_.own_xy() : xy[run.bank];
      if (&given == &target_) {
        if (write_count_ == most_writes) flush_once_read();
        writes_[write_count_++] = {slot, far, run.address, bytes};
      } else {
        noc_.read(far, run.address, slot, bytes);
      }
      slot += bytes;
      first += run.tiles;
      tiles -= run.tiles;
      run.address += bytes;
      if (++run.bank == place.banks) {
        run.bank = 0;
      } else {
        run.address -= place.shard_tiles * place.tile_bytes;
      }
      run.tiles = tiles < place.shard_tiles ? tiles : place.shard_tiles;
    }
  }

  [[gnu::noinline, gnu::flatten]] void flush() {
    for (uint32_t index = 0; index < write_count_; index++)
      noc_.write(writes_[index].from, writes_[index].xy, writes_[index].to, writes_[index].bytes);
    write_count_ = 0;
  }

  void flush_once_read() {
    FT_GUARD(noc_.await_reads());
    flush();
  }

  void gather(uint32_t round) {
    move(source_, round * round_tiles_, tiles_of(card_, round), own_slot(card_, round));
  }

  [[gnu::noinline]] void scatter(uint32_t card, uint32_t round) {
    const uint32_t width = step_.columns_of(card);
    uint32_t slot = own_slot(card, round);
    for (uint32_t tile = round * round_tiles_, left = tiles_of(card, round); left != 0;) {
      const uint32_t row = tile / width, column = tile - row * width;
      const uint32_t tiles = width - column < left ? width - column : left;
      move(target_, row * step_.edges[cards_] + step_.edges[card] + column, tiles, slot);
      slot += tiles * target_.tile_bytes;
      tile += tiles;
      left -= tiles;
    }
  }

  // This card's own tiles go to the target too.
  void keep(uint32_t round) {
    scatter(card_, round);
    flush();
  }

  void tell(abi::Line& source, uint32_t value, uint32_t words_offset) {
    publish(source.value, value);
    noc_.write(address_of(&source), host_xy_,
               shared_ + (words_offset + card_ * sizeof(abi::SharedPage::Word)), sizeof value);
  }

  // Writes to the host keep their order, so the number needs no wait for the tiles' acknowledgements.
  [[gnu::noinline]] void send(uint32_t round) {
    noc_.write(own_slot(card_, round), host_xy_, shared_slot(card_, round), bytes_of(card_, round));
    tell(page().round, first_round_ + round, offsetof(abi::SharedPage, sent));
  }

  bool all_have_sent(uint32_t round) const {
    for (uint32_t card = 0; card < cards_; card++) {
      if (!abi::reached(peek(page().sent[card].value), first_round_ + round)) return false;
    }
    return true;
  }

  // No read is under way when it returns.
  bool await_cards(uint32_t round) {
    for (uint32_t polls = 1;; polls++) {
      noc_.read(host_xy_, shared_ + offsetof(abi::SharedPage, sent), address_of(page().sent),
                sizeof page().sent);
      FT_GUARD(noc_.await_reads());
      if (Hart::stop_requested()) return false;
      if (all_have_sent(round)) return true;
      if (polls % polls_before_dozing != 0) continue;
      tell(page().own_xy, noc_.own_xy(), offsetof(abi::SharedPage, dozing));
      if (!hart_.take_flag(abi::Wait::cards, mailbox().wake.value)) return false;
    }
  }

  Hart& hart_;
  Noc& noc_;
  const abi::Command& command_;
  const abi::ExchangeStep& step_;
  const abi::TensorPlace &source_, &target_;
  const uint16_t* holders_ = &at<uint16_t>(address_of(page().holders) + command_.holders % sizeof(abi::Line));
  uint32_t card_ = step_.card, cards_ = step_.cards;
  uint32_t host_xy_ = mailbox().host_xy;
  uint32_t slot_bytes_ = abi::exchange::slot_bytes(cards_), round_tiles_ = slot_bytes_ / target_.tile_bytes;
  uint32_t first_round_;
  uint64_t shared_;
  // Writes to the target are worked out while their tiles are on the way.
  static constexpr uint32_t most_writes = 24;
  struct {
    uint32_t from, xy, to, bytes;
  } writes_[most_writes];
  uint32_t write_count_ = 0;
};

}  // namespace

[[gnu::noinline]] bool exchange_at_gateway(Hart& hart, Noc& noc, const abi::Command& command,
                                           const abi::ExchangeStep& step, uint32_t& rounds) {
  Exchanger exchanger{hart, noc, command, step, rounds};
  if (rounds == 0) exchanger.fetch_holders();
  const uint32_t more = abi::exchange::rounds(
      step, (&at<abi::TensorPlace>(address_of(&command) + command.tensors))[step.target].tile_bytes);
  rounds += more;
  return exchanger.run(more);
}

}  // namespace fttt::rt
