// Who waits for whom on the links and in a DRAM bank.
#include <deque>
#include <map>
#include <memory>

#include "runtime/fake/arbiter.hpp"
#include "runtime/fake/bank.hpp"
#include "tests/host/fake/rig.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using fake::Claim;
using fake::Node;

Claim claim_between(uint32_t noc, Node from, Node to, uint32_t lane = 1) {
  return {.route = fake::route_between(noc, from, to), .lane = lane};
}

// Each claim asks again as soon as it is done. Returns how many of the first `turns` packets were each one's.
std::vector<uint32_t> turns_of(std::vector<Claim> claims, uint32_t turns) {
  const auto arbiter = std::make_unique<fake::Arbiter>();
  std::deque<Claim*> sending;
  for (Claim& claim : claims) {
    if (arbiter->acquire(claim)) sending.push_back(&claim);
  }
  std::vector<uint32_t> counts(claims.size());
  for (uint32_t turn = 0; turn < turns && !sending.empty(); ++turn) {
    Claim& done = *sending.front();
    sending.pop_front();
    ++counts[&done - claims.data()];
    for (Claim* next : arbiter->release(done)) sending.push_back(next);
    if (arbiter->acquire(done)) sending.push_back(&done);
  }
  return counts;
}

// Bytes a cycle, for streams that take turns and always have a read waiting.
double rate_of_streams(uint32_t streams, uint64_t apart_bytes, uint32_t bytes) {
  constexpr uint64_t rounds = 256;
  fake::BankClock bank;
  double end = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    for (uint32_t stream = 0; stream < streams; ++stream)
      end = bank.read(0, stream * apart_bytes + round * bytes, bytes);
  }
  return static_cast<double>(rounds) * streams * bytes / end;
}

}  // namespace

TEST_CASE("a stream's share of a link halves at each router where another joins it") {
  const Node end{6, 5};
  CHECK(turns_of({claim_between(0, {1, 5}, end), claim_between(0, {2, 5}, end), claim_between(0, {3, 5}, end),
                  claim_between(0, {4, 5}, end)},
                 800) == std::vector<uint32_t>{100, 100, 200, 400});
}

TEST_CASE("a router's three inputs get equal turns") {
  const Node end{6, 8};
  CHECK(
      turns_of({claim_between(0, {4, 5}, end), claim_between(0, {6, 3}, end), claim_between(0, {6, 5}, end)},
               300) == std::vector<uint32_t>{100, 100, 100});
}

TEST_CASE("packets wait only for those on their own channel, and replies have two") {
  const auto arbiter = std::make_unique<fake::Arbiter>();
  std::deque<Claim> claims;
  const auto goes = [&](uint32_t noc, uint8_t x, uint32_t lane) {
    return arbiter->acquire(claims.emplace_back(claim_between(noc, {x, 5}, {6, 5}, lane)));
  };
  CHECK(goes(0, 1, 1));
  CHECK(!goes(0, 2, 1));
  CHECK(goes(0, 2, 2));
  CHECK(goes(1, 2, 1));
  CHECK(goes(0, 1, Claim::reply_lane));
  CHECK(goes(0, 2, Claim::reply_lane));
  CHECK(!goes(0, 3, Claim::reply_lane));
}

TEST_CASE("every packet gets its route once, however the routes wrap, and a core receives one at a time") {
  check_property(60, [] {
    const auto noc = pick<uint32_t>(0, 1);
    const auto rows =
        pick<uint8_t>(0, 11);  // Few rows make rings of packets that each need the next one's link.
    const auto any_node = [&] { return Node{pick<uint8_t>(0, 16), pick<uint8_t>(0, rows)}; };
    const auto arbiter = std::make_unique<fake::Arbiter>();
    std::deque<Claim> claims;
    std::map<const Claim*, uint32_t> receiver_of;
    std::vector<Claim*> sending;
    const auto start = [&](Claim* claim) {
      for (const Claim* other : sending) RC_ASSERT(receiver_of[other] != receiver_of[claim]);
      sending.push_back(claim);
    };
    for (uint32_t count = pick<uint32_t>(1, 60); count != 0; --count) {
      const Node from = any_node(), to = any_node();
      Claim& claim = claims.emplace_back(claim_between(noc, from, to));
      RC_ASSERT(claim.route.length == fake::hops_between(noc, from, to) + 2);
      receiver_of[&claim] = to.index();
      if (arbiter->acquire(claim)) start(&claim);
    }
    while (!sending.empty()) {
      std::swap(sending[pick<size_t>(0, sending.size() - 1)], sending.back());
      const Claim* done = sending.back();
      sending.pop_back();
      RC_ASSERT(receiver_of.erase(done) == size_t{1});
      for (Claim* next : arbiter->release(*done)) start(next);
    }
    RC_ASSERT(receiver_of.empty());
  });
}

TEST_CASE("a flag waits for another core's data on its link") {
  const Guest data = assemble(R"(
      baseline ACKS; li s0, 100; 1: request WRITE, FIRST, BUFFER, 4 + 2 * 64, BUFFER, 16384; addi s0, s0, -1; bnez s0, 1b
      await ACKS, 100)");
  const Guest flags = assemble(R"(
      get s1, CLOCK; baseline ACKS
      li s0, 16; 1: request WRITE, SECOND, FLAG, 3 + 2 * 64, FLAG, 4; addi s0, s0, -1; bnez s0, 1b
      await ACKS, 16; get a0, CLOCK; sub a0, a0, s1; result a0)");
  const auto cycles_of_flags = [&](bool beside_data) {
    ChipRig rig;
    rig.load(flags, second_core);
    if (beside_data) rig.start(data);
    rig.release(second_core);
    must(rig.settle());
    return rig.word(result_word, second_core);
  };
  constexpr uint32_t flits_of_data = 257;
  CHECK(cycles_of_flags(false) < 8 * flits_of_data);
  CHECK(cycles_of_flags(true) > 15 * flits_of_data);
}

TEST_CASE("streams collide in a bank when they are a multiple of 128 KiB apart") {
  const double alone = rate_of_streams(1, 0, 2048);
  CHECK(rate_of_streams(4, (8 << 20) + (32 << 10), 2048) == doctest::Approx(alone).epsilon(0.01));
  CHECK(rate_of_streams(4, 8 << 20, 2048) < 0.9 * alone);
  CHECK(rate_of_streams(4, (8 << 20) + (128 << 10), 2048) < 0.9 * alone);
}

TEST_CASE("no order of reads and writes gets more than 64 GB/s from a bank") {
  check_property(50, [] {
    fake::BankClock bank;
    double last = 0, cycle = 0;
    for (uint32_t count = 0; count < 40; ++count) {
      cycle += pick<uint32_t>(0, 300);
      const auto address = pick<uint32_t>(0, 1 << 19), bytes = pick<uint32_t>(1, 16384);
      const double end =
          pick(0, 1) == 0 ? bank.read(cycle, address, bytes) : bank.write(cycle, address, bytes).stored;
      RC_ASSERT(end >= std::max(last, cycle) + bytes * 1.35 / 64);
      last = end;
    }
  });
}

}  // namespace fttt::test
