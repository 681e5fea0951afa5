// Proves that every send has its wait, and that members cannot deadlock on their channels.
#pragma once

#include "runtime/library/schedule.hpp"

namespace fttt::compiler {

// Two things are checked. On each channel, A lists B as a destination exactly if B lists A as a source. And
// all members run the same channel steps in the same order, whatever the scalars are. Then the earliest
// channel step that some member has not finished can always go on: all have come to it or will, since what
// comes before it needs no later channel step.
pto::Verdict<void> check_channels(const library::Schedule& schedule);

}  // namespace fttt::compiler
