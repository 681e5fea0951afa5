#include "firmware/rt/chain.hpp"

namespace fttt::rt {
namespace {

constexpr uint32_t pieces_in_flight = 4;
static_assert(pieces_in_flight <= abi::max_loads_in_flight);

}  // namespace

void Chain::begin(const abi::RelayStep& step, const abi::Buffer& ring, uint32_t first_tile,
                  uint32_t neighbours) {
  step_ = &step;
  ring_ = &ring;
  link_ = &mailbox().links[command_slot()][flow_];
  first_tile_ = first_tile;
  upstream_ = neighbours & 0xFFFF;
  downstream_ = neighbours >> 16;
  next_ = {0, 0, 0, 0};
  has_more_ = step.rows != 0;
}

bool Chain::can_read() const {
  // A bank serves in order, so a head that fetches x for later passes would only keep stores waiting.
  const bool is_early = upstream_ == 0 && next_.pass_row != 0 && step_->is_in_parts == 0;
  if (!has_more_ || issued_.count - landed_ >= (is_early ? 1 : pieces_in_flight)) return false;
  FT_GUARD(if (upstream_ != 0 && peek(link_->offered.value) == issued_.count) return false);
  const uint32_t overwritten = issued_.count + 1 - step_->slots;
  FT_GUARD(if (downstream_ != 0 && !abi::reached(peek(link_->copied.value), overwritten)) return false);
  return abi::reached(peek(mailbox().progress.flow[flow_].freed), overwritten);
}

void Chain::pass() {
  const abi::RelayStep& step = *step_;
  issued_.advance(step.slots);
  if (++next_.row != abi::pass_rows && next_.pass_row + next_.row != step.rows) return;
  next_.row = 0;
  next_.k_tile += abi::piece_tiles;
  if (next_.k_tile < step.k_tiles) return;
  next_.k_tile = 0;
  if (++next_.repeat != step.repeats) return;
  next_.repeat = 0;
  next_.pass_row += abi::pass_rows;
  has_more_ = next_.pass_row < step.rows;
}

void Chain::land(Noc& noc) {
  if (landed_ == issued_.count) return;
  FT_GUARD(if (!noc.have_landed(id_of(landed_))) return );
  if (downstream_ != 0) noc.increment(downstream_, address_of(&link_->offered), mailbox().discarded);
  poke(mailbox().progress.flow[flow_].landed, ++landed_);
  if (upstream_ != 0) noc.increment(upstream_, address_of(&link_->copied), mailbox().discarded);
}

bool Chain::await_copies(Hart& hart) const {
  return downstream_ == 0 || hart.await_count(abi::Wait::members, link_->copied.value, landed_);
}

bool Chain::clear(Hart& hart) const {
  if (!await_copies(hart)) return false;
  poke(link_->offered.value, 0U);
  publish(link_->copied.value, 0);
  return true;
}

}  // namespace fttt::rt
