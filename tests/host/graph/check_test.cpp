#include "runtime/graph/check.hpp"

#include "tests/support/graphs.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using graph::Travel;
using graph::View;

// Square matrices, so that any value can stand anywhere.
struct Squares {
  View result(Travel travel) { return graph.result(bf16_matrix(32, 32), travel); }
  void multiply(const View& from, const View& to) { graph.add({.x = from, .weight = weight, .y = to}); }
  std::string refusal() const { return error_of(graph::check(graph)).message; }

  graph::Graph graph;
  View x = graph.operand(bf16_matrix(32, 32));
  View weight = graph.operand(weight_matrix(32, 32));
  View y = graph.operand(bf16_matrix(32, 32));
};

TEST_CASE("a graph in which each result is written and then read is accepted") {
  for (const Travel travel : {Travel::in_l1, Travel::through_dram})
    must(graph::check(perceptron_graph(3, 50, 70, 90, travel)));
}

TEST_CASE_FIXTURE(Squares, "a result cannot be read before it is written") {
  const View h = result(Travel::in_l1);
  multiply(h, y);
  multiply(x, h);
  CHECK(refusal() == "node 0: result 3 is read before it is written");
}

TEST_CASE_FIXTURE(Squares, "a result cannot be written twice") {
  const View h = result(Travel::through_dram);
  multiply(x, h);
  multiply(x, h);
  CHECK(refusal() == "node 1: result 3 is written twice");
}

TEST_CASE_FIXTURE(Squares, "a result does not outlive its loop, which might not run") {
  const View h = result(Travel::in_l1);
  graph.repeat(graph.scalar(0, 2), [&](const Index&) { multiply(x, h); });
  multiply(h, y);
  CHECK(contains(refusal(), "outside the loop"));
}

TEST_CASE_FIXTURE(Squares, "a node cannot overwrite what it reads") {
  multiply(x, x);
  CHECK(contains(refusal(), "overwritten while the same node uses it"));
}

TEST_CASE_FIXTURE(Squares, "a view must stay inside for the largest count") {
  const View tall = graph.operand(bf16_matrix(96, 32));
  graph.repeat(graph.scalar(0, 4),
               [&](const Index& block) { multiply(part_of(tall, block * 32, 0, 32, 32), y); });
  CHECK(contains(refusal(), "from 0 to 96, but the matrix has only 96"));
}

TEST_CASE_FIXTURE(Squares, "a loop's index cannot be used after the loop") {
  Index escaped;
  graph.repeat(1, [&](const Index& index) { escaped = index; });
  multiply(part_of(x, escaped * 32, 0, 32, 32), y);
  CHECK(contains(refusal(), "the loops around it"));
}

TEST_CASE_FIXTURE(Squares, "a count is a constant or one scalar") {
  graph.repeat(graph.scalar(0, 4) + 1, [&](const Index&) { multiply(x, y); });
  CHECK(contains(refusal(), "one scalar"));
}

TEST_CASE_FIXTURE(Squares, "loops nest only so deep") {
  graph.repeat(
      2, [&](const Index&) { graph.repeat(2, [&](const Index&) { graph.repeat(2, [](const Index&) {}); }); });
  CHECK(contains(refusal(), "at most 2 deep"));
}

TEST_CASE_FIXTURE(Squares, "shapes must agree") {
  multiply(graph.operand(bf16_matrix(32, 33)), y);
  CHECK(refusal() == "x is a 32 x 33 BF16 tensor, but it must be a 32 x 32 BF16 tensor");
}

TEST_CASE_FIXTURE(Squares, "a value must belong to the graph") {
  multiply({99, x.region}, y);
  CHECK(contains(refusal(), "value 99"));
}

}  // namespace
}  // namespace fttt::test
