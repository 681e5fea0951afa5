#include "runtime/cli/bench/traffic.hpp"

#include <array>

#include "firmware/hw/arc.hpp"
#include "firmware/hw/niu.hpp"
#include "firmware/hw/tile.hpp"
#include "runtime/base/arithmetic.hpp"

namespace fttt::bench {
namespace {

namespace niu = hw::niu;

// guest/traffic.s, assembled.
constexpr uint32_t traffic_image[] = {
#include "traffic.inc"
};

constexpr uint32_t result_address = 0xF00;
constexpr uint32_t start_address = 0xF04;
constexpr uint32_t job_address = 0x1000;
constexpr uint32_t packets_address = 0x1100;
constexpr uint32_t own_buffer = 0x1'0000;

struct Setting {
  uint32_t address = 0, value = 0;
};

struct Job {
  uint32_t initiator, counter, remote_xy_register, first_packet;
  uint32_t rounds, packets_per_round, replies_per_packet, replies_left_open, padding_cycles;
  uint32_t remote_address_register, remote_address, stride_bytes;
  std::array<Setting, 8> settings;
};

// They form a ring.
struct GuestPacket {
  uint32_t remote_xy, bytes, next;
};

uint32_t xy_of(NocCoord coord) { return niu::pack_xy(coord.x, coord.y); }

uint32_t control_word_of(const Traffic& traffic) {
  namespace ctrl = niu::ctrl;
  constexpr uint32_t common = ctrl::reply_wanted | ctrl::static_vc;
  constexpr uint32_t unicast = common | 1U << ctrl::vc_shift;
  constexpr uint32_t multicast =
      common | 4U << ctrl::vc_shift | ctrl::multicast | ctrl::reserve_path | ctrl::include_sender;
  if (traffic.kind == Traffic::Kind::read) return ctrl::read | unicast;
  return ctrl::write | (traffic.kind == Traffic::Kind::write ? unicast : multicast);
}

Job job_of(const Traffic& traffic) {
  const uint32_t base = niu::base(traffic.noc);
  const bool reads = traffic.kind == Traffic::Kind::read;
  return {.initiator = base,
          .counter = base + (reads ? niu::read_replies : niu::write_acks),
          .remote_xy_register = base + (reads ? niu::target_xy : niu::return_xy),
          .first_packet = packets_address,
          .rounds = traffic.rounds,
          .packets_per_round =
              traffic.transfers_per_round * ceil_div(traffic.transfer_bytes, niu::max_request_bytes),
          .replies_per_packet = traffic.receivers,
          .replies_left_open = traffic.packets_left_open * traffic.receivers,
          .padding_cycles = traffic.issue_cycles - shortest_issue_cycles,
          .remote_address_register = base + (reads ? niu::target_low : niu::return_low),
          .remote_address = traffic.remote_address,
          .stride_bytes = traffic.stride_bytes,
          .settings = {{{base + (reads ? niu::return_low : niu::target_low), own_buffer},
                        {base + niu::target_high, 0},
                        {base + niu::return_high, 0},
                        {base + (reads ? niu::return_xy : niu::target_xy), xy_of(traffic.core)},
                        {base + niu::packet_tag, 0},
                        {base + niu::multicast_exclusion, 0},
                        {base + niu::control, control_word_of(traffic)},
                        {}}}};
}

std::vector<GuestPacket> packets_of(const Traffic& traffic) {
  std::vector<uint32_t> remotes;
  if (traffic.kind == Traffic::Kind::multicast) {
    // NoC 1 flows the other way, and starts at the high corner.
    remotes = {
        niu::pack_rectangle(xy_of(traffic.remotes[traffic.noc]), xy_of(traffic.remotes[1 - traffic.noc]))};
  } else {
    for (const NocCoord remote : traffic.remotes) remotes.push_back(xy_of(remote));
  }
  std::vector<GuestPacket> packets;
  for (const uint32_t xy : remotes) {
    for (uint32_t done = 0; done < traffic.transfer_bytes; done += niu::max_request_bytes) {
      const uint32_t next = packets_address + (packets.size() + 1) * sizeof(GuestPacket);
      packets.push_back({xy, std::min(niu::max_request_bytes, traffic.transfer_bytes - done), next});
    }
  }
  packets.back().next = packets_address;
  return packets;
}

Result<void> load_guest(Card& card, const Traffic& traffic) {
  const Job job = job_of(traffic);
  const std::vector<GuestPacket> packets = packets_of(traffic);
  FT_TRY(card.write32(traffic.core, hw::tile::soft_reset, hw::tile::reset_all_harts));
  FT_TRY(card.write(traffic.core, 0, std::as_bytes(std::span{traffic_image})));
  FT_TRY(card.write(traffic.core, job_address, std::as_bytes(std::span{&job, 1})));
  FT_TRY(card.write(traffic.core, packets_address, std::as_bytes(std::span{packets})));
  return card.write32(traffic.core, result_address, 0);
}

// The host can only release one core at a time, and the cores' counters differ. So each is told what its own
// will read.
Result<void> set_start(Card& card, NocCoord core, Instant start) {
  const uint32_t counter = FT_TRY(card.read32(core, hw::tile::cycles_low));
  const std::chrono::nanoseconds ahead = start - card.now();
  return card.write32(core, start_address, counter + ahead.count() * hw::arc::full_clock_mhz / 1000);
}

Result<uint32_t> await_guest(Card& card, NocCoord core) {
  constexpr std::chrono::seconds patience{2};
  const Instant since = card.now();
  while (card.now() - since < patience) {
    if (const uint32_t cycles = FT_TRY(card.read32(core, result_address)); cycles != 0) return cycles;
    FT_TRY(card.idle(since));
  }
  return fail(Errc::timeout, "the guest program on core {} did not finish in {} simulated seconds",
              to_string(core), patience.count());
}

}  // namespace

Result<std::vector<uint32_t>> time_traffic(Card& card, std::span<const Traffic> traffic) {
  constexpr uint32_t brisc_running = hw::tile::reset_all_harts & ~hw::tile::reset_bit[0];
  for (const Traffic& one : traffic) FT_TRY(load_guest(card, one));
  constexpr std::chrono::microseconds time_to_release_one{5};
  const Instant start = card.now() + time_to_release_one * std::ssize(traffic);
  for (const Traffic& one : traffic) FT_TRY(set_start(card, one.core, start));
  for (const Traffic& one : traffic) FT_TRY(card.write32(one.core, hw::tile::soft_reset, brisc_running));
  std::vector<uint32_t> cycles;
  for (const Traffic& one : traffic) {
    if (one.timed) cycles.push_back(FT_TRY(await_guest(card, one.core)));
  }
  return cycles;
}

}  // namespace fttt::bench
