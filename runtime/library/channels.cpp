#include "runtime/library/channels.hpp"

#include <algorithm>
#include <cmath>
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

std::array<Channel, abi::barrier_rounds> barrier_channels(uint32_t members) {
  constexpr uint32_t longest_single_row = 8;  // A second round costs as much as several more signals.
  const auto rows = members <= longest_single_row ? 1 : static_cast<uint32_t>(std::sqrt(members));
  const auto start_of = [&](uint32_t row) { return row * members / rows; };
  Channel along(members), across(members);
  for (uint32_t row = 0; row < rows; row++) {
    std::vector<uint8_t> own_row(start_of(row + 1) - start_of(row));
    std::iota(own_row.begin(), own_row.end(), start_of(row));
    for (const uint8_t member : own_row) {
      along[member] = {own_row, own_row};
      for (uint32_t other = 0; other < rows; other++) {
        const uint32_t source =
            start_of(other) + (member - own_row[0]) % (start_of(other + 1) - start_of(other));
        across[member].sources.push_back(source);
        across[source].destinations.push_back(member);
      }
    }
  }
  return {along, across};
}

}  // namespace fttt::library
