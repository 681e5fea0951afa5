// One hart's walk through a launch's steps: its loops and calls, and the variables on which offsets depend.
#pragma once

#include "firmware/rt/marks.hpp"
#include "firmware/rt/rings.hpp"

namespace fttt::rt {

class Walker {
 public:
  explicit Walker(Hart& hart) : Walker{hart, member(), record<abi::Path>(member().path)} {}

  // Calls visit(step) for each step that `role` looks at. False from it, and from here, means a stop.
  // With `marks`, it notes when it comes to each call, and to each other step outside one.
  template <uint8_t role, class Visit>
  bool walk(Visit visit, Marks* marks = nullptr) {
    const abi::Step* caller = nullptr;
    for (const abi::Step* step = first_; step != end_; step++) {
      if ((step->roles & role) == 0) {
        if (step->op == abi::Op::repeat) step += step->loop.length;
      } else if (step->op > abi::Op::leave) {
        if (marks != nullptr && caller == nullptr) mark(*marks, step);
        if (!visit(*step)) return false;
        if (step->commits != 0) rings_.advance(step->target, step->commits * abi::value_unit);
      } else if (step->op == abi::Op::repeat) {
        if (!enter(step->loop)) step += step->loop.length;
      } else if (step->op == abi::Op::end_repeat) {
        if (++variables_[step->loop.variable] == limits_[step->loop.variable]) continue;
        step -= step->loop.length;
        // A hart that nothing holds back must still notice a stop. The math hart follows the unpacker
        // instead.
        if (role != abi::role::math && must_stop()) return false;
      } else if (step->op == abi::Op::call) {
        if (marks != nullptr) mark(*marks, step);
        caller = step;
        arguments_ = step->call.tensors;
        step = steps_ + variable(step->call.first_step_variable) - 1;
      } else {
        step = caller;
        caller = nullptr;
      }
    }
    return true;
  }

  uint32_t evaluate(const abi::Offset& offset) const {
    uint32_t value = offset.base;
#pragma GCC unroll 4
    for (uint32_t depth = 0; depth < abi::max_loop_depth; depth++)
      value += offset.per_loop[depth] * variables_[abi::variable::node_loop(depth)];
    if (offset.term_count == 0) return value;
    const abi::Term term = terms_[offset.first_term];
    if (offset.term_count != 1 || term.variable >= abi::variable::first_scalar)
      return value + sum_terms(offset);
    return value + term.factor * variables_[term.variable];
  }

  uint32_t variable(uint32_t number) const {
    if (number < abi::variable::first_scalar) return variables_[number];
    return number < abi::variable::first_own ? scalar(number - abi::variable::first_scalar)
                                             : own_[number - abi::variable::first_own];
  }
  void set_variable(uint32_t number, uint32_t value) { variables_[number] = value; }
  // Makes this iteration the last of the loop that has this index.
  void end_loop(uint32_t index) { limits_[index] = variables_[index] + 1; }

  const abi::TensorPlace& tensor(uint32_t number) const {
    return record<abi::TensorPlace>(command().tensors, arguments_ != nullptr ? arguments_[number] : number);
  }

  Rings& rings() { return rings_; }
  const Rings& rings() const { return rings_; }

 private:
  Walker(Hart& hart, const abi::Member& member, const abi::Path& path);

  // False if the loop has no iterations.
  bool enter(const abi::LoopStep& loop) {
    variables_[loop.variable] = loop.first;
    limits_[loop.variable] = loop.limit_variable == 0 ? loop.limit : variable(loop.limit_variable);
    return limits_[loop.variable] != loop.first;
  }

  void mark(Marks& marks, const abi::Step* step) const {
    marks.add_time();
    marks.add(step - steps_);
  }

  uint32_t sum_terms(const abi::Offset& offset) const;
  static bool must_stop();

  const abi::Step *steps_, *first_, *end_;
  const abi::Term* terms_;
  const uint32_t* own_;
  const uint16_t* arguments_ = nullptr;
  uint32_t variables_[abi::variable::first_scalar];
  uint32_t limits_[abi::variable::loop_count];
  Rings rings_;
};

}  // namespace fttt::rt
