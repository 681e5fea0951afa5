// Each node of the vector unit and of the mover, against plain code in double precision.
#include "loader/stage/weight.hpp"
#include "runtime/exec/tensors.hpp"
#include "runtime/exec/weight_values.hpp"
#include "tests/device/nodes/rig.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

using graph::Travel;
using graph::View;
using tile::Format;

bool coin() { return pick(0, 1) == 1; }
Format any_dense_format() { return pick(0, 2) == 0 ? Format::bf16 : Format::fp32; }

// The operand itself, or a result that travels either way.
View anywhere(NodeRig& rig, const Matrix& matrix) {
  return coin() ? matrix.view : rig.copied(matrix.view, coin() ? Travel::in_l1 : Travel::through_dram);
}

template <class Body>
void for_random_rigs(uint32_t count, Body body) {
  for (const auto& device : node_devices()) {
    check_property(repeats(count, 25 * count), [&] {
      NodeRig rig{device, *any_bits()};
      rig.placement = any_placement();
      body(rig, *device);
    });
  }
}

// Each error may be this share of the wanted value's size, or of `floor` if that is more.
template <class Wanted>
void require_close(NodeRig& rig, const Matrix& y, double share, double floor, Wanted wanted,
                   const std::vector<uint32_t>& scalars = {}) {
  const Result<void> ran = rig.run(scalars);
  if (!ran) RC_FAIL(ran.error().message);
  if (share != 0 && rig.graph.matrix_of(y.view).format == Format::bf16) share += 1. / 256;
  for (uint32_t row = 0; row < y.rows; row++) {
    for (uint32_t column = 0; column < y.columns; column++) {
      const double value = wanted(row, column);
      if (std::abs(y.at(row, column) - value) <= share * std::max(std::abs(value), floor)) continue;
      RC_FAIL(fmt::format("row {}, column {} of {} x {} is {}, not {}", row, column, y.rows, y.columns,
                          y.at(row, column), value));
    }
  }
}

TEST_CASE("sums, products and SwiGLU are right for any shape") {
  for_random_rigs(8, [](NodeRig& rig, Device&) {
    const uint32_t rows = any_rows(50), columns = pick<uint32_t>(1, rows == 1 ? 6000 : 400);
    const auto combine = graph::Combine(pick(1, 3));
    Matrix& a = rig.input(rows, columns, coin());
    const Matrix& b = rig.input(coin() ? 1 : rows, columns, coin());
    a.values.front() = -200;
    a.values.back() = 200;
    const Matrix& y = rig.output(rows, columns, coin(), any_dense_format());
    rig.graph.add(graph::ElementwiseNode{combine, anywhere(rig, a), anywhere(rig, b), y.view});
    require_close(rig, y, 5e-7, 1e-30, [&](uint32_t row, uint32_t column) {
      const double left = a.at(row, column), right = b.at(row % b.rows, column);
      if (combine == graph::Combine::swiglu) return left * right / (1 + std::exp(-left));
      return combine == graph::Combine::add ? left + right : left * right;
    });
  });
}

TEST_CASE("the norm of each row, or of each head, is right for any shape") {
  for_random_rigs(8, [](NodeRig& rig, Device&) {
    const uint32_t rows = any_rows(36), heads = coin() ? 1 : pick<uint32_t>(2, 5);
    const uint32_t width = heads == 1 ? pick<uint32_t>(1, rows < 5 ? 3300 : 700) : 32 * pick<uint32_t>(1, 9);
    const uint32_t count = coin() ? width : pick<uint32_t>(1, width);
    const Matrix &x = rig.input(rows, heads * width, coin()), &gain = rig.input(1, width, coin());
    const Matrix& y = rig.output(rows, heads * width, coin(), any_dense_format());
    graph::NormNode node{
        .x = anywhere(rig, x), .y = y.view, .width = width, .count = count, .epsilon = 0.01F};
    if (pick(0, 3) != 0) node.gain = anywhere(rig, gain);
    rig.graph.add(node);
    std::vector<double> squares(size_t{rows} * heads);
    for (size_t at = 0; at < x.values.size(); at++)
      squares[at / width] += double{x.values[at]} * x.values[at];
    require_close(rig, y, 2e-6, 1e-30, [&](uint32_t row, uint32_t column) {
      return x.at(row, column) / std::sqrt(squares[row * heads + column / width] / count + 0.01) *
             (node.gain ? gain.at(0, column % width) : 1);
    });
  });
}

TEST_CASE("a row's norm has the same bits among any other rows, and on any members") {
  const auto device = open_device();
  for (const uint32_t width : {2500, 2560, 64}) {
    std::vector<float> first;
    for (const uint32_t rows : {1U, 3U, 8U, 33U, width == 64 ? 260U : 70U}) {
      NodeRig rig{device, 1};
      if (rows == 8) rig.placement = {library::Sharing::read, library::GroupRequest{1, 3}};
      const Matrix &gain = rig.input(1, width), &x = rig.input(rows, width), &y = rig.output(rows, width);
      rig.graph.add(graph::NormNode{x.view, gain.view, y.view, width, width, 1e-5F});
      must(rig.run());
      if (rows == 1) first = y.values;
      CHECK(same_bits(first, y.row(0)));
    }
  }
}

TEST_CASE("rows keep their bits when members take several turns at a norm") {
  const auto device = open_device();
  const auto normed = [&](uint32_t rows, uint32_t members, bool is_result) {
    NodeRig rig{device, rows};
    rig.placement = {library::Sharing::read, library::GroupRequest{1, members}};
    const Matrix &gain = rig.input(1, 200), &x = rig.input(rows, 200), &y = rig.output(rows, 200);
    const View out = is_result ? rig.graph.result(fp32_matrix(rows, 200), Travel::in_l1) : y.view;
    rig.graph.add(graph::NormNode{rig.copied(x.view), gain.view, out, 200, 200, 1e-5F});
    if (is_result) rig.graph.add(graph::ElementwiseNode{.a = out, .y = y.view});
    must(rig.run());
    return y.values;
  };
  for (const uint32_t rows : {49, 53, 64, 75, 96, 112}) {
    CAPTURE(rows);
    CHECK(same_bits(normed(rows, 3, rows % 2 == 0), normed(rows, 1, false)));
  }
}

TEST_CASE("rotation is right in both pairings") {
  for_random_rigs(5, [](NodeRig& rig, Device&) {
    const uint32_t rows = any_rows(36), size = 32 * pick<uint32_t>(1, 8),
                   columns = size * pick<uint32_t>(1, 4);
    const auto pairing = graph::Pairing(pick(0, 1));
    const Matrix &x = rig.input(rows, columns, coin()), &angles = rig.input(rows, size, coin());
    const Matrix& y = rig.output(rows, columns, coin(), any_dense_format());
    rig.graph.add(graph::RotateNode{anywhere(rig, x), anywhere(rig, angles), y.view, pairing});
    require_close(rig, y, 2e-6, 1, [&](uint32_t row, uint32_t column) {
      const uint32_t distance = pairing == graph::Pairing::halves ? size / 2 : 1;
      const bool is_second = column / distance % 2 == 1;
      const uint32_t u = is_second ? column - distance : column, v = u + distance;
      const double cosine = angles.at(row, u % size), sine = angles.at(row, v % size);
      return is_second ? x.at(row, u) * sine + x.at(row, v) * cosine
                       : x.at(row, u) * cosine - x.at(row, v) * sine;
    });
  });
}

TEST_CASE("regrouping pads and cuts runs of any length") {
  for_random_rigs(5, [](NodeRig& rig, Device&) {
    const uint32_t rows = any_rows(20), from = pick<uint32_t>(1, 70),
                   to = coin() ? from : pick<uint32_t>(1, 70);
    const uint32_t runs = coin() ? 32 : pick<uint32_t>(1, 9);
    const Matrix& x = rig.input(rows, runs * from, coin(), coin() ? Format::bf16 : Format::fp32);
    const Matrix& y = rig.output(rows, runs * to, coin(), any_dense_format());
    rig.graph.add(graph::RegroupNode{x.view, y.view, from, to});
    require_close(rig, y, 1e-9, 0, [&](uint32_t row, uint32_t column) {
      return column % to < from ? x.at(row, column / to * from + column % to) : 0;
    });
  });
}

TEST_CASE("regrouping leaves zeros in the padding of its last tile") {
  const auto device = open_device();
  const Tensor whole = must(exec::create_tensor(*device, 2, 64, tile::Format::fp32));
  std::vector<float> values(size_t{2} * 64, 7);
  must(exec::write_tensor(*device, whole, values));
  Tensor ragged = whole;
  ragged.shape.columns = 40;
  NodeRig rig{device, 1};
  const Matrix& x = rig.input(2, 64);
  rig.graph.add(graph::RegroupNode{x.view, rig.bind(ragged), 64, 40});
  must(rig.run());
  must(exec::read_tensor(*device, whole, values));
  for (uint32_t at = 0; at < values.size(); at++) CHECK(values[at] == (at % 64 < 40 ? x.values[at] : 0));
}

TEST_CASE("picked rows are exactly those of the table, in every format") {
  for_random_rigs(6, [](NodeRig& rig, Device& device) {
    const uint32_t rows = any_rows(20), choices = pick<uint32_t>(1, 100), columns = pick<uint32_t>(1, 330);
    const Matrix& table = rig.input(choices, columns, coin(), coin() ? Format::bf16 : Format::fp32);
    std::vector<float> values = table.values;
    View view = table.view;
    if (coin()) {
      const Format format = *rc::gen::element(Format::bf16, Format::bfp8, Format::bfp4);
      const Tensor weight = must(stage::make_weight(device.store(), {format, columns, choices}, values));
      must(exec::read_weight_rows(device, weight, 0, choices, values));
      view = rig.bind(weight);
    }
    const Matrix& y = rig.output(rows, columns, coin());
    rig.graph.add(graph::PickNode{view, y.view, rig.graph.row_scalars(rows, 0, choices - 1)});
    std::vector<uint32_t> picked(rows);
    for (uint32_t& row : picked) row = rig.random() % choices;
    require_close(
        rig, y, 0, 0, [&](uint32_t row, uint32_t column) { return values[picked[row] * columns + column]; },
        picked);
  });
}

TEST_CASE("arg-max gives the first of a row's largest values") {
  for_random_rigs(8, [](NodeRig& rig, Device&) {
    const uint32_t rows = any_rows(34), columns = pick<uint32_t>(1, rows == 1 ? 9000 : 1200);
    Matrix& x = rig.input(rows, columns, coin());
    for (uint32_t row = 0; row < rows; row++) {
      // Many ties; all negative, so that padding would win; zeros of both signs; or nothing but minus
      // infinity.
      const int kind = pick(0, 4);
      for (uint32_t column = 0; column < columns; column++) {
        float& value = x.at(row, column);
        const float choices[] = {value, std::round(value), -1 - std::abs(value), std::copysign(0.F, value),
                                 -INFINITY};
        value = choices[kind];
      }
    }
    const Matrix& y = rig.output(rows, 1, coin());
    rig.graph.add(graph::ArgMaxNode{x.view, y.view});
    require_close(rig, y, 0, 0, [&](uint32_t row, uint32_t) {
      return std::ranges::max_element(x.row(row)) - x.row(row).begin();
    });
  });
}

TEST_CASE("vector nodes work on views") {
  NodeRig rig{open_device(), 1};
  const Matrix &x = rig.input(70, 200, true), &y = rig.output(6, 64);
  const View corner = part_of(x.view, 64, rig.graph.scalar(0, 4) * 32, 6, 64);
  rig.graph.add(
      graph::ElementwiseNode{graph::Combine::multiply, corner, part_of(x.view, 64, 32, 6, 64), y.view});
  must(rig.run({3}));
  for (uint32_t at = 0; at < y.values.size(); at++)
    REQUIRE(y.values[at] == x.at(64 + at / 64, 96 + at % 64) * x.at(64 + at / 64, 32 + at % 64));
}

}  // namespace
}  // namespace fttt::test
