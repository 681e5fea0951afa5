#include "firmware/rt/walker.hpp"

namespace fttt::rt {
namespace {

const abi::Buffer* buffers_of(const abi::Path& path) {
  return reinterpret_cast<const abi::Buffer*>(&path + 1);
}

}  // namespace

Walker::Walker(Hart& hart, const abi::Member& member, const abi::Path& path)
    : steps_{reinterpret_cast<const abi::Step*>(buffers_of(path) + path.buffer_count)},
      first_{steps_ + path.first_step},
      end_{steps_ + path.step_count},
      terms_{&record<abi::Term>(command().terms)},
      own_{&record<uint32_t>(member.own)},
      rings_{hart, buffers_of(path), path.buffer_count} {
#pragma GCC unroll 4
  for (uint32_t depth = 0; depth < abi::max_loop_depth; depth++)
    variables_[abi::variable::node_loop(depth)] = 0;
  variables_[abi::variable::member] = member.index;
  variables_[abi::variable::group] = member.group;
  variables_[abi::variable::place] = member.place;
}

uint32_t Walker::sum_terms(const abi::Offset& offset) const {
  uint32_t sum = 0;
  const abi::Term* term = terms_ + offset.first_term;
  for (const abi::Term* const end = term + offset.term_count; term != end; term++)
    sum += term->factor * variable(term->variable);
  return sum;
}

bool Walker::must_stop() {
  FT_GUARD(fence());
  return Hart::stop_requested();
}

}  // namespace fttt::rt
