// The public graph interface, where the decoder does not use it.
#include <cmath>
#include <numeric>

#include "tests/device/decoder/fixture.hpp"

namespace fttt::test {
namespace {

using ft_tt::Value;

// Small whole numbers, so that every sum and every format below is exact.
Floats whole_numbers(size_t count, uint32_t seed) {
  Floats values;
  for (const uint32_t number : random_tokens(count, 5, seed))
    values.push_back(static_cast<float>(number) - 2);
  return values;
}

// x is [M, K] and w is [N, K].
Floats product_of(const Floats& x, const Floats& w, size_t k) {
  Floats y;
  for (size_t row = 0; row < x.size(); row += k) {
    for (size_t output = 0; output < w.size(); output += k)
      y.push_back(std::inner_product(&x[row], &x[row] + k, &w[output], 0.0F));
  }
  return y;
}

struct GraphRig : TinyRig {
  ft_tt::Tensor weight(const Floats& values, uint32_t inputs, uint32_t experts = 1) const {
    ft_tt_weight_options options{};
    options.format = FT_TT_FORMAT_BF16;
    options.inputs = inputs;
    options.outputs = values.size() / inputs / experts;
    options.experts = experts;
    return ok(ft_tt::make_weight(device, options, values));
  }

  void run(const ft_tt::Plan& plan, std::initializer_list<ft_tt_operand> operands,
           const Tokens& scalars = {}) const {
    ok(device.wait(ok(plan.launch(operands, scalars))));
  }

  ft_tt::Graph graph{device};
};

TEST_CASE_FIXTURE(GraphRig, "a value can be multiplied, added, viewed and output at once, in either format") {
  const Floats x = whole_numbers(size_t{3} * 32, 1), bias = whole_numbers(64, 2);
  const Floats first = whole_numbers(size_t{2} * 64 * 32, 3), second = whole_numbers(size_t{32} * 32, 4);
  const Value input = graph.input(3, 32, FT_TT_FORMAT_BF16);
  const Value hidden = graph.matmul(input, graph.bind(weight(first, 32, 2), 1), graph.input(1, 64));
  graph.output(hidden, FT_TT_FORMAT_BF16);
  const Value right = graph.view(hidden, 0, 32, 3, 32);
  graph.output(graph.add(graph.matmul(right, graph.bind(weight(second, 32))), graph.multiply(right, input)));
  graph.swiglu(hidden, hidden);
  Floats hidden_out(size_t{3} * 64), y(x.size());
  run(ok(graph.plan()), {ft_tt::in(x), ft_tt::in(bias), ft_tt::out(hidden_out), ft_tt::out(y)});

  Floats wanted_hidden = product_of(x, {first.begin() + first.size() / 2, first.end()}, 32), wanted_right;
  for (size_t i = 0; i < wanted_hidden.size(); i++) {
    wanted_hidden[i] += bias[i % 64];
    if (i % 64 >= 32) wanted_right.push_back(wanted_hidden[i]);
  }
  Floats wanted = product_of(wanted_right, second, 32);
  for (size_t i = 0; i < wanted.size(); i++) wanted[i] += wanted_right[i] * x[i];
  CHECK(hidden_out == wanted_hidden);
  CHECK(y == wanted);
}

TEST_CASE_FIXTURE(GraphRig,
                  "a bound tensor keeps what a launch writes, and later nodes read the new values") {
  const Floats step = whole_numbers(size_t{2} * 32, 1), w = whole_numbers(size_t{32} * 32, 2);
  const ft_tt::Tensor total = ok(device.tensor(2, 32, FT_TT_FORMAT_FP32));
  const Value matrix = graph.bind(weight(w, 32));
  graph.output(graph.matmul(graph.bind(total), matrix));
  ft_tt_node sum{};
  sum.kind = FT_TT_NODE_ADD;
  sum.a = sum.into = graph.bind(total);
  sum.b = graph.input(2, 32);
  graph.node(sum);
  graph.output(graph.matmul(graph.bind(total), matrix));
  const ft_tt::Plan plan = ok(graph.plan());
  const auto times = [](Floats values, float factor) {
    for (float& value : values) value *= factor;
    return values;
  };
  Floats before(step.size()), after(step.size()), kept(step.size());
  for (const float launches : {0.0F, 1.0F, 2.0F}) {
    run(plan, {ft_tt::out(before), ft_tt::in(step), ft_tt::out(after)});
    CHECK(before == times(product_of(step, w, 32), launches));
    CHECK(after == times(product_of(step, w, 32), launches + 1));
  }
  ok(total.read(kept));
  CHECK(kept == times(step, 3));
}

TEST_CASE_FIXTURE(GraphRig, "an infinity that is overwritten through a view is gone, and the others stay") {
  const ft_tt::Tensor tensor = ok(device.tensor(1, 64, FT_TT_FORMAT_FP32));
  Floats wanted(64, -INFINITY), found(64);
  ok(tensor.write(wanted));
  ft_tt_node copy{};
  copy.kind = FT_TT_NODE_COPY;
  copy.a = graph.input(1, 32);
  copy.into = graph.view(graph.bind(tensor), 0, 32, 1, 32);
  graph.node(copy);
  const Floats x = whole_numbers(32, 1);
  run(ok(graph.plan()), {ft_tt::in(x)});
  ok(tensor.read(found));
  std::ranges::copy(x, wanted.begin() + 32);
  CHECK(found == wanted);
}

TEST_CASE_FIXTURE(GraphRig, "a launch takes more than 16 operands") {
  constexpr uint32_t count = 40;
  std::vector<Floats> inputs;
  std::vector<ft_tt_operand> operands;
  Floats wanted(8), y(8);
  Value total = 0;
  for (uint32_t index = 0; index < count; index++) {
    operands.push_back(ft_tt::in(inputs.emplace_back(whole_numbers(8, index))));
    std::ranges::transform(wanted, inputs.back(), wanted.begin(), std::plus{});
    total = index == 0 ? graph.input(1, 8) : graph.add(total, graph.input(1, 8));
  }
  graph.output(total);
  operands.push_back(ft_tt::out(y));
  ok(device.wait(ok(ok(graph.plan()).launch(operands))));
  CHECK(y == wanted);
}

TEST_CASE_FIXTURE(GraphRig, "a user's tile program reads one node's result and feeds the next") {
  ft_tt::pto::Program program;
  const auto x = program.tensor(4, 32, FT_TT_FORMAT_BF16);
  const auto w = program.weight(32, 64, FT_TT_FORMAT_BF16);
  const auto y = program.tensor(4, 64, FT_TT_FORMAT_FP32);
  const auto column = ft_tt::pto::member * 32;
  const auto left = program.tload(x.block(0, 0, 4, 32), ft_tt::pto::m32);
  program.tstore(y.block(0, column, 4, 32),
                 program.tmatmul(left, program.tload(w.block(0, column, 32, 32), ft_tt::pto::n8)));

  const Floats values = whole_numbers(size_t{4} * 32, 1), weights = whole_numbers(size_t{64} * 32, 2);
  const Value input = graph.input(4, 32);
  std::array tensors{graph.add(input, input), graph.bind(weight(weights, 32)), Value{0}};
  graph.program(program, tensors, 2);
  graph.output(graph.multiply(tensors[2], tensors[2]));
  Floats found(size_t{4} * 64), wanted = product_of(values, weights, 32);
  run(ok(graph.plan()), {ft_tt::in(values), ft_tt::out(found)});
  for (float& value : wanted) value = 4 * value * value;
  CHECK(found == wanted);
}

TEST_CASE_FIXTURE(GraphRig,
                  "a mask hides positions, scalars are held to their uses, and such a launch can be traced") {
  const ft_tt::Tensor cache = ok(ft_tt::make_cache(device, {0, 2, 1, 32, 64}));
  const Value values = graph.input(3, 32);
  const ft_tt::Graph::Cached cached{graph.bind(cache), graph.scalars(3), graph.scalars(3)};
  graph.append(values, values, cached);
  const Value shared_mask = graph.input(3, 32);
  graph.output(graph.attention(graph.attention(values, cached, 1, shared_mask), cached, 1, shared_mask));
  const ft_tt::Plan plan = ok(graph.plan());
  const Floats rows = whole_numbers(size_t{3} * 32, 1);
  Floats mask(rows.size(), -INFINITY), y(rows.size()), wanted;
  // Each row sees one position, so its result is that position's values.
  for (const auto& [row, position] : {std::pair<size_t, size_t>{0, 0}, {1, 0}, {2, 1}}) {
    mask[row * 32 + position] = 0;
    wanted.insert(wanted.end(), &rows[position * 32], &rows[position * 32] + 32);
  }
  const std::array operands{ft_tt::in(rows), ft_tt::in(mask), ft_tt::out(y)};
  std::string warnings;
  ft_tt_set_log_callback([](void* text, const char* line) { *static_cast<std::string*>(text) += line; },
                         &warnings);
  auto traced = ft_tt::Trace::of_launch(plan, operands, Tokens{1, 1, 1, 1, 2, 3});
  ft_tt_set_log_callback(nullptr, nullptr);
  const ft_tt::Trace trace = ok(std::move(traced));
  CHECK(warnings == "");
  CHECK(ok(trace.info()).events > 0);
  for (size_t i = 0; i < y.size(); i++) CHECK(y[i] == doctest::Approx(wanted[i]).epsilon(1e-3));

  const uint64_t before = launches();
  CHECK(contains(refusal_of(plan.launch(operands, Tokens{1, 2, 1, 1, 2, 3})).message, "scalar 1 is 2"));
  CHECK(contains(refusal_of(plan.launch(operands, Tokens{1, 1, 1, 1, 2, 33})).message, "0 to 32"));
  CHECK(contains(refusal_of(plan.launch(operands)).message, "6 scalars"));
  CHECK(contains(refusal_of(plan.launch(std::span{operands}.first(2))).message, "takes 3 operands"));
  CHECK(launches() == before);
}

TEST_CASE_FIXTURE(GraphRig, "a bad node is refused by field, and leaves the graph as it was") {
  const ft_tt::Tensor w = weight(whole_numbers(size_t{32} * 64, 1), 64);
  const Value x = graph.input(2, 64), narrow = graph.input(2, 32), matrix = graph.bind(w),
              rows = graph.scalars(2);
  const Value cache = graph.bind(ok(ft_tt::make_cache(device, {0, 1, 2, 32, 32})));
  const auto refused = [&](ft_tt_node_kind kind, std::string_view words, const auto& fill) {
    ft_tt_node node{};
    node.size = sizeof node;
    node.kind = kind;
    node.a = x;
    fill(node);
    CHECK(ft_tt_graph_add(graph.get(), &node, nullptr) != FT_TT_OK);
    const std::string message = ft_tt_last_error();
    CHECK_MESSAGE(contains(message, words), message);
  };
  refused(FT_TT_NODE_MATMUL, "matmul: b is missing", [](auto&) {});
  refused(FT_TT_NODE_MATMUL, "must be a weight", [&](auto& node) { node.b = x; });
  refused(FT_TT_NODE_MATMUL, "c is 2 x 64, but it must be 2 x 32",
          [&](auto& node) { node.b = matrix, node.c = x; });
  refused(FT_TT_NODE_ADD, "b is 2 x 32", [&](auto& node) { node.b = narrow; });
  refused(FT_TT_NODE_ADD, "not a value of this graph", [](auto& node) { node.b = 999; });
  refused(FT_TT_NODE_ADD, "b cannot be scalars", [&](auto& node) { node.b = rows; });
  refused(FT_TT_NODE_ADD, "has no epsilon field", [&](auto& node) { node.b = x, node.epsilon = 1; });
  refused(FT_TT_NODE_COPY, "must be a bound tensor", [&](auto& node) { node.into = x; });
  refused(FT_TT_NODE_COPY, "cannot be written", [&](auto& node) { node.into = matrix; });
  refused(FT_TT_NODE_RMS_NORM, "multiple of 32", [](auto& node) { node.width = 16; });
  refused(FT_TT_NODE_RMS_NORM, "epsilon", [](auto& node) { node.epsilon = NAN; });
  refused(FT_TT_NODE_ROTATE, "ft_tt_pairing", [&](auto& node) { node.b = narrow, node.pairing = 2; });
  refused(FT_TT_NODE_REGROUP, "must divide", [](auto& node) { node.width = node.count = 5; });
  refused(FT_TT_NODE_PICK_ROWS, "ft_tt_graph_scalars", [&](auto& node) { node.b = x; });
  refused(FT_TT_NODE_APPEND, "ft_tt_cache_create", [&](auto& node) { node.cache = x; });
  refused(FT_TT_NODE_ATTENTION, "scale",
          [&](auto& node) { node.cache = cache, node.slots = node.lengths = rows; });
  refused(FT_TT_NODE_PROGRAM, "program is NULL", [](auto&) {});
  refused(static_cast<ft_tt_node_kind>(0), "ft_tt_node_kind", [](auto&) {});
  Value unused = 0;
  CHECK(ft_tt_graph_view(graph.get(), x, 0, 48, 2, 32, &unused) == FT_TT_EINVAL);
  CHECK(ft_tt_graph_view(graph.get(), x, 0, 16, 2, 32, &unused) == FT_TT_ENOTSUP);
  CHECK(ft_tt_graph_scalars(graph.get(), 8191, &unused) == FT_TT_ENOTSUP);
  CHECK(ft_tt_graph_bind(graph.get(), w.get(), 1, &unused) == FT_TT_EINVAL);
  CHECK(contains(refusal_of(graph.plan()).message, "does nothing"));

  // The refused attention would have held these scalars to the cache's one slot.
  graph.output(graph.pick_rows(x, rows));
  const Floats values = whole_numbers(size_t{2} * 64, 2);
  Floats swapped(values.size());
  run(ok(graph.plan()), {ft_tt::in(values), {}, ft_tt::out(swapped)}, {1, 0});
  std::rotate(swapped.begin(), swapped.begin() + 64, swapped.end());
  CHECK(swapped == values);
}

}  // namespace
}  // namespace fttt::test
