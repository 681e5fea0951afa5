// Deals attention to the members, by the lengths that this launch gives. Every hart makes the same search.
//
// A piece of the first phase is one span for one row's group of query heads. It goes to one of the members
// beside the bank that holds the span, in turn. A piece of the second phase merges all the spans of such a
// group.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {
namespace {

namespace variable = abi::variable;

constexpr uint32_t not_begun = UINT32_MAX;

uint32_t count_of(uint32_t positions, uint32_t unit) { return (positions + unit - 1) / unit; }
uint32_t within(uint32_t positions, uint32_t start) {
  return positions <= start                        ? 0
         : positions - start < abi::span_positions ? positions - start
                                                   : abi::span_positions;
}

void describe_span(rt::Walker& walker, const abi::SearchStep& step, uint32_t row, uint32_t first_span,
                   uint32_t span) {
  const abi::CacheRecord& cache = step.cache;
  const uint32_t positions = within(rt::scalar(cache.lengths + row), span * abi::span_positions);
  const uint32_t settled =
      within(rt::scalar(step.settled + row), span * abi::span_positions) / abi::block_positions;
  const uint32_t tile = cache.first_tile(first_span + span);
  walker.set_variable(variable::row, row);
  walker.set_variable(variable::span, span);
  walker.set_variable(variable::cache_tile, tile);
  walker.set_variable(variable::cache_limit,
                      tile + count_of(positions, abi::page_positions) * cache.page_tiles());
  walker.set_variable(variable::positions, positions);
  walker.set_variable(variable::settled_blocks, settled);
  walker.set_variable(variable::fresh_blocks, count_of(positions, abi::block_positions) - settled);
}

bool next_span(rt::Walker& walker, const abi::SearchStep& step) {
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
    if (length == 0) continue;
    walker.set_variable(variable::turn, turn);
    walker.set_variable(variable::row, row);
    walker.set_variable(variable::head, 0);
    walker.set_variable(variable::head_group, turn - row * row_pieces);
    walker.set_variable(variable::span, (length - 1) / abi::span_positions);
    return true;
  }
  return false;
}

// The loop over pieces is its node's outermost.
[[gnu::noinline]] bool find_piece(rt::Walker& walker, const abi::Step& step) {
  const bool found =
      step.op == abi::Op::find_span ? next_span(walker, step.search) : next_heads(walker, step.search);
  if (step.search.is_first != 0) {
    walker.set_variable(variable::pieces, found ? UINT32_MAX : 0);
  } else if (!found) {
    walker.end_loop(variable::node_loop(0));
  }
  return true;
}

}  // namespace

#define FT_FOR_ROLE(Role)                                                                         \
  bool find_span(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); } \
  bool find_heads(rt::Role& role, const abi::Step& step) { return find_piece(role.walker, step); }
FT_FOR_ROLE(MoverRole)
FT_FOR_ROLE(StreamRole)
FT_FOR_ROLE(UnpackRole)
FT_FOR_ROLE(MathRole)
FT_FOR_ROLE(PackRole)
#undef FT_FOR_ROLE

}  // namespace fttt::kernel
