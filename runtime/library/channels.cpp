#include "runtime/library/channels.hpp"

#include <algorithm>
#include <numeric>

namespace fttt::library {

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

Channel barrier_channel(uint32_t members) {
  std::vector<uint8_t> all(members);
  std::iota(all.begin(), all.end(), 0);
  return Channel(members, {all, all});
}

}  // namespace fttt::library
