#include "runtime/library/channels.hpp"

#include <algorithm>
#include <numeric>

namespace fttt::library {
namespace {

std::vector<uint8_t> first_members(uint32_t count) {
  std::vector<uint8_t> members(count);
  std::iota(members.begin(), members.end(), 0);
  return members;
}

}  // namespace

Channel sharing_channel(const Placement& placement) {
  Channel channel(placement.member_count());
  uint32_t first = 0;
  for (const Group& group : placement.groups) {
    const std::vector<NocCoord> cores = group.members();
    const auto leader =
        static_cast<uint8_t>(first + (std::ranges::find(cores, group.leader) - cores.begin()));
    std::vector<uint8_t> followers;
    for (uint32_t member = first; member < first + cores.size(); member++) {
      if (member != leader) followers.push_back(member);
    }
    first += cores.size();

    if (placement.sharing == Sharing::multicast) {
      for (const uint8_t follower : followers) channel[follower].sources = {leader};
      channel[leader] = {{}, followers, group.pieces};
      continue;
    }
    // NoC 1 flows towards lower x and y, so the chain runs from the last member to the first.
    for (uint8_t sender = leader; !followers.empty(); followers.pop_back()) {
      channel[sender].destinations = {followers.back()};
      channel[followers.back()].sources = {sender};
      sender = followers.back();
    }
  }
  return channel;
}

Channel all_to_all_channel(uint32_t members, uint32_t senders, uint32_t receivers) {
  Channel channel(members);
  for (uint32_t member = 0; member < senders; member++)
    channel[member].destinations = first_members(receivers);
  for (uint32_t member = 0; member < receivers; member++) channel[member].sources = first_members(senders);
  return channel;
}

}  // namespace fttt::library
