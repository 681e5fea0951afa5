#include "runtime/compiler/channel_check.hpp"

#include <algorithm>

namespace fttt::compiler {
namespace {

using library::NamedStep;

// A path's channel steps in a normal form, which does not show how its loops were peeled or unrolled around
// one repeated step. Each entry is a step, or a loop over a body, and is run `times` times a scalar, if it
// has one.
struct Meeting {
  abi::Op op = abi::Op::repeat;
  uint16_t channel = 0;
  std::vector<Meeting> body{};
  uint32_t scalar = 0;
  uint64_t times = 1;  // Modulo 2^64, which no launch gets near.

  bool operator==(const Meeting&) const = default;
};

void add_meeting(std::vector<Meeting>& meetings, Meeting next) {
  if (!meetings.empty()) {
    Meeting& last = meetings.back();
    if (last.op == next.op && last.channel == next.channel && last.scalar == next.scalar &&
        last.body == next.body) {
      last.times += next.times;
      return;
    }
  }
  meetings.push_back(std::move(next));
}

std::vector<Meeting> meetings_of(std::span<const NamedStep> steps) {
  std::vector<Meeting> meetings;
  for (size_t index = 0; index < steps.size(); index++) {
    const abi::Step& step = steps[index].step;
    if (abi::operation(step.op).uses_channel) add_meeting(meetings, {step.op, step.channel});
    if (step.op != abi::Op::repeat) continue;
    std::vector<Meeting> body = meetings_of(steps.subspan(index + 1, step.loop.length - 1));
    index += step.loop.length;
    const uint32_t scalar = step.loop.limit_variable;
    const uint64_t times = scalar != 0 ? 1 : step.loop.limit - step.loop.first;
    if (body.size() == 1 && scalar == 0) {
      body[0].times *= times;
      add_meeting(meetings, std::move(body[0]));
    } else if (!body.empty()) {
      add_meeting(meetings, {.body = std::move(body), .scalar = scalar, .times = times});
    }
  }
  return meetings;
}

pto::Verdict<void> check_ends(const library::Channel& channel, size_t number) {
  const size_t members = channel.size();
  std::vector<int> balance(members * members);
  for (size_t member = 0; member < members; member++) {
    for (const uint8_t destination : channel[member].destinations)
      balance.at(member * members + destination)++;
    for (const uint8_t source : channel[member].sources) balance.at(source * members + member)--;
  }
  for (size_t pair = 0; pair < balance.size(); pair++) {
    if (balance[pair] == 0 || pair / members == pair % members) continue;
    return pto::malformed(
        "", "on channel {}, members {} and {} disagree on whether the first sends to the second", number,
        pair / members, pair % members);
  }
  return {};
}

pto::Verdict<void> disorder(size_t member, size_t other) {
  return pto::malformed("", "members {} and {} do not run the same channel steps in the same order", member,
                        other);
}

// All members make the same calls, so it is enough that the subroutines of each call agree.
pto::Verdict<void> check_calls(const library::Path& path, const library::OwnTable& own) {
  const std::span<const NamedStep> steps{path.list.steps};
  std::map<uint32_t, std::vector<Meeting>> subroutines;
  for (uint32_t first = 0, index = 0; index < path.first_step; index++) {
    if (steps[index].step.op != abi::Op::leave) continue;
    subroutines[first] = meetings_of(steps.subspan(first, index - first));
    first = index + 1;
  }
  for (const NamedStep& named : steps.subspan(path.first_step)) {
    if (named.step.op != abi::Op::call) continue;
    const std::vector<uint32_t>& firsts = own.values(named.step.call.first_step_variable);
    for (size_t member = 1; member < firsts.size(); member++) {
      if (firsts[member] != firsts[0] && subroutines.at(firsts[member]) != subroutines.at(firsts[0]))
        return disorder(0, member);
    }
  }
  return {};
}

}  // namespace

pto::Verdict<void> check_channels(const library::Schedule& schedule) {
  for (size_t number = 0; number < schedule.channels.size(); number++)
    FT_TRY(check_ends(schedule.channels[number], number));
  const library::Path& first = schedule.paths.front();
  if (schedule.has_subroutines()) return check_calls(first, schedule.own);
  const std::vector<Meeting> expected = meetings_of(first.list.steps);
  for (const library::Path& path : std::span{schedule.paths}.subspan(1)) {
    if (meetings_of(path.list.steps) != expected)
      return disorder(first.members.front(), path.members.front());
  }
  return {};
}

}  // namespace fttt::compiler
