#include "tests/device/programs/launching.hpp"

#include <algorithm>
#include <fttt/model.hpp>
#include <map>

namespace fttt::test {

ft_tt::Tensor put_on_card(const ft_tt::Device& device, const SampleTensor& tensor) {
  if (!tensor.is_weight) {
    ft_tt::Tensor dense = ok(device.tensor(tensor.rows, tensor.columns, tensor.format));
    ok(dense.write(tensor.values));
    return dense;
  }
  std::vector<float> by_output(tensor.values.size());
  for (size_t index = 0; index < by_output.size(); ++index) {
    by_output[index] = tensor.values[index % tensor.rows * tensor.columns + index / tensor.rows];
  }
  return ok(
      ft_tt::make_weight(device, {0, tensor.format, tensor.rows, tensor.columns, 0, 0, nullptr}, by_output));
}

std::vector<std::vector<float>> launched(const ft_tt::Device& device, const ft_tt::Plan& plan,
                                         const Sample& sample, std::span<const uint32_t> scalars,
                                         bool twice) {
  std::vector<std::vector<float>> values;
  std::map<size_t, ft_tt::Tensor> on_card;
  std::vector<ft_tt_operand> operands;
  for (const SampleTensor& tensor : sample.tensors) {
    std::vector<float>& host = values.emplace_back(tensor.values);
    if (tensor.on_card) {
      operands.push_back(
          ft_tt::on_card(on_card.emplace(operands.size(), put_on_card(device, tensor)).first->second));
    } else {
      operands.push_back(tensor.is_result ? ft_tt::out(host) : ft_tt::in(host));
    }
  }
  if (twice) ok(plan.launch(operands, scalars));
  ok(device.wait(ok(plan.launch(operands, scalars))));
  for (const auto& [index, tensor] : on_card) {
    if (sample.tensors[index].is_result) ok(tensor.read(values[index]));
  }
  return values;
}

bool have_same_bits(const std::vector<float>& left, const std::vector<float>& right) {
  return std::ranges::equal(std::as_bytes(std::span{left}), std::as_bytes(std::span{right}));
}

}  // namespace fttt::test
