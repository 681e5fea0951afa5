// Deals attention to the members, by the lengths that this launch gives. Every hart makes the same search.
//
// A piece of the first phase is one span for one row's group of query heads. It goes to one of the members
// beside the bank that holds the span, in turn. A piece of the second phase merges all the spans of such a
// group, unless it has only one.
//
// A graph of many rows has one phase. Its piece is a block of rows and a group of query heads, and goes
// through every span that any of those rows attends to.
#include "firmware/rt/roles.hpp"
#include "kernels/attention/spans.hpp"

namespace fttt::kernel {
namespace {

namespace variable = abi::variable;

constexpr uint32_t not_begun = UINT32_MAX;

uint32_t count_of(uint32_t positions, uint32_t unit) { return (positions + unit - 1) / unit; }

void describe_span(rt::Walker& walker, const abi::SearchStep& step, uint32_t row, uint32_t first_span,
                   uint32_t span) {
  const abi::CacheRecord& cache = step.cache;
  const uint32_t length = rt::scalar(cache.lengths + row),
                 positions = within(length, span * abi::span_positions);
  const uint32_t settled =
      within(rt::scalar(step.settled + row), span * abi::span_positions) / abi::block_positions;
  const uint32_t tile = cache.first_tile(first_span + span);
  walker.set_variable(variable::row, row);
  walker.set_variable(variable::span, span);
  walker.set_variable(variable::cache_tile, tile);
  walker.set_variable(variable::cache_limit,
                      tile + count_of(positions, abi::page_positions) * cache.page_tiles());
  walker.set_variable(variable::positions, positions);
  walker.set_variable(variable::whole_faces, positions / face_positions);
  walker.set_variable(variable::settled_blocks, settled);
  walker.set_variable(variable::fresh_blocks, count_of(positions, abi::block_positions) - settled);
  walker.set_variable(variable::only_span, length <= abi::span_positions ? 1 : 0);
  walker.set_variable(variable::other_spans, length <= abi::span_positions ? 0 : 1);
}

bool next_row_span(rt::Walker& walker, const abi::SearchStep& step) {
  const abi::CacheRecord cache = step.cache;
  const uint32_t banks = step.banks, bank = walker.variable(step.bank_variable);
  const uint32_t rotation = step.rotation_spans, groups = step.head_groups;
  uint32_t row = 0, head = 0, span = not_begun, group = 0, turn = walker.variable(step.turn_variable);
  if (step.is_first == 0) {
    row = walker.variable(variable::row);
    head = walker.variable(variable::head);
    span = walker.variable(variable::span);
    group = walker.variable(variable::head_group) + 1;
    turn = walker.variable(step.takers_variable) - 1;
  }
  for (; row < step.rows; row++, head = 0) {
    const uint32_t spans = count_of(rt::scalar(cache.lengths + row), abi::span_positions);
    if (spans == 0) continue;
    uint32_t first_span = cache.first_span(rt::scalar(cache.slots + row), head);
    for (; head < cache.heads; head++, first_span += cache.spans, span = not_begun) {
      if (span == not_begun) {
        const uint32_t first_bank = (first_span + first_span / rotation) % banks;
        span = bank >= first_bank ? bank - first_bank : bank + banks - first_bank;
      }
      for (; span < spans; span += banks, group = 0) {
        if (turn >= groups - group) {
          turn -= groups - group;
          continue;
        }
        walker.set_variable(variable::head, head);
        walker.set_variable(variable::head_group, group + turn);
        describe_span(walker, step, row, first_span, span);
        return true;
      }
    }
  }
  return false;
}

bool next_heads(rt::Walker& walker, const abi::SearchStep& step) {
  const uint32_t row_pieces = step.cache.heads * step.head_groups;
  uint32_t turn =
      step.is_first != 0 ? walker.variable(variable::member) : walker.variable(variable::turn) + step.members;
  for (; turn < step.rows * row_pieces; turn += step.members) {
    const uint32_t row = turn / row_pieces;
    const uint32_t length = rt::scalar(step.cache.lengths + row);
    if (length <= abi::span_positions) continue;
    walker.set_variable(variable::turn, turn);
    walker.set_variable(variable::row, row);
    walker.set_variable(variable::head, 0);
    walker.set_variable(variable::head_group, turn - row * row_pieces);
    walker.set_variable(variable::span, (length - 1) / abi::span_positions);
    return true;
  }
  return false;
}

// Moves on to the block's next span, which may be the first of another slot.
bool next_block_span(rt::Walker& walker, const abi::SearchStep& step) {
  const abi::CacheRecord cache = step.cache;
  uint32_t span = walker.variable(variable::span) + 1;
  if (span * abi::span_positions >= walker.variable(variable::longest)) {
    uint32_t left = walker.variable(variable::rows_left), slot = not_begun, longest = 0;
    uint32_t shortest = walker.variable(variable::longest) == 0 ? UINT32_MAX : 0;
    for (uint32_t bit = 1, row = walker.variable(variable::row); bit != 0 && bit <= left; bit <<= 1, row++) {
      if ((left & bit) == 0) continue;
      const uint32_t length = rt::scalar(cache.lengths + row), own_slot = rt::scalar(cache.slots + row);
      if (slot == not_begun && length != 0) slot = own_slot;
      if (own_slot != slot && length != 0) continue;
      left &= ~bit;
      if (length > longest) longest = length;
      if (length != 0 && length < shortest) shortest = length;
    }
    walker.set_variable(variable::rows_left, left);
    walker.set_variable(variable::slot, slot);
    walker.set_variable(variable::longest, longest);
    walker.set_variable(variable::shortest, left == 0 ? shortest : 0);
    if (longest == 0) return false;
    span = 0;
  }
  const uint32_t positions = within(walker.variable(variable::longest), span * abi::span_positions);
  const uint32_t tile = cache.first_tile(
      cache.first_span(walker.variable(variable::slot), walker.variable(variable::head)) + span);
  walker.set_variable(variable::span, span);
  walker.set_variable(variable::cache_tile, tile);
  walker.set_variable(variable::cache_limit,
                      tile + count_of(positions, abi::page_positions) * cache.page_tiles());
  walker.set_variable(variable::fresh_blocks, count_of(positions, abi::block_positions));
  walker.set_variable(
      variable::whole_faces,
      within(walker.variable(variable::shortest), span * abi::span_positions) / face_positions);
  return true;
}

// A prompt's later rows take longer. So they are dealt first, and each round goes through the members in the
// opposite order to the last.
bool next_block(rt::Walker& walker, const abi::SearchStep& step) {
  const uint32_t block_pieces = step.cache.heads * step.head_groups, blocks = count_of(step.rows, block_rows);
  const uint32_t member = walker.variable(variable::member);
  walker.set_variable(variable::has_last, step.is_first != 0 ? 0 : 1);
  if (step.is_first == 0) {
    walker.set_variable(variable::last_block, walker.variable(variable::block));
    walker.set_variable(variable::last_group, walker.variable(variable::head) * step.head_groups +
                                                  walker.variable(variable::head_group));
  }
  for (uint32_t round = step.is_first != 0 ? 0 : walker.variable(variable::turn) + 1;; round++) {
    const uint32_t piece = round * step.members + (round % 2 == 0 ? member : step.members - 1 - member);
    if (piece >= blocks * block_pieces) return false;
    const uint32_t row = (blocks - 1 - piece / block_pieces) * block_rows, rows = step.rows - row;
    walker.set_variable(variable::turn, round);
    walker.set_variable(variable::block, row / block_rows);
    walker.set_variable(variable::row, row);
    walker.set_variable(variable::head, piece % block_pieces % step.cache.heads);
    walker.set_variable(variable::head_group, piece % block_pieces / step.cache.heads);
    walker.set_variable(variable::rows_left, rows < block_rows ? (1U << rows) - 1 : UINT32_MAX);
    walker.set_variable(variable::span, 0);
    walker.set_variable(variable::longest, 0);
    if (next_block_span(walker, step)) return true;
  }
}

// The loop over pieces is its node's outermost, and a block's loop over later spans is the next.
[[gnu::noinline]] bool find_piece(rt::Walker& walker, const abi::Step& step) {
  const bool is_inner = step.op == abi::Op::next_span;
  const bool found = step.op == abi::Op::find_span    ? next_row_span(walker, step.search)
                     : step.op == abi::Op::find_heads ? next_heads(walker, step.search)
                     : is_inner                       ? next_block_span(walker, step.search)
                                                      : next_block(walker, step.search);
  if (step.search.is_first != 0) {
    walker.set_variable(is_inner ? variable::later_spans : variable::pieces, found ? UINT32_MAX : 0);
  } else if (!found) {
    walker.end_loop(variable::node_loop(is_inner ? 1 : 0));
  }
  return true;
}

}  // namespace

#define FT_FOR_ROLE(Role)                                                                          \
  bool find_span(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); }  \
  bool find_block(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); } \
  bool next_span(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); }  \
  bool find_heads(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); }
FT_FOR_ROLE(MoverRole)
FT_FOR_ROLE(StreamRole)
FT_FOR_ROLE(UnpackRole)
FT_FOR_ROLE(MathRole)
FT_FOR_ROLE(PackRole)
#undef FT_FOR_ROLE

}  // namespace fttt::kernel
