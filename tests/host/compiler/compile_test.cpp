#include "runtime/compiler/channel_check.hpp"
#include "tests/host/compiler/board.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

TEST_CASE_FIXTURE(Board, "an executable's size does not grow with K, M or a loop's count") {
  const auto bytes = [&](uint32_t m, uint32_t k) {
    return must(matmul(m, k, 4096, one_group(8, 4))).bytes();
  };
  CHECK(bytes(1, 14336) == bytes(1, 14336 * 64));
  CHECK(bytes(64, 14336) == bytes(6400, 14336 * 64));
  CHECK(must(compile(perceptron_graph(2, 64, 64, 64, graph::Travel::in_l1))).bytes() ==
        must(compile(perceptron_graph(2000, 64, 64, 64, graph::Travel::in_l1))).bytes());
}

TEST_CASE_FIXTURE(Board, "the gateway's first read brings the whole of a decoding matmul's first command") {
  for (const uint32_t n : {4096, 14336}) {
    const compiler::Executable executable = must(matmul(1, 4096, n));
    REQUIRE(executable.members.size() == 32);
    REQUIRE_FALSE(executable.multicasts());
    CHECK(executable.bytes() + 32 * sizeof(abi::Posting) <= abi::command_head_bytes);
  }
}

// Buffers lie apart, inside L1 and after the code. Those that a channel fills are the same on every path.
void require_sound_buffers(const compiler::Executable& executable) {
  std::map<size_t, std::tuple<uint32_t, uint32_t, uint32_t>> shared;
  for (const compiler::PathRecords& path : executable.paths) {
    uint64_t end = abi::l1::launch + executable.bytes();
    std::vector<abi::Buffer> buffers = path.buffers;
    std::ranges::sort(buffers, {}, &abi::Buffer::address);
    for (const abi::Buffer& buffer : buffers) {
      RC_ASSERT(buffer.address >= end && buffer.slots() >= 2);
      end = buffer.address + uint64_t{buffer.bytes};
    }
    RC_ASSERT(end <= abi::l1::trace - executable.schedule.l1_bytes);
    for (const abi::Step& step : path.steps) {
      if (!abi::operation(step.op).uses_channel || step.commits == 0) continue;
      const abi::Buffer& buffer = path.buffers.at(step.target);
      const std::tuple layout{buffer.address, buffer.slot_bytes, buffer.slots()};
      RC_ASSERT(shared.try_emplace(step.target, layout).first->second == layout);
    }
  }
}

TEST_CASE_FIXTURE(Board, "every shape of matmul fits L1, and fits a command in case DRAM is full") {
  check_property(150, [&] {
    const auto up_to = [](uint32_t bits) { return pick<uint32_t>(1, 2U << pick<uint32_t>(0, bits - 1)); };
    const auto format = *rc::gen::element(tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4);
    const graph::Matmul matmul{up_to(10), weight_matrix(up_to(15), up_to(17), format),
                               graph::Addend(pick(0, 2)), pick(0, 1) == 1, pick(0, 1) == 1};
    const auto executable =
        compile(graph::graph_of(matmul), pick(0, 1) == 1 ? one_group(2, 3) : library::PlacementRequest{});
    if (!executable) RC_FAIL(executable.error().message);
    RC_ASSERT(executable->tensors()[2].overwritten);
    RC_ASSERT(executable->max_destinations() <= 4U);
    RC_ASSERT(executable->bytes() + executable->cores.size() * sizeof(abi::Posting) <= abi::command_bytes);
    require_sound_buffers(*executable);
  });
}

TEST_CASE_FIXTURE(Board, "the buffers of a graph keep clear of its results") {
  check_property(40, [&] {
    const graph::Graph graph =
        perceptron_graph(3, pick(1, 3000), pick(1, 2000), pick(1, 2000), graph::Travel::in_l1);
    require_sound_buffers(must(compile(graph, one_group(pick(1, 4), pick(1, 5)))));
  });
}

TEST_CASE_FIXTURE(Board, "a schedule whose members disagree is refused") {
  // The members have shares of two sizes, and so two lists of steps.
  graph::Graph graph = graph::graph_of({1, weight_matrix(9000, 160)});
  SUBCASE("in paths of their own") {}
  SUBCASE("in subroutines") { graph.add(std::get<graph::MatmulNode>(graph.nodes()[0].what)); }
  const library::Schedule sound = must(compile(graph, one_group(1, 4))).schedule;
  REQUIRE(compiler::check_channels(sound).has_value());
  const auto refusal = [&](const auto& spoil) {
    library::Schedule schedule = sound;
    spoil(schedule);
    const auto checked = compiler::check_channels(schedule);
    return checked ? "" : checked.error().rule;
  };
  const auto find = [](library::Schedule& schedule, abi::Op op) -> abi::Step& {
    return std::ranges::find(schedule.paths.back().list.steps, op,
                             [](const library::NamedStep& named) { return named.step.op; })
        ->step;
  };
  CHECK(contains(refusal([](auto& schedule) { schedule.channels.front()[1].sources.pop_back(); }),
                 "members 3 and 1 disagree"));
  CHECK(contains(refusal([&](auto& schedule) { find(schedule, abi::Op::load_shared).op = abi::Op::load; }),
                 "same order"));
  CHECK(contains(refusal([&](auto& schedule) { find(schedule, abi::Op::load_shared).channel = 1; }),
                 "same order"));
}

TEST_CASE_FIXTURE(Board, "a result that is too large for L1 goes through DRAM") {
  const library::Schedule schedule =
      must(compile(perceptron_graph(1, 32, 128'000, 32, graph::Travel::in_l1))).schedule;
  CHECK(schedule.l1_bytes == 0);
  CHECK(schedule.scratch_bytes * topology.banks.size() >= bf16_matrix(32, 128'000).bytes());
}

TEST_CASE_FIXTURE(Board, "a graph past a limit is refused") {
  graph::Graph many;
  for (int operand = 0; operand < 70'000; operand++) many.operand(bf16_matrix(1, 1));
  CHECK(contains(error_of(compile(many)).message, "70000 tensors"));
}

}  // namespace
}  // namespace fttt::test
