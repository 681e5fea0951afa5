// Holds each built-in node's kernel to the PTO program that defines it.
#include <cmath>

#include "runtime/pto/vector_operations.hpp"
#include "runtime/tensor/cache.hpp"
#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using graph::Graph;
using graph::View;

// Shares of a result's largest element. The card rounds to BF16 with ties away from zero, and PTO to even.
constexpr double fp32_tolerance = 1e-6, bf16_tolerance = 0x1p-7;
// The kernel rounds its probabilities before it knows the largest score of all.
constexpr double attention_tolerance = 1e-2;

library::PlacementRequest few_cores() { return {library::Sharing::read, library::GroupRequest{2, 2}}; }

std::unique_ptr<GraphJob> job_of(const std::shared_ptr<Device>& device, const Graph& graph,
                                 double tolerance) {
  auto job = must(GraphJob::prepare(device, graph, few_cores(), 1, 0b0101));
  job->tolerance = tolerance;
  return job;
}

// add(graph, rows, result) adds the node and returns its scalars. result(columns) declares its y.
template <class Add>
void check_definition(int cases, Add add) {
  const std::shared_ptr<Device> device = open_device();
  check_property(cases, [&] {
    Graph graph;
    const auto rows = pick<uint32_t>(1, pick(0, 2) == 0 ? 35 : 5);
    const bool narrow = pick(0, 2) == 0;
    const std::vector<uint32_t> scalars = add(graph, rows, [&](uint32_t columns) {
      return graph.operand(narrow ? bf16_matrix(rows, columns) : fp32_matrix(rows, columns));
    });
    const Result<void> outcome =
        job_of(device, graph, narrow ? bf16_tolerance : fp32_tolerance)->run(scalars);
    RC_ASSERT((outcome ? first_hazard(*device) : outcome.error().message) == std::string{});
  });
}

// y = x + its scalar, by way of an integer.
graph::ProgramNode adding_node(const View& x, const View& y, const Index& scalar) {
  using enum pto::Vector;
  pto::Program p;
  const pto::Block from{p.tensor({2, 40, pto::DType::fp32}), {}, {}, 2, 40};
  const pto::Block to{p.tensor({2, 40, pto::DType::fp32}), {}, {}, 2, 40};
  const pto::TileId amount =
      p.apply(texpands, {},
              {.values = {p.scalar_value(p.scalar({2, 20}))}, .dtype = pto::DType::s32, .extent = {2, 40}});
  p.tstore(to, p.apply(tadd, {p.tload(from, pto::Layout::row_major),
                              p.apply(tcvt, {amount}, {.dtype = pto::DType::fp32})}));
  return {.program = std::make_shared<pto::Program>(p),
          .checked = std::make_shared<pto::Checked>(pto::check(p, 1).value()),
          .tensors = {x, y},
          .scalars = {scalar}};
}

}  // namespace

TEST_CASE("copying, adding, multiplying and SwiGLU are their programs") {
  check_definition(12, [](Graph& graph, uint32_t rows, auto result) {
    const auto columns = pick<uint32_t>(1, 600);
    graph::ElementwiseNode node{.combine = static_cast<graph::Combine>(pick(0, 3)),
                                .a = graph.operand(fp32_matrix(rows, columns)),
                                .y = result(columns)};
    if (node.combine != graph::Combine::copy)
      node.b = graph.operand(fp32_matrix(pick(0, 1) == 0 ? 1 : rows, columns));
    graph.add(node);
    return std::vector<uint32_t>{};
  });
}

TEST_CASE("a norm is its program") {
  check_definition(8, [](Graph& graph, uint32_t rows, auto result) {
    const auto runs = pick<uint32_t>(1, 3);
    const uint32_t width = runs == 1 ? pick<uint32_t>(1, 600) : 32 * pick<uint32_t>(1, 4);
    graph::NormNode node{.x = graph.operand(fp32_matrix(rows, runs * width)),
                         .y = result(runs * width),
                         .width = width,
                         .count = pick((width + 1) / 2, width),
                         .epsilon = 0.125F};
    if (pick(0, 2) != 0) node.gain = graph.operand(fp32_matrix(1, width));
    graph.add(node);
    return std::vector<uint32_t>{};
  });
}

TEST_CASE("a rotation is its program, in either pairing") {
  uint32_t turn = 0;
  check_definition(6, [&](Graph& graph, uint32_t rows, auto result) {
    const uint32_t size = 32 * pick<uint32_t>(1, 4), columns = size * pick<uint32_t>(1, 3);
    graph.add(graph::RotateNode{graph.operand(fp32_matrix(rows, columns)),
                                graph.operand(fp32_matrix(rows, size)), result(columns),
                                static_cast<graph::Pairing>(turn++ % 2)});
    return std::vector<uint32_t>{};
  });
}

TEST_CASE("regrouping is its program") {
  check_definition(8, [](Graph& graph, uint32_t rows, auto result) {
    const auto runs = pick<uint32_t>(1, 4), from = pick<uint32_t>(1, 100), to = pick<uint32_t>(1, 100);
    const View x =
        graph.operand(pick(0, 1) == 0 ? fp32_matrix(rows, runs * from) : bf16_matrix(rows, runs * from));
    graph.add(graph::RegroupNode{x, result(runs * to), from, to});
    return std::vector<uint32_t>{};
  });
}

TEST_CASE("picking rows is its program, from a dense table and from a weight") {
  uint32_t turn = 0;
  check_definition(6, [&](Graph& graph, uint32_t rows, auto result) {
    const auto entries = pick<uint32_t>(1, 70), columns = pick<uint32_t>(1, 70);
    const std::array tables{fp32_matrix(entries, columns), bf16_matrix(entries, columns),
                            weight_matrix(columns, entries)};
    graph.add(graph::PickNode{graph.operand(tables.at(turn++ % 3)), result(columns),
                              graph.row_scalars(rows, 0, entries - 1)});
    std::vector<uint32_t> picked(rows);
    for (uint32_t& row : picked) row = pick<uint32_t>(0, entries - 1);
    return picked;
  });
}

TEST_CASE("an arg-max is its program, with ties and NaNs") {
  const std::shared_ptr<Device> device = open_device();
  for (const uint32_t columns : {1, 45, 700}) {
    Graph graph;
    graph.add(graph::ArgMaxNode{graph.operand(fp32_matrix(5, columns)), graph.operand(fp32_matrix(5, 1))});
    const auto job = job_of(device, graph, fp32_tolerance);
    job->adjust = [&](graph::ValueId value, std::span<float> x) {
      if (value != 0) return;
      std::ranges::fill(x.first(columns), -INFINITY);
      x[columns + columns / 2] = x[2 * columns - 1] = NAN;
    };
    must(job->run());
  }
}

TEST_CASE("appending and attention are their programs, with and without a mask") {
  const std::shared_ptr<Device> device = open_device();
  for (const bool is_masked : {false, true}) {
    constexpr uint32_t rows = 18, heads = 2;
    const uint32_t size = is_masked ? 32 : 64, width = heads * size;
    Graph graph;
    const View cache = graph.operand(must(CacheLayout::shape_for(2, heads, size, 64)));
    const graph::Sequences appended{graph.row_scalars(rows, 0, 1), graph.row_scalars(rows, 0, 64)};
    graph.add(graph::AppendNode{graph.operand(fp32_matrix(rows, width)),
                                graph.operand(fp32_matrix(rows, width)), cache, appended});
    graph::AttentionNode node{graph.operand(fp32_matrix(2, 2 * width)),
                              cache,
                              graph.operand(fp32_matrix(2, 2 * width)),
                              {},
                              {graph.row_scalars(2, 0, 1), graph.row_scalars(2, 0, 64)},
                              0.15F};
    if (is_masked) node.mask = graph.operand(fp32_matrix(2, 64));
    graph.add(node);

    const auto job = job_of(device, graph, attention_tolerance);
    job->adjust = [&](graph::ValueId value, std::span<float> mask) {
      if (!node.mask || value != node.mask->value) return;
      // At first this hides all that the second row has.
      for (size_t index = 1; index < mask.size(); index += 3) mask[index] = -INFINITY;
    };
    // Each launch gives slot 0 one position and slot 1 the others, so the second crosses a page.
    for (uint32_t launch = 1; launch <= 2; launch++) {
      std::vector<uint32_t> scalars(rows, 1);
      scalars[0] = 0;
      scalars.push_back(launch);
      for (uint32_t row = 1; row < rows; row++) scalars.push_back((launch - 1) * (rows - 1) + row);
      scalars.insert(scalars.end(), {1, 0, launch * (rows - 1), launch});
      must(job->run(scalars));
    }
    CHECK(first_hazard(*device) == "");
  }
}

TEST_CASE("a program between built-in nodes takes its scalars from the graph's, within its own bounds") {
  const std::shared_ptr<Device> device = open_device();
  const auto graph_with = [](uint32_t most) {
    Graph graph;
    const View x = graph.operand(fp32_matrix(2, 40)), y = graph.operand(fp32_matrix(2, 40));
    std::array<View, 3> between;
    for (View& view : between) view = graph.result(fp32_matrix(2, 40), graph::Travel::in_l1);
    graph.scalar(0, 99);
    graph.add(graph::ElementwiseNode{graph::Combine::multiply, x, x, between[0]});
    graph.add(adding_node(between[0], between[1], graph.scalar(1, most) * 2));
    graph.add(graph::ElementwiseNode{graph::Combine::multiply, between[1], x, between[2]});
    graph.add(adding_node(between[2], y, 7));
    return graph;
  };
  const auto job = job_of(device, graph_with(10), 0);
  for (const uint32_t scalar : {1, 10}) must(job->run({55, scalar}));
  CHECK(contains(error_of(GraphJob::prepare(device, graph_with(11), few_cores(), 1)).message,
                 "the program's scalar 0 is 2 to 20, but the graph's can be 2 to 22"));

  // Four nodes have two programs.
  const std::string text = job->plan().explain();
  for (const char* name : {"TMUL ", "TADD "}) {
    CHECK(contains(text, name));
    CHECK(text.find(name) == text.rfind(name));
  }
}

}  // namespace fttt::test
