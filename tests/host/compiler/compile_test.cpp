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
  CHECK(must(compile(perceptron_graph(2, 64, 64, 64, graph::Travel::to_all))).bytes() ==
        must(compile(perceptron_graph(2000, 64, 64, 64, graph::Travel::to_all))).bytes());
}

// Buffers lie apart, inside L1 and after the code. Those that a channel fills are the same on every path.
void require_sound_buffers(const compiler::Executable& executable) {
  std::map<size_t, std::tuple<uint32_t, uint32_t, uint16_t>> shared;
  for (const compiler::PathRecords& path : executable.paths) {
    uint64_t end = abi::l1::launch + executable.bytes();
    for (const abi::Buffer& buffer : path.buffers) {
      RC_ASSERT(buffer.address >= end && buffer.slots >= 2);
      end = buffer.address + uint64_t{buffer.slots} * buffer.slot_bytes;
    }
    RC_ASSERT(end <= abi::l1::trace);
    for (const abi::Step& step : path.steps) {
      if (!abi::operation(step.op).uses_channel || step.commits == 0) continue;
      const abi::Buffer& buffer = path.buffers.at(step.target);
      const std::tuple layout{buffer.address, buffer.slot_bytes, buffer.slots};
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

TEST_CASE_FIXTURE(Board, "the buffers of a hand-over agree on members that send, receive, or do neither") {
  check_property(40, [&] {
    const graph::Graph graph =
        perceptron_graph(3, pick(1, 3000), pick(1, 2000), pick(1, 2000), graph::Travel::to_all);
    require_sound_buffers(must(compile(graph, one_group(pick(1, 4), pick(1, 5)))));
  });
}

TEST_CASE_FIXTURE(Board, "a schedule whose members disagree is refused") {
  library::Schedule schedule =
      must(compile(perceptron_graph(3, 64, 160, 96, graph::Travel::to_all), one_group(1, 4))).schedule;
  REQUIRE(compiler::check_channels(schedule).has_value());
  REQUIRE(schedule.paths.size() > 1);
  std::vector<library::NamedStep>& steps = schedule.paths.back().list.steps;
  const auto find = [&](abi::Op op) -> abi::Step& {
    return std::ranges::find(steps, op, [](const library::NamedStep& named) { return named.step.op; })->step;
  };
  std::string wanted = "same order";
  SUBCASE("a send with no wait") {
    schedule.channels.back()[1].sources.pop_back();
    wanted = "members 3 and 1 disagree";
  }
  SUBCASE("a step that one member lacks") { find(abi::Op::hand_over).op = abi::Op::move; }
  SUBCASE("two steps in the other order") { std::swap(find(abi::Op::hand_over), find(abi::Op::load_shared)); }
  SUBCASE("a loop with another count") { find(abi::Op::repeat).loop.limit_variable = 0; }
  const auto checked = compiler::check_channels(schedule);
  REQUIRE_FALSE(checked.has_value());
  CHECK(contains(checked.error().rule, wanted));
}

TEST_CASE_FIXTURE(Board, "a graph past a limit is refused") {
  graph::Graph many;
  for (int operand = 0; operand < 70'000; operand++) many.operand(bf16_matrix(1, 1));
  CHECK(contains(error_of(compile(many)).message, "70000 tensors"));
  CHECK(contains(error_of(compile(perceptron_graph(1, 32, 32'000, 32, graph::Travel::to_all))).message,
                 "bytes of L1"));
}

}  // namespace
}  // namespace fttt::test
