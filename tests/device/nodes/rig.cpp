#include "tests/device/nodes/rig.hpp"

#include "runtime/exec/tensors.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {

Matrix& NodeRig::output(uint32_t rows, uint32_t columns, bool on_card, tile::Format format) {
  Operand& operand = operands_.emplace_back(Operand{{rows, columns}, std::nullopt, true});
  operand.matrix.view = graph.operand({TensorShape::Kind::dense, format, rows, columns});
  if (on_card) operand.tensor = must(exec::create_tensor(*device_, rows, columns, format));
  return operand.matrix;
}

Matrix& NodeRig::input(uint32_t rows, uint32_t columns, bool on_card, tile::Format format) {
  Matrix& matrix = output(rows, columns, on_card, format);
  operands_.back().is_output = false;
  std::normal_distribution<float> normal;
  for (float& value : matrix.values)
    value = format == tile::Format::bf16 ? rounded_to_bf16(normal(random)) : normal(random);
  return matrix;
}

graph::View NodeRig::bind(const Tensor& tensor) {
  operands_.push_back({{0, 0}, tensor, false});
  return graph.operand(tensor.shape);
}

graph::View NodeRig::copied(const graph::View& view, graph::Travel travel) {
  graph::View copy = graph.result(graph.shape_of(view), travel);
  graph.add(graph::ElementwiseNode{.a = view, .y = copy});
  return copy;
}

Result<void> NodeRig::run(const std::vector<uint32_t>& scalars) {
  if (!plan_) plan_ = FT_TRY(exec::Plan::of(device_, graph, placement));
  std::vector<exec::Operand> operands;
  for (auto& [matrix, tensor, is_output] : operands_) {
    if (is_output) std::ranges::fill(matrix.values, -777.F);
    if (tensor && !is_output && matrix.rows != 0)
      FT_TRY(exec::write_tensor(*device_, *tensor, matrix.values));
    operands.push_back(tensor ? exec::Operand::on_card(*tensor) : exec::Operand::out(matrix.values));
  }
  FT_TRY(device_->wait(FT_TRY(plan_->launch(operands, scalars)), std::chrono::seconds{2}));
  for (auto& [matrix, tensor, is_output] : operands_) {
    if (tensor && is_output) FT_TRY(exec::read_tensor(*device_, *tensor, matrix.values));
  }
  const std::string hazard = first_hazard(*device_);
  if (!hazard.empty()) return fail(Errc::error, "{}", hazard);
  return {};
}

std::vector<std::shared_ptr<Device>> node_devices() {
  if (device_spec() != "fake") return {open_device()};
  return {open_device("fake"), open_device("fake:seed=2,board=p100a"),
          open_device("fake:seed=3,host-memory=off")};
}

library::PlacementRequest any_placement() {
  if (pick(0, 2) == 0) return {};
  return {library::Sharing::read, library::GroupRequest{pick<uint32_t>(1, 2), pick<uint32_t>(1, 5)}};
}

uint32_t any_rows(uint32_t most) {
  return pick(0, 1) == 0 ? std::min(most, 1U << pick(0, 5)) : pick<uint32_t>(1, most);
}

}  // namespace fttt::test
