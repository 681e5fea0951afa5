// Probes of the NoC and of DRAM. Each lays out its cores, ports, sizes and addresses as the published
// experiment did, on the same board of 14 columns. The figures are from boopdotpng/blackhole-py at c903f455;
// a source names the file in sims/results, less its date, and the case.
#include <algorithm>

#include "firmware/hw/grid.hpp"
#include "runtime/cli/bench/silicon/probe.hpp"
#include "runtime/cli/bench/traffic.hpp"

namespace fttt::bench {
namespace {

using Flows = std::vector<Traffic>;
using Measure = std::function<Result<double>()>;

constexpr uint32_t kib = 1 << 10;
constexpr uint32_t mib = 1 << 20;

// The published program sends a request to DRAM every 83 cycles, when nothing holds it up.
constexpr uint32_t published_issue_cycles = 83;

Result<std::vector<uint32_t>> time_flows(const Flows& flows) {
  // The published reader and writer use one port of their bank.
  const std::unique_ptr<Card> card = FT_TRY(Card::open("fake:board=p150a-140,allow=dram-port-shared"));
  return time_traffic(*card, flows);
}

double bytes_of(const Traffic& flow) {
  return static_cast<double>(flow.transfer_bytes) * flow.transfers_per_round * flow.rounds;
}

// All the bytes, over the time of the slowest flow.
Measure total_rate(const Flows& flows) {
  return [flows]() -> Result<double> {
    double bytes = 0;
    for (const Traffic& flow : flows) bytes += bytes_of(flow);
    return bytes / std::ranges::max(FT_TRY(time_flows(flows)));
  };
}

// The rate of one flow while all the others keep going.
Measure rate_among(Flows flows, size_t index) {
  constexpr uint32_t outlasting = 64;
  for (size_t other = 0; other < flows.size(); ++other) {
    if (other == index) continue;
    flows[other].timed = false;
    flows[other].rounds *= outlasting;
  }
  return [flows, index]() -> Result<double> {
    return bytes_of(flows[index]) / FT_TRY(time_flows(flows)).front();
  };
}

Measure sum_of_rates(const Flows& pair) {
  return [pair]() -> Result<double> {
    const double first = FT_TRY(rate_among(pair, 0)());
    return first + FT_TRY(rate_among(pair, 1)());
  };
}

// It never waits for a reply before it sends.
Traffic flow_of(Traffic::Kind kind, uint32_t noc, NocCoord core, NocCoord remote, uint32_t bytes,
                uint32_t packets) {
  return {.kind = kind,
          .core = core,
          .noc = noc,
          .remotes = {remote},
          .transfer_bytes = bytes,
          .transfers_per_round = packets,
          .packets_left_open = packets};
}

Traffic writer(NocCoord from, NocCoord to, uint32_t bytes = 8 * kib, uint32_t noc = 0) {
  return flow_of(Traffic::Kind::write, noc, from, to, bytes, 128);
}

Traffic reader(NocCoord core, NocCoord from, uint32_t noc = 0) {
  return flow_of(Traffic::Kind::read, noc, core, from, 8 * kib, 128);
}

NocCoord port_of(uint32_t bank, uint32_t port) {
  return {static_cast<uint16_t>(hw::grid::slot_x(bank)), static_cast<uint16_t>(hw::grid::slot_y(bank, port))};
}

// Readers of bank 0, through its port in row 11.
struct Streams {
  uint32_t count = 4;
  uint32_t bytes = 8 * kib;
  uint32_t apart_bytes = 8 * mib;  // Their first addresses.
  uint32_t stride_bytes = 0;       // Or else each reads on where it stopped.
  uint32_t packets = 256;
};

// Up to four are in the port's row, and twelve in two rows.
Flows flows_of(const Streams& streams) {
  constexpr uint32_t first_address = 0x5000'0000;
  Flows flows;
  for (uint32_t index = 0; index < streams.count; ++index) {
    const auto core = streams.count <= 4 ? NocCoord{static_cast<uint16_t>(2 + index), 11}
                                         : NocCoord{static_cast<uint16_t>(1 + index % 6),
                                                    static_cast<uint16_t>(11 - index / 6)};
    Traffic flow = flow_of(Traffic::Kind::read, 0, core, port_of(0, 2), streams.bytes, streams.packets);
    flow.remote_address = first_address + index * streams.apart_bytes;
    flow.stride_bytes = streams.stride_bytes == 0 ? streams.bytes : streams.stride_bytes;
    flow.issue_cycles = published_issue_cycles;
    flows.push_back(flow);
  }
  return flows;
}

Measure bank_rate(const Streams& streams) { return total_rate(flows_of(streams)); }

void make_writer(Traffic& flow) {
  flow.kind = Traffic::Kind::write;
  flow.noc = 1;
}

Flows four_writers() {
  Flows flows = flows_of({});
  std::ranges::for_each(flows, make_writer);
  return flows;
}

// The published pair were two harts of one core; ours are neighbours.
Flows reader_and_writer() {
  Flows flows = flows_of({.count = 2});
  make_writer(flows[1]);
  return flows;
}

Flows reader_and_patient_writer() {
  Flows flows = reader_and_writer();
  std::swap(flows[1].rounds, flows[1].transfers_per_round);
  flows[1].packets_left_open = 0;
  return flows;
}

Flows three_ports() {
  Flows flows = flows_of({.count = 3});
  for (uint32_t index = 0; index < flows.size(); ++index) flows[index].remotes = {port_of(0, 2 - index)};
  return flows;
}

Measure one_read_cycles(uint32_t bytes) {
  const Flows flows{flow_of(Traffic::Kind::read, 0, {1, 2}, port_of(0, 2), bytes, 1)};
  return [flows]() -> Result<double> { return FT_TRY(time_flows(flows)).front(); };
}

enum class Use { compared, fitted, set_aside };

Probe fabric_probe(Use use, std::string name, double published, std::string_view source, Measure measure,
                   std::string unit = "bytes/cycle") {
  return {.name = std::move(name),
          .unit = std::move(unit),
          .published = published,
          .source = fmt::format("blackhole-py, {}", source),
          .set_aside = use == Use::set_aside,
          .fitted = use == Use::fitted,
          .model = std::move(measure)};
}

std::vector<Probe> arbitration_probes() {
  using enum Use;
  const Flows two{writer({3, 5}, {5, 5}), writer({4, 5}, {6, 5})};
  const Flows four{writer({1, 5}, {5, 5}), writer({2, 5}, {6, 5}), writer({3, 5}, {7, 5}),
                   writer({4, 5}, {10, 5})};
  const Flows unequal{writer({3, 5}, {5, 5}, 16 * kib), writer({4, 5}, {6, 5}, 4 * kib)};
  const Flows four_westward{writer({7, 5}, {3, 5}, 8 * kib, 1), writer({6, 5}, {2, 5}, 8 * kib, 1),
                            writer({5, 5}, {1, 5}, 8 * kib, 1), writer({4, 5}, {16, 5}, 8 * kib, 1)};
  const Flows merging{writer({4, 5}, {6, 8}), writer({6, 3}, {6, 9}), writer({6, 5}, {6, 7})};
  const Flows starving{writer({1, 5}, {5, 5}, 512), writer({2, 5}, {5, 5}), writer({3, 5}, {6, 5}),
                       writer({4, 5}, {7, 5})};
  const Flows replies{reader({4, 4}, {11, 3}), reader({2, 5}, {16, 3})};
  const Flows column{reader({2, 2}, port_of(0, 2), 1), reader({3, 2}, port_of(1, 1), 1),
                     reader({4, 2}, port_of(2, 0), 1), reader({5, 2}, port_of(3, 1), 1)};
  return {
      fabric_probe(fitted, "noc: one of two writers on a link", 30.2, "arb2: chain2-noc0",
                   rate_among(two, 0)),
      fabric_probe(fitted, "noc: the last of four writers to join a row", 30.48, "arb2: chain4-noc0",
                   rate_among(four, 3)),
      fabric_probe(fitted, "noc: the first of four writers to join a row", 7.6, "arb2: chain4-noc0",
                   rate_among(four, 0)),
      fabric_probe(fitted, "noc: 4 KiB packets beside 16 KiB ones", 11.96, "arb2: packet-16k-vs-4k-noc0",
                   rate_among(unequal, 1)),
      fabric_probe(set_aside, "noc: the third of four writers on NoC 1", 15.09, "arb2: chain4-noc1",
                   rate_among(four_westward, 2)),
      fabric_probe(set_aside, "noc: one of three writers that meet at a router", 20.3, "arb2: merge3-noc0",
                   rate_among(merging, 0)),
      fabric_probe(set_aside, "noc: 512-byte packets behind three writers", 0.54, "arb2: demand-noc0",
                   rate_among(starving, 0)),
      fabric_probe(set_aside, "noc: one of two readers on a link", 31.45, "routes: route-noc0-3",
                   rate_among(replies, 0)),
      fabric_probe(set_aside, "noc: four banks' replies up one column", 62.85,
                   "routes: dcol2-row2-4banks-noc1", total_rate(column)),
  };
}

std::vector<Probe> bank_probes() {
  using enum Use;
  constexpr uint32_t aligned = 2 * mib;
  constexpr uint32_t staggered = 0x3100;
  return {
      fabric_probe(fitted, "dram: one stream of 8 KiB reads", 47.04, "bank: streams-far-n1",
                   bank_rate({.count = 1})),
      fabric_probe(fitted, "dram: four streams of 8 KiB reads", 45.59, "bank: streams-far-n4", bank_rate({})),
      fabric_probe(fitted, "dram: four streams of 16 KiB reads", 47.2, "bank: pattern-read-size16384",
                   bank_rate({.bytes = 16 * kib, .packets = 128})),
      fabric_probe(fitted, "dram: four streams of 2 KiB reads", 45.05, "bank: pattern-read-size2048",
                   bank_rate({.bytes = 2 * kib, .packets = 1024})),
      fabric_probe(fitted, "dram: four interleaved streams", 47.32, "bank: streams-near-n4",
                   bank_rate({.apart_bytes = 8 * kib, .stride_bytes = 32 * kib})),
      fabric_probe(fitted, "dram: four streams, 2 KiB of every 64", 40.29,
                   "bank: pattern-read-2048-stride0x10000",
                   bank_rate({.bytes = 2 * kib, .stride_bytes = 64 * kib, .packets = 1024})),
      fabric_probe(fitted, "dram: twelve aligned streams of 2 KiB reads", 38.49,
                   "bank: small-read-size2048-x12",
                   bank_rate({.count = 12, .bytes = 2 * kib, .apart_bytes = aligned})),
      fabric_probe(fitted, "dram: twelve aligned streams of 256-byte reads", 7.66,
                   "bank: align-256-offset2^21",
                   bank_rate({.count = 12, .bytes = 256, .apart_bytes = aligned})),
      fabric_probe(fitted, "dram: twelve streams of 256 bytes, 4 KiB apart", 14.74,
                   "bank: align-256-offset2^12",
                   bank_rate({.count = 12, .bytes = 256, .apart_bytes = 4 * kib})),
      fabric_probe(compared, "dram: four streams of 8 KiB writes", 47.14, "bank: pattern-write-size8192",
                   total_rate(four_writers())),
      fabric_probe(fitted, "dram: a reader and a writer", 43.15, "bank: mix-read+write-cap0-8192",
                   sum_of_rates(reader_and_writer())),
      fabric_probe(set_aside, "dram: a reader, and one write at a time", 44.71,
                   "bank: mix-read+write-cap1-8192", sum_of_rates(reader_and_patient_writer())),
      fabric_probe(set_aside, "dram: two streams of 8 KiB reads", 46.29, "bank: streams-far-n2",
                   bank_rate({.count = 2})),
      fabric_probe(set_aside, "dram: three streams through three ports", 42.65, "bank: streams-far-n3-3ports",
                   total_rate(three_ports())),
      fabric_probe(set_aside, "dram: four streams of 4 KiB reads", 44.56, "bank: pattern-read-size4096",
                   bank_rate({.bytes = 4 * kib, .packets = 512})),
      fabric_probe(set_aside, "dram: twelve aligned streams of 1 KiB reads", 26.64,
                   "bank: small-read-size1024-x12",
                   bank_rate({.count = 12, .bytes = kib, .apart_bytes = aligned})),
      fabric_probe(set_aside, "dram: twelve staggered streams of 2 KiB reads", 45.22,
                   "bank: small-read-size2048-x12-staggered",
                   bank_rate({.count = 12, .bytes = 2 * kib, .apart_bytes = aligned + staggered})),
      fabric_probe(set_aside, "dram: one read of 16 KiB", 789, "sims/noc_findings.md",
                   one_read_cycles(16 * kib), "cycles"),
  };
}

}  // namespace

std::vector<Probe> fabric_probes() {
  std::vector<Probe> probes = arbitration_probes();
  std::ranges::move(bank_probes(), std::back_inserter(probes));
  return probes;
}

}  // namespace fttt::bench
