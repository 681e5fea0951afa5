// How the library lays nodes over cores.
#include <set>

#include "runtime/pto/interpret.hpp"
#include "tests/host/compiler/board.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using graph::Travel;
using graph::View;

pto::Program matmul_program(const graph::Graph& graph) {
  return library::program_of(std::get<graph::MatmulNode>(graph.nodes()[0].what), graph);
}

TEST_CASE("a matmul's program passes PTO's rules on either side of every change of layout and block") {
  for (const uint32_t m : {1, 16, 17, 32, 33, 97}) {
    for (const uint32_t k : {1, 256, 257, 513, 1025, 100'000}) {
      for (const uint32_t n : {16, 128, 129, 70'001}) {
        const graph::Matmul matmul{m, weight_matrix(k, n), graph::Addend((m + k + n) % 3), k % 2 == 0,
                                   n % 2 == 0};
        CHECK_MESSAGE(pto::check(matmul_program(graph::graph_of(matmul)), 1).has_value(), m, " x ", k, " x ",
                      n);
      }
    }
  }
}

TEST_CASE("a matmul's program computes the product") {
  check_property(12, [] {
    const size_t m = pick(1, 40), k = pick(1, 6) == 1 ? pick(500, 800) : pick(1, 40),
                 n = k > 40 ? pick(1, 8) : pick(1, 270);
    const graph::Matmul matmul{static_cast<uint32_t>(m), weight_matrix(k, n), graph::Addend(pick(0, 2)),
                               pick(0, 1) == 1};
    std::mt19937 random{*any_bits()};
    std::vector<pto::HostTensor> tensors;
    const graph::Graph graph = graph::graph_of(matmul);
    for (const graph::Value& value : graph.values()) {
      std::vector<float>& values = tensors.emplace_back().values;
      while (values.size() < size_t{value.shape.rows} * value.shape.columns)
        values.push_back(static_cast<float>(random() % 9) - 4);
    }
    RC_ASSERT(pto::interpret(matmul_program(graph), 1, pto::RuleSet::none, tensors).has_value());
    std::vector<float> expected;
    for (size_t at = 0; at < m * n; at++) {
      float sum = tensors.size() == 4 ? tensors[3].values[at % tensors[3].values.size()] : 0;
      for (size_t term = 0; term < k; term++)
        sum += tensors[0].values[at / n * k + term] * tensors[1].values[term * n + at % n];
      expected.push_back(matmul.relu ? std::max(sum, 0.0F) : sum);
    }
    RC_ASSERT(tensors[2].values == expected);
  });
}

TEST_CASE_FIXTURE(Board, "each reader is on its bank's side, and no core is used twice") {
  for (const size_t banks : {8, 7}) {
    topology.banks.resize(banks);
    const std::vector<NocCoord> cores = must(matmul(1, 4096, 14336)).cores;
    CHECK(std::set<NocCoord>(cores.begin(), cores.end()).size() == cores.size());
    for (size_t member = 0; member < cores.size(); member++) {
      const Bank& bank = topology.banks[(2 * member + 1) * banks / (2 * cores.size())];
      CHECK(is_east(*topology.mesh_of(cores[member])) == is_east(bank.noc0_mesh));
      CHECK(std::ranges::count(usable, cores[member]) == 1);
    }
    CHECK(must(matmul(640, 3328, 13312)).computing_cores >= 104);
  }
}

TEST_CASE_FIXTURE(Board, "a group that cannot be had is refused with the reason") {
  const auto refusal = [&](const library::PlacementRequest& request) {
    return error_of(matmul(1, 64, 64, request)).message;
  };
  CHECK(contains(refusal(one_group(6, 6)), "36 members"));
  CHECK(contains(refusal(one_group(4, 8)), "no 4x8 box"));
  CHECK(contains(refusal(one_group(9, 2)), "9x2 group"));
  CHECK(contains(refusal(one_group(2, 2, {}, 4)), "no member 4"));
  CHECK(contains(refusal(one_group(1, 1, topology.cores().front())), "gateway"));
  CHECK(contains(refusal(one_group(1, 2, NocCoord{65535, 2})), "absent"));
  CHECK(error_of(matmul(0, 64, 64)).code == Errc::invalid);
}

TEST_CASE_FIXTURE(Board, "members meet only where one could overtake another in a tensor") {
  const auto barriers = [&](const graph::Graph& graph) {
    return count_steps(must(compile(graph, one_group(1, 2))), abi::Op::barrier);
  };
  // One before the result is read, and one before the next iteration overwrites it.
  CHECK(barriers(perceptron_graph(4, 32, 64, 64, Travel::through_dram)) == 2);
  // Results in L1 need one at each end of the launch too.
  CHECK(barriers(perceptron_graph(4, 32, 64, 64, Travel::in_l1)) == 4);

  graph::Graph graph;
  const View x = graph.operand(bf16_matrix(32, 64)), y = graph.operand(bf16_matrix(32, 64));
  const View weight = graph.operand(weight_matrix(64, 64));
  graph.add({.x = x, .weight = weight, .y = y});
  graph.add({.x = x, .weight = weight, .y = graph.operand(bf16_matrix(32, 64))});
  CHECK(barriers(graph) == 0);
  graph.repeat(graph.scalar(0, 1), [&](const Index&) {
    graph.add({.x = y, .weight = weight, .y = graph.operand(bf16_matrix(32, 64))});
  });
  CHECK(barriers(graph) == 1);
  // The loop may not run, so its barrier does not cover this.
  graph.add({.x = graph.operand(bf16_matrix(32, 64)), .weight = weight, .y = x});
  CHECK(barriers(graph) == 2);
}

TEST_CASE_FIXTURE(Board,
                  "results take turns in memory, and nodes share steps, so a long graph needs little more "
                  "than a short one") {
  for (const Travel travel : {Travel::in_l1, Travel::through_dram}) {
    const auto needs = [&](int nodes) {
      graph::Graph graph;
      View x = graph.operand(bf16_matrix(1, 256));
      for (int node = 1; node <= nodes; node++) {
        const View y =
            node == nodes ? graph.operand(bf16_matrix(1, 256)) : graph.result(bf16_matrix(1, 256), travel);
        graph.add({.x = std::exchange(x, y), .weight = graph.operand(weight_matrix(256, 256)), .y = y});
      }
      const library::Schedule schedule = must(compile(graph)).schedule;
      CHECK((schedule.l1_bytes != 0) == (travel == Travel::in_l1));
      return std::tuple{schedule.l1_bytes, schedule.scratch_bytes,
                        schedule.tensors.size() - schedule.operand_count, schedule.paths.front().first_step};
    };
    CHECK(needs(100) == needs(4));
  }
}

TEST_CASE_FIXTURE(Board, "a weight is kept in L1 across rows if it fits") {
  const auto keeps = [&](uint32_t m, uint32_t k) {
    const auto is_kept = [](const abi::Step& step) {
      return step.op == abi::Op::load_weight && step.transfer.kept_from != 0;
    };
    return std::ranges::any_of(must(matmul(m, k, 128, one_group(1, 1))).paths.front().steps, is_kept);
  };
  CHECK(keeps(128, 1024));
  CHECK_FALSE(keeps(32, 1024));
  CHECK_FALSE(keeps(128, 65536));
}

TEST_CASE_FIXTURE(Board, "a result in host memory must be whole rows with no gaps") {
  const auto stored = [&](int64_t stride, uint32_t columns) {
    graph::Graph graph;
    const View y = graph.operand(fp32_matrix(256, 64));
    graph.repeat(graph.scalar(0, 3), [&](const Index& index) {
      graph.add({.x = graph.operand(bf16_matrix(32, 32)),
                 .weight = graph.operand(weight_matrix(32, columns)),
                 .y = part_of(y, index * stride + 32, 0, 32, columns)});
    });
    return must(compile(graph)).tensors()[0].stored;
  };
  const TileSelection two_blocks = stored(32, 64).value().at(std::array{2U});
  CHECK(std::pair{two_blocks.first, two_blocks.limit} == std::pair<uint64_t, uint64_t>{2, 6});
  CHECK_FALSE(stored(64, 64).has_value());
  CHECK_FALSE(stored(32, 32).has_value());
  CHECK_FALSE(stored(0, 64).has_value());  // With a count of zero, nothing is stored.
}

}  // namespace
}  // namespace fttt::test
