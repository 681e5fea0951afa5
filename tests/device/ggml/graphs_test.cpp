// Graphs that are no decoder's.
#include "tests/device/ggml/rig.hpp"
#include "tests/support/device.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using plugin::Op;
using plugin::Role;
using plugin::Type;

// Every value is [64, rows], and stays near 1 in size.
class RandomNodes {
 public:
  RandomNodes(PluginRig& rig, const std::array<plugin::Tensor, 3>& leaves)
      : rig_{rig}, leaves_{leaves}, rows_{*rc::gen::element<size_t>(1, 3, 4)}, shape_{64, rows_, 1, 1} {
    rig.new_graph();
    for (int count = 0; count < 2; count++)
      values.push_back(rig.input(shape_, rig.random_floats(64 * rows_)));
    std::vector<float> backwards(rows_);
    for (size_t row = 0; row < rows_; row++) backwards[row] = static_cast<float>(rows_ - 1 - row);
    indices_ = rig.input({rows_, 1, 1, 1}, backwards, Type::i32);
    for (int count = pick(1, 9); count > 0; count--) values.push_back(next());
  }

  std::vector<Node> values;

 private:
  Node any() const {
    return values[values.size() - 1 - pick<size_t>(0, std::min<size_t>(values.size() - 1, 2))];
  }
  // As two heads, which makes it no matrix of the card's if it is a part of wider rows.
  Node heads(Node of) const {
    return rig_.view(of, {32, 2, rows_, 1}, {{1, 32, of->stride_bytes[1] / sizeof(float), 0}});
  }

  Node next() const {
    const Node a = any(), b = any();
    switch (pick(0, 11)) {
      case 0:
        return rig_.product(leaves_[0], a);
      case 1:
        return &rig_.node(Op::add, shape_,
                          {rig_.product(leaves_[0], a), pick(0, 1) == 0 ? b : rig_.use(leaves_[2])});
      case 2:
        return rig_.view(&rig_.node(Op::mul, {32, 2, rows_, 1},
                                    {heads(a), rig_.view(rig_.use(leaves_[2]), {32, 1, 1, 1})}),
                         shape_);
      case 3:
        return &rig_.node(Op::mul, shape_, {&rig_.node(Op::rms_norm, shape_, {a}), rig_.use(leaves_[2])});
      case 4:  // At a tile's edge or not.
        return rig_.view(rig_.product(leaves_[1], a), shape_, {{1, 128, 0, 0}}, pick(0, 4) * 16);
      case 5: {
        plugin::Tensor& gated = rig_.node(Op::swiglu, shape_, {rig_.product(leaves_[1], a)});
        gated.gate_is_second = pick(0, 1) == 0;
        return &rig_.node(Op::rms_norm, shape_, {&gated});
      }
      case 6:
        return &rig_.node(Op::other, shape_, {a});
      case 7: {
        const Node own = &rig_.node(Op::add, shape_, {a, rig_.use(leaves_[2])});
        rig_.node_into(own, Op::scale, {own}).number = 0.5F;
        return own;
      }
      case 8:
        return &rig_.node(Op::get_rows, shape_, {a, indices_});
      case 9: {
        plugin::Tensor& turned = rig_.node(Op::rope, {32, 2, rows_, 1}, {heads(a), indices_});
        turned.rope = {
            .turning = pick(0, 1) == 0 ? 32U : 20U, .halves = pick(0, 1) == 0, .position_scale = 0.5F};
        return rig_.view(&turned, shape_);
      }
      case 10: {
        const Node target = &rig_.node(Op::mul, shape_, {b, rig_.use(leaves_[2])});
        return &rig_.node_into(target, Op::set_rows, {a, indices_, target});
      }
      default:
        return &rig_.node(Op::copy, shape_,
                          {&rig_.node(Op::copy, shape_, {a}, pick(0, 1) == 0 ? Type::f16 : Type::bf16)});
    }
  }

  PluginRig& rig_;
  const std::array<plugin::Tensor, 3>& leaves_;
  size_t rows_;
  plugin::Counts shape_;
  Node indices_ = nullptr;
};

}  // namespace

TEST_CASE_FIXTURE(PluginRig, "random graphs in reused memory give what plain loops give") {
  Space& weights = space(1 << 20);
  const std::array leaves{leaf(weights, Role::model, {64, 64, 1, 1}),
                          leaf(weights, Role::model, {64, 128, 1, 1}),
                          leaf(weights, Role::model, {64, 1, 1, 1}, Type::f32, 1)};
  check_property(repeats(60, 1500), [&] {
    const RandomNodes nodes{*this, leaves};
    const std::array wanted{nodes.values.back(), nodes.values[pick<size_t>(2, nodes.values.size() - 1)]};
    for (const Node each : wanted) mark_output(each);
    run({.counts_uses = pick(0, 1) == 0, .split = pick<size_t>(0, node_count())});
    for (const Node each : wanted) RC_ASSERT(error_of(*each) < 0.03);
  });
  CHECK(warnings.empty());
}

TEST_CASE_FIXTURE(PluginRig, "an output that a later node overwrites in place is not delivered over that") {
  constexpr plugin::Counts counts{1024, 128, 1, 1};
  const plugin::Tensor given = leaf(space(1 << 20), plugin::Role::activations, counts);
  write(given, random_floats(size_t{1024} * 128));
  const Node x = use(given);
  plugin::Tensor& normed = node(plugin::Op::rms_norm, counts, {x});
  normed.number = 1e-5F;
  plugin::Tensor& sum = node(plugin::Op::add, counts, {&normed, x});
  mark_output(&normed);
  run();
  sum.data = normed.data;
  run_again({});
  CHECK(error_of(sum) < 1e-5);
}

TEST_CASE_FIXTURE(PluginRig, "attention with no cache copies its keys and values to the card") {
  const Node queries = input({40, 3, 4, 2}, random_floats(960));
  const Node keys = input({40, 7, 2, 2}, random_floats(1120), Type::f16);
  const Node values = input({40, 7, 2, 2}, random_floats(1120));
  std::vector<Node> results;
  for (const Node mask : {Node{nullptr}, input({7, 3, 1, 1}, random_floats(21), Type::f16)}) {
    plugin::Tensor& result = node(Op::attention, {40, 4, 3, 2}, {queries, keys, values, mask});
    result.number = 0.1F;
    results.push_back(&result);
  }
  run();
  for (const Node result : results) CHECK(error_of(*result) < 0.01);
  CHECK(launches() == 1);
  CHECK(cpu_operations() == 0);
}

TEST_CASE_FIXTURE(PluginRig,
                  "each expert that is used has one launch, whether or not a token's choices share a row") {
  const plugin::Tensor stack = leaf(space(1 << 20), Role::model, {20, 35, 4, 1});
  const auto multiply = [&](size_t rows_per_token, float last_expert) {
    new_graph();
    const Node ranked = input({3, 3, 1, 1}, {3, 0, -1, 0, 2, -1, 3, last_expert, -1}, Type::i32);
    const Node x = input({20, rows_per_token, 3, 1}, random_floats(60 * rows_per_token));
    const Node y =
        &node(Op::mul_mat_id, {35, 2, 3, 1}, {use(stack), x, view(ranked, {2, 3, 1, 1}, {{1, 3, 0, 0}})});
    run();
    return error_of(*y);
  };
  CHECK(multiply(1, 2) < 1e-3);
  CHECK(multiply(2, 2) < 1e-3);
  CHECK(launches() == 6);
  CHECK_THROWS_WITH(multiply(1, 4), doctest::Contains("token 2 is routed to expert 4 of 4"));
}

TEST_CASE_FIXTURE(
    PluginRig, "a weight that is written again is used again, and one that the host gave up is read back") {
  const plugin::Tensor weight = leaf(space(1 << 20), Role::model, {64, 40, 1, 1});
  const auto multiply = [&] {
    new_graph();
    const Node y = product(weight, input({64, 1, 1, 1}, random_floats(64)));
    run({.id = 1});
    return error_of(*y);
  };
  CHECK(multiply() < 1e-3);
  write(weight, random_floats(weight.elements()));
  CHECK(multiply() < 1e-3);
  CHECK(warnings.empty());
  write_bytes(weight, 400, std::as_bytes(std::span<const float>{random_floats(300)}));
  CHECK(warnings.size() == 1);
  CHECK(multiply() < 1e-3);
  CHECK(error_of(weight) == 0);
}

}  // namespace fttt::test
