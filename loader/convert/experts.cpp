#include "loader/convert/experts.hpp"

#include <map>

#include "loader/convert/container.hpp"
#include "loader/convert/family.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

using Experts = std::map<uint32_t, SourceTensor>;

std::string with_expert_number(std::string name, uint64_t number) {
  constexpr std::string_view list = "experts.";
  const size_t start = name.rfind(list) + list.size();
  return name.replace(start, name.find('.', start) - start, std::to_string(number));
}

Result<SourceTensor> stack(const Experts& experts, uint64_t promised_count) {
  SourceTensor stacked = experts.begin()->second;
  const auto& [last_number, last] = *experts.rbegin();
  if (promised_count != 0 && last_number >= promised_count) {
    return fail(Errc::invalid, "the model's configuration has {} experts, but there is a tensor {}",
                promised_count, quote(last.stored_name));
  }
  const uint64_t count = std::max<uint64_t>(promised_count, uint64_t{last_number} + 1);
  stacked.pieces.clear();
  for (uint32_t number = 0; number < count; ++number) {
    const auto found = experts.find(number);
    if (found == experts.end()) {
      return fail(Errc::invalid, "expert {} of {} is missing: there is no {}; download the model again",
                  number, count, quote(with_expert_number(stacked.stored_name, number)));
    }
    const SourceTensor& expert = found->second;
    if (expert.type != stacked.type || expert.dims != stacked.dims) {
      return fail(Errc::invalid, "{} and {} differ in type or shape, so they cannot be stacked",
                  quote(stacked.stored_name), quote(expert.stored_name));
    }
    if (stacked.fault.empty()) stacked.fault = expert.fault;
    stacked.pieces.push_back(expert.pieces[0]);
    stacked.expert_names.push_back(expert.stored_name);
  }
  stacked.dims.push_back(count);
  return stacked;
}

// Qwen3-VL was published with its fused experts stored [experts, inputs, outputs], and transformers 5 may
// save them either way. The model's width shows which; a square stack follows the others.
void orient_fused_experts(Checkpoint& checkpoint) {
  if (!checkpoint.settings.model_type.starts_with("qwen3_vl_moe")) return;
  std::vector<SourceTensor*> squares;
  const SourceTensor* witness = nullptr;
  for (SourceTensor& tensor : checkpoint.tensors) {
    const auto parsed = parse_name(tensor.stored_name);
    if (tensor.standing != Standing::member || !parsed || !parsed->is_fused || tensor.dims.size() != 3)
      continue;
    if (tensor.dims[0] == tensor.dims[1]) {
      squares.push_back(&tensor);
      continue;
    }
    tensor.transposed = tensor.dims[parsed->holds_up_too ? 1 : 0] == checkpoint.settings.width;
    witness = &tensor;
  }
  if (squares.empty()) return;
  const bool transposed = witness == nullptr || witness->transposed;
  for (SourceTensor* square : squares) square->transposed = transposed;
  checkpoint.warnings.push_back(
      fmt::format("the experts in {} are square; guessed that they are stored {}{}",
                  quote(squares.front()->stored_name), transposed ? "[inputs, outputs]" : "[outputs, inputs]",
                  witness == nullptr ? "" : ", like " + quote(witness->stored_name)));
}

// Leaves the gates in `tensor`, and gives the up projections: the second half of each expert's outputs.
std::optional<SourceTensor> split_off_up(SourceTensor& tensor, uint32_t layer) {
  const size_t outputs = tensor.transposed ? 0 : 1;
  if (tensor.dims.size() != 3 || tensor.dims[outputs] % 2 != 0) {
    tensor.fault = fmt::format("tensor {} has shape {}, which is not [experts, 2 x outputs, inputs]",
                               quote(tensor.stored_name), numpy_shape(tensor.dims));
    return std::nullopt;
  }
  tensor.fused_dims = tensor.dims;
  tensor.dims[outputs] /= 2;
  SourceTensor up = tensor;
  up.name = fmt::format("blk.{}.ffn_up_exps.weight", layer);
  (tensor.transposed ? up.first_column : up.first_row) = up.dims[outputs];
  return up;
}

}  // namespace

Result<void> stack_experts(Checkpoint& checkpoint) {
  struct Stack {
    size_t position;  // That of its first expert in the checkpoint.
    Experts experts;
  };
  orient_fused_experts(checkpoint);
  std::vector<SourceTensor> tensors;
  std::map<std::string, Stack> stacks;
  for (SourceTensor& tensor : checkpoint.tensors) {
    const auto parsed =
        tensor.standing == Standing::other_part ? std::nullopt : parse_name(tensor.stored_name);
    if (parsed && parsed->expert) {
      const auto [slot, is_new] = stacks.try_emplace(tensor.name, Stack{tensors.size(), {}});
      if (is_new) tensors.emplace_back();
      if (!slot->second.experts.try_emplace(*parsed->expert, std::move(tensor)).second) {
        return fail(Errc::invalid, "tensor {} appears twice",
                    quote(slot->second.experts.at(*parsed->expert).stored_name));
      }
      continue;
    }
    auto up = parsed && parsed->holds_up_too ? split_off_up(tensor, parsed->layer) : std::nullopt;
    tensors.push_back(std::move(tensor));
    if (up) tensors.push_back(std::move(*up));
  }
  for (const auto& [name, found] : stacks)
    tensors[found.position] = FT_TRY(stack(found.experts, checkpoint.settings.experts));
  checkpoint.tensors = std::move(tensors);
  return {};
}

}  // namespace fttt::convert
