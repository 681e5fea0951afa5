// The public interface and the interpreter, as a user without a card meets them.
#include <bit>
#include <cmath>
#include <fttt/pto.hpp>
#include <type_traits>

#include "runtime/tile/format.hpp"
#include "tests/support/property.hpp"

namespace ft_tt::pto {
namespace {

using fttt::test::contains;

static_assert(!std::is_copy_assignable_v<Tile>);

ft_tt_operand values(std::vector<float>& host) {
  return {nullptr, nullptr, host.data(), host.size(), FT_TT_FORMAT_FP32, 0, 0};
}

void run(const Program& program, uint32_t members, std::initializer_list<ft_tt_operand> operands) {
  const auto outcome = program.interpret(members, operands);
  if (!outcome) FAIL(outcome.error().message);
}

Rejection why(const tl::expected<void, Rejection>& outcome) {
  REQUIRE_FALSE(outcome.has_value());
  return outcome.error();
}

// One row times one column, with a bias.
float dot(std::vector<float> a, std::vector<float> b, float bias, const Output& output = {}) {
  const auto k = static_cast<uint32_t>(a.size());
  Program p;
  const Tensor left = p.tensor(1, k, FT_TT_FORMAT_BF16);
  const Tensor right = p.weight(k, 1, FT_TT_FORMAT_BF16);
  const Tensor added = p.tensor(1, 1, FT_TT_FORMAT_FP32);
  const Tensor result = p.tensor(1, 1, output.to_bf16 ? FT_TT_FORMAT_BF16 : FT_TT_FORMAT_FP32);
  p.tstore(result.block(0, 0, 1, 1),
           p.tgemv_bias(p.tload(left.block(0, 0, 1, k), m16), p.tload(right.block(0, 0, k, 1), n8),
                        p.tload(added.block(0, 0, 1, 1), row_major), output));
  std::vector<float> biases{bias};
  std::vector<float> out(1);
  run(p, 1, {values(a), values(b), values(biases), values(out)});
  return out[0];
}

}  // namespace

TEST_CASE("the interpreter sums in FP32 in rising k, adds the bias last, and keeps subnormals") {
  constexpr float big = 0x1p24F;
  CHECK(dot({big, 1, 1, -big}, {1, 1, 1, 1}, 0) == 0);
  CHECK(dot({1, 1, big, -big}, {1, 1, 1, 1}, 0) == 2);
  CHECK(dot({big, -big}, {1, 1}, 0.5F) == 0.5F);
  CHECK(dot({0x1p-70F}, {0x1p-70F}, 0) == 0x1p-140F);
  // Fused: the second product alone would overflow.
  CHECK(dot({-0x1p127F, 0x1p127F}, {1, 2}, 0) == 0x1p127F);
}

TEST_CASE("the interpreter applies ReLU after the bias, and rounds to BF16 with ties to even") {
  CHECK(dot({1}, {2}, -3, {.relu = true}) == 0);
  CHECK(dot({-1}, {2}, 3, {.relu = true}) == 1);
  CHECK(dot({1}, {256}, 1, {.to_bf16 = true}) == 256);
  CHECK(dot({1}, {258}, 1, {.to_bf16 = true}) == 260);
  CHECK(dot({257}, {1}, 0) == 256);
  CHECK(std::isnan(dot({NAN}, {1}, 0, {.relu = true, .to_bf16 = true})));
}

TEST_CASE("a BF16 load rounds any FP32 value as a launch does") {
  constexpr uint32_t rows = 32;
  constexpr uint32_t columns = 32;
  Program p;
  const Tensor from = p.tensor(rows, columns, FT_TT_FORMAT_BF16);
  const Tensor to = p.tensor(rows, columns, FT_TT_FORMAT_BF16);
  p.tstore(to.block(0, 0, rows, columns), p.tmov(p.tload(from.block(0, 0, rows, columns), m32)));
  fttt::test::check_property(32, [&] {
    std::vector<float> in{0x1.FFFFFEp127F, -0x1p-149F, 0x1p-134F, 0x1.8p-133F, INFINITY};
    for (const uint32_t bits :
         *rc::gen::container<std::vector<uint32_t>>(rows * columns - in.size(), fttt::test::any_bits())) {
      const auto value =
          std::bit_cast<float>(in.size() % 2 == 0 ? bits & 0xFFFF'8000 : bits);  // Many are ties.
      in.push_back(std::isnan(value) ? 0 : value);
    }
    std::vector<float> out(in.size());
    run(p, 1, {values(in), values(out)});
    for (size_t index = 0; index < in.size(); ++index) {
      RC_ASSERT(std::bit_cast<uint32_t>(out[index]) == (uint32_t{fttt::tile::to_bf16(in[index])} << 16));
    }
  });
}

TEST_CASE("the interpreter runs views off tile boundaries, and writes only what is stored") {
  // B is cut into 8 x 8 cells, visited in one loop, so the offset runs from each strip into the next.
  constexpr uint32_t k = 24;
  constexpr uint32_t n = 16;
  constexpr uint32_t cells = k * n / 64;
  Program p;
  const Tensor x = p.tensor(3, 16, FT_TT_FORMAT_BF16);
  const Tensor w = p.weight(k, n, FT_TT_FORMAT_BFP8_B);
  const Tensor y = p.tensor(3, 8 * cells + 1, FT_TT_FORMAT_FP32);
  const Tile a = p.tload(x.block(0, 0, 3, 16), m32);
  const Tile b = p.tload(w.block(0, 0, k, n), n8);
  p.repeat(cells, [&](const Offset& i) {
    p.tstore(y.block(0, i * 8, 3, 8), p.tmatmul(a.subview(3, SizeCode{3}), b.subview(i, SizeCode{1})));
  });
  CHECK(why(p.check()).code == FT_TT_ENOTSUP);

  std::vector<float> xs(3 * 16);
  std::vector<float> ws(k * n);
  for (size_t index = 0; index < xs.size(); ++index) xs[index] = static_cast<float>(index);
  for (size_t index = 0; index < ws.size(); ++index) ws[index] = static_cast<float>(index % 251);
  std::vector<float> ys(3 * (8 * cells + 1), -1);
  std::vector<float> expected = ys;
  for (uint32_t index = 0; index < 3 * 8 * cells; ++index) {
    const uint32_t row = index / (8 * cells);
    const uint32_t column = index % (8 * cells);
    const uint32_t cell = column / 8;
    float sum = 0;
    for (uint32_t inner = 0; inner < 8; ++inner) {
      sum += xs[row * 16 + 6 + inner] * ws[(cell % 3 * 8 + inner) * n + cell / 3 * 8 + column % 8];
    }
    expected[row * (8 * cells + 1) + column] = sum;
  }
  run(p, 1, {values(xs), values(ws), values(ys)});
  CHECK(ys == expected);
}

TEST_CASE("the interpreter reports members that race, and then writes nothing") {
  const auto outcome = [](const Offset& loaded, const Offset& stored) {
    Program p;
    const Tensor t = p.tensor(8, 2, FT_TT_FORMAT_FP32);
    p.tstore(t.block(stored, 0, 1, 2), p.tload(t.block(loaded, 0, 1, 2), m32));
    std::vector<float> data{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16};
    const std::vector<float> before = data;
    const auto result = p.interpret(2, {values(data)});
    if (!result) CHECK(data == before);
    return result ? "" : result.error().rule;
  };
  CHECK(outcome(member, member).empty());
  CHECK(outcome(0, member + 1).empty());
  CHECK(contains(outcome(member, 4), "member 1 stores element [4, 0] of tensor 0, which member 0 stores"));
  CHECK(contains(outcome(member, member + 1),
                 "member 1 loads element [1, 0] of tensor 0, which member 0 stores"));
  CHECK(contains(outcome(member + 1, member),
                 "member 1 stores element [1, 0] of tensor 0, which member 0 loads"));
}

TEST_CASE("the interpreter takes BF16 host values, and names an operand that does not fit") {
  Program p;
  const Tensor from = p.tensor(1, 2, FT_TT_FORMAT_BF16);
  const Tensor to = p.tensor(1, 2, FT_TT_FORMAT_BF16);
  p.tstore(to.block(0, 0, 1, 2), p.tload(from.block(0, 0, 1, 2), m32));
  const std::vector<uint16_t> in{0x3F80, 0xC049};
  std::vector<uint16_t> out(2);
  const ft_tt_operand input{nullptr, in.data(), nullptr, 2, FT_TT_FORMAT_BF16, 0, 0};
  const ft_tt_operand output{nullptr, nullptr, out.data(), 2, FT_TT_FORMAT_BF16, 0, 0};
  run(p, 1, {input, output});
  CHECK(out == in);

  std::vector<float> three(3);
  CHECK(contains(why(p.interpret(1, {input})).message, "declares 2 tensors"));
  CHECK(contains(why(p.interpret(1, {input, input})).message, "operand 1: the program stores it"));
  CHECK(contains(why(p.interpret(1, {values(three), output})).message, "operand 0: it is declared 1 x 2"));
}

TEST_CASE("a raw bundle means what the helper's does, and a refusal carries its detail") {
  const auto program_with_k = [](uint32_t k) {
    Program p;
    const Tile a = p.tload(p.tensor(2, 64, FT_TT_FORMAT_BF16).block(0, 0, 2, 64), m32);
    const Tile b = p.tload(p.weight(32, 32, FT_TT_FORMAT_BFP4_B).block(0, 0, 32, 32), n8);
    if (k == 0) {
      p.tmatmul(a.subview(16, SizeCode{5}), b, {.relu = true});
      return p;
    }
    ft_tt_pto_bundle bundle{};
    bundle.has = FT_TT_PTO_HAS_SELECTOR | FT_TT_PTO_HAS_DTYPE | FT_TT_PTO_HAS_LB0 | FT_TT_PTO_HAS_LB1 |
                 FT_TT_PTO_HAS_LB2 | FT_TT_PTO_HAS_POST;
    bundle.operation_class = FT_TT_PTO_CLASS_TILE_MATRIX;
    bundle.dtype = FT_TT_PTO_DTYPE_BF16;
    bundle.dimensions[0] = 2;
    bundle.dimensions[1] = 32;
    bundle.dimensions[2] = k;
    bundle.post.relu = 1;
    p.add(bundle, {{{a.subview(16, SizeCode{5}), b}, p.new_tile().name(), 3, 6, 1}});
    return p;
  };
  CHECK(program_with_k(32).check().has_value());
  CHECK(program_with_k(32).listing() == program_with_k(0).listing());
  CHECK(contains(program_with_k(0).listing(),
                 "2  t3 (hand 3, size 6) = TMATMUL BF16 M=2 N=32 K=32, t1[cell 16, size 5], t2, relu 1\n"));

  const Rejection rejection = why(program_with_k(64).check());
  CHECK(rejection.code == FT_TT_EPTO);
  CHECK(rejection.fault == FT_TT_PTO_FAULT_TILE_LEGALITY);
  CHECK(rejection.bundle == 2);
  CHECK(rejection.operand == "A");
  CHECK(rejection.message ==
        "PTO forbids this (TileLegality): bundle 2, operand A: it must be 2 x 64 BF16 CUBE_M32, but it is 2 "
        "x 32 BF16 CUBE_M32");
}

TEST_CASE("a building call's failure sticks, and success clears the thread's record") {
  Program p;
  const Tensor x = p.tensor(1, 2, FT_TT_FORMAT_BF16);
  const Block block = x.block(0, 0, 1, 2);
  CHECK(ft_tt_pto_tload(p.get(), &block, 24, 0, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_tload(p.get(), &block, FT_TT_PTO_M32, 0, nullptr) == FT_TT_EINVAL);
  CHECK(why(p.check()).rule == "24 is not an ft_tt_pto_layout");

  CHECK(Program{}.check().has_value());
  ft_tt_pto_rejection last{};
  last.size = sizeof last;
  REQUIRE(ft_tt_pto_last_rejection(&last) == FT_TT_OK);
  CHECK(last.status == FT_TT_OK);
  CHECK(last.bundle == -1);
}

TEST_CASE("bad arguments are refused") {
  ft_tt_pto_program* none = nullptr;
  CHECK(ft_tt_pto_program_create(2, &none) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_check(none, 1) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_end(none) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_end(Program{}.get()) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_declare_tensor(Program{}.get(), 0, 1, FT_TT_FORMAT_FP32, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_declare_tensor(Program{}.get(), 1, 1, FT_TT_FORMAT_BFP8_B, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_declare_weight(Program{}.get(), 1, 1, FT_TT_FORMAT_FP32, nullptr) == FT_TT_EINVAL);
  CHECK(ft_tt_pto_add_bundle(Program{}.get(), nullptr) == FT_TT_EINVAL);

  Program foreign;
  foreign.tmov(Tile{7});
  CHECK(contains(why(foreign.check()).rule, "tile 7 is not one of this program's"));
}

}  // namespace ft_tt::pto
