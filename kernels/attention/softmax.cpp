// The math hart's steps in the softmax of a block of rows, whose lengths and slots differ from row to row.
#include "firmware/rt/roles.hpp"
#include "firmware/rt/tensix/vector.hpp"
#include "kernels/attention/spans.hpp"

namespace fttt::kernel {
namespace {

constexpr uint32_t strip_rows = hw::tensix::sfpu::group_rows;

uint32_t faces_in_use(const rt::Walker& walker) {
  return walker.variable(abi::variable::fresh_blocks) * (abi::block_positions / face_positions);
}

// How many positions of the present span each row of a strip attends to, after the whole faces.
struct Limits {
  [[gnu::always_inline]] void find(const rt::Walker& walker, const abi::LimitsStep& step,
                                   uint32_t first_row) {
    const uint32_t slot = walker.variable(abi::variable::slot), row_limit = step.row_limit;
    const uint32_t start = walker.variable(abi::variable::span) * abi::span_positions +
                           walker.variable(abi::variable::whole_faces) * face_positions;
    // Beyond the last row, these read other scalars or the table of tensors, and make no use of them.
    const uint32_t *slots = &rt::record<uint32_t>(sizeof(abi::Command), step.cache.slots + first_row),
                   *lengths = &rt::record<uint32_t>(sizeof(abi::Command), step.cache.lengths + first_row);
#pragma GCC unroll 4
    for (uint32_t row = 0; row < strip_rows; row++) {
      const bool counts = (slots[row] == slot) & (first_row + row < row_limit);
      of_row[row] = within(lengths[row] & -static_cast<uint32_t>(counts), start);
    }
  }

  [[gnu::always_inline]] void set(tensix::Multiplier& multiplier) const {
#pragma GCC unroll 4
    for (uint32_t row = 0; row < strip_rows; row++) multiplier.set_lanes(row, of_row[row]);
  }

  uint32_t of_row[strip_rows] = {};
};

struct LoopWords {
  explicit LoopWords(const abi::Words& words)
      : before{&rt::record<uint32_t>(rt::command().words, words.first)},
        body{before + words.before},
        after{body + words.body},
        counts{words} {}

  const uint32_t *before, *body, *after;
  abi::Words counts;
};

}  // namespace

bool set_limits(rt::MathRole& role, const abi::Step& step) {
  if (role.walker.variable(abi::variable::whole_faces) == faces_in_use(role.walker)) return true;
  Limits limits;
  limits.find(role.walker, step.limits, role.walker.evaluate(step.limits.first_row));
  limits.set(role.multiplier);
  return true;
}

[[gnu::noinline]] bool weigh_strips(rt::MathRole& role, const abi::Step& step) {
  namespace unit = tensix::vector;
  const LoopWords hide{step.strips.hide}, compare{step.strips.compare}, weigh{step.strips.weigh};
  const uint32_t faces = faces_in_use(role.walker), whole = role.walker.variable(abi::variable::whole_faces);
  const uint32_t first_row = role.walker.evaluate(step.strips.limits.first_row);
  role.multiplier.lend_replay_buffer();
  const uint32_t play_compare = unit::record(0, compare.body, compare.counts.body);
  const uint32_t play_weigh = unit::record(compare.counts.body, weigh.body, weigh.counts.body);
  const rt::Traced range{role.hart, abi::Event::vector, faces};

  Limits limits;
  for (uint32_t row = 0;; row += strip_rows) {
    // The vector unit is still working on the strip before.
    if (whole != faces && row != block_rows) limits.find(role.walker, step.strips.limits, first_row + row);
    if (row != 0) role.dst.close_sum(role.multiplier);
    if (row == block_rows) return true;
    if (!role.dst.follow()) return false;

    const uint32_t start = role.dst.half() * tensix::dst_half_rows;
    if (whole != faces) {
      limits.set(role.multiplier);
      unit::run_once(start, hide.before, hide.counts.before);
      for (uint32_t face = whole; face != faces; face++)
        unit::run_once(start + face * strip_rows, hide.body, hide.counts.body);
    }
    // A load may follow a store four cycles later. The words that end `hide` and start `compare` fill those.
    unit::run_once(start, compare.before, compare.counts.before);
    unit::replay(play_compare, start, faces, strip_rows);
    unit::run_once(start, compare.after, compare.counts.after);
    unit::replay(play_weigh, start, faces, strip_rows);
    unit::run_once(start, weigh.after, weigh.counts.after);
  }
}

}  // namespace fttt::kernel
