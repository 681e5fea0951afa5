// How a packet's data lands, and how its sender hears of it.
// Source: tt-isa-documentation, BlackholeA0/NoC/Ordering.md.
#include <cstring>

#include "runtime/fake/noc.hpp"
#include "runtime/fake/tile.hpp"
#include "runtime/fake/timing.hpp"

namespace fttt::fake {
namespace {

// An NIU writes to L1 in four streams, one for each quarter of a flit, and nothing orders one against
// another.
constexpr uint32_t stream_bytes = 16;
constexpr uint32_t stream_count = 4;
constexpr uint32_t all_streams = (1U << stream_count) - 1;
constexpr uint32_t longest_stream_lag_cycles = 128;

void copy_streams(const std::byte* from, std::span<std::byte> to, uint64_t address, uint32_t streams) {
  for (size_t done = 0; done < to.size();) {
    const uint64_t line = (address + done) / stream_bytes;
    const size_t bytes = std::min<size_t>(to.size() - done, (line + 1) * stream_bytes - (address + done));
    if ((streams >> line % stream_count & 1) != 0) std::memcpy(&to[done], from + done, bytes);
    done += bytes;
  }
}

uint32_t acknowledge_latency(const Place& receiver) {
  if (receiver.kind == Place::Kind::dram) return timing::dram_write;
  return receiver.kind == Place::Kind::pcie ? timing::pcie_acknowledge : timing::l1_write;
}

}  // namespace

// Without adversity all of it lands with the last flit. With it, some streams land as early as they can, and
// the others late.
void Noc::deliver(Packet& packet, const Place& receiver, uint64_t first_flit, uint64_t last_flit) {
  Adversity& adversity = context_.adversity;
  uint64_t complete = last_flit + adversity.packet_delay();
  uint32_t early = 0;
  if (adversity.active() && receiver.kind == Place::Kind::tensix && packet.bytes > sizeof(uint32_t) &&
      adversity.below(2) == 0) {
    early = adversity.below(all_streams + 1);
    complete += 1 + adversity.below(longest_stream_lag_cycles);
    context_.scheduler.at(first_flit, [this, &packet, &receiver, early] { land(packet, receiver, early); });
  }
  if (packet.carries_data()) packet.acts_by = std::max(packet.acts_by, complete);
  context_.scheduler.at(complete, [this, &packet, &receiver, late = all_streams & ~early] {
    // Once all the data is there, a receiver may answer, and the sender may then reuse its buffer.
    if (packet.carries_data() && late != 0) check_source_unchanged(packet);
    complete_delivery(packet, receiver, late);
  });
}

void Noc::land(Packet& packet, const Place& receiver, uint32_t streams) {
  const uint64_t start = packet.destination.address;
  if (streams == all_streams && !packet.read_on_landing) {
    return endpoints_.write({&receiver, start}, {packet.payload.data(), packet.bytes}, packet.culprit);
  }
  Tile& tile = endpoints_.tile(receiver);
  const std::span<std::byte> destination = tile.l1_bytes().subspan(start, packet.bytes);
  if (packet.read_on_landing) {
    endpoints_.read(packet.source, destination, packet.culprit);
  } else {
    copy_streams(packet.payload.data(), destination, start, streams);
  }
  tile.l1_changed(start, packet.bytes, packet.culprit);
}

void Noc::complete_delivery(Packet& packet, const Place& receiver, uint32_t streams) {
  --packet.unlanded;
  if (receiver.kind == Place::Kind::pcie) {
    // The PCIe controller acknowledges a write that is still on its way, and keeps such writes in order.
    Packet& posted = packets_.take();
    static_cast<Request&>(posted) = packet;
    posted.read_on_landing = false;
    std::swap(posted.payload, packet.payload);
    context_.scheduler.at(context_.now() + timing::pcie_one_way, [this, &posted, &receiver] {
      if (!is_cut_off(posted)) land(posted, receiver, all_streams);
      packets_.give_back(posted);
    });
  } else {
    land(packet, receiver, streams);
  }
  if (!packet.reply_wanted) return finish_part(packet);

  const auto reply = [this, &packet] {
    packet.niu->count_reply(packet);
    finish_part(packet);
  };
  if (!packet.carries_data()) return reply();
  const uint32_t way_back = flight_cycles(packet.niu->index(), receiver.node, packet.source.place->node);
  context_.scheduler.at(
      context_.now() + acknowledge_latency(receiver) + way_back + context_.adversity.packet_delay(), reply);
}

void Noc::finish_part(Packet& packet) {
  if (--packet.unfinished != 0) return;
  if (packet.kind == Request::Kind::multicast) std::erase(multicasts_, &packet);
  packet.niu->retire(packet);
  packets_.give_back(packet);
}

}  // namespace fttt::fake
