#include "runtime/exec/operand.hpp"

namespace fttt::exec {
namespace {

using library::TensorUse;

Result<void> check_on_card(const TensorUse& use, const Operand& operand) {
  TensorShape given = operand.tensor->shape;
  if (operand.expert >= given.experts) {
    return fail(Errc::invalid, "there is no expert {}: the tensor has {}, counted from 0", operand.expert,
                given.experts);
  }
  given.experts = 1;
  if (given != use.shape)
    return fail(Errc::invalid, "it is {}, but the plan takes {}", describe(given), describe(use.shape));
  if (use.stores != 0 && operand.tensor->read_only) {
    return fail(Errc::permission,
                "the launch would overwrite a tensor of a staged model; create a tensor for the result");
  }
  return {};
}

Result<void> check_on_host(const TensorUse& use, const Operand& operand) {
  if (use.shape.kind != TensorShape::Kind::dense) {
    return fail(Errc::invalid, "the plan takes {}, which must be a tensor on the card", describe(use.shape));
  }
  if (use.stores != 0 && operand.output == nullptr)
    return fail(Errc::invalid, "the launch writes it, but it has no output");
  if (use.stores != 0 && !use.stored) {
    return fail(
        Errc::unsupported,
        "the launch writes only some columns of it, or rows with gaps, so it must be a tensor on the card");
  }
  if (operand.input == nullptr && operand.output == nullptr) {
    return fail(Errc::invalid, "the launch reads it, but it has neither a tensor nor an input");
  }
  if (operand.host_format != tile::Format::fp32 && operand.host_format != tile::Format::bf16) {
    return fail(Errc::invalid, "host values are FP32 or BF16, not format {}",
                static_cast<uint32_t>(operand.host_format));
  }
  if (operand.count != uint64_t{use.shape.rows} * use.shape.columns) {
    return fail(Errc::invalid, "it has {} values, but the plan takes {}", operand.count, describe(use.shape));
  }
  return {};
}

// Members are not in step, so a tensor that one overwrites may be read only where that same member writes it.
// That holds for a matmul's addend; a program says it by using one tensor for both.
Result<void> check_aliases(const compiler::Executable& executable, std::span<const Operand> operands,
                           uint32_t written) {
  const Tensor* tensor = operands[written].tensor;
  if (tensor == nullptr || executable.tensors()[written].stores == 0) return {};
  for (uint32_t other = 0; other < operands.size(); other++) {
    const Tensor* same = operands[other].tensor;
    if (other == written || same == nullptr || same->address != tensor->address) continue;
    if (!executable.tensors()[other].is_used() || executable.in_place == std::pair{written, other}) continue;
    return fail(Errc::invalid,
                "operands {} and {} are one tensor, which the launch would overwrite while it is in use",
                written, other);
  }
  return {};
}

Result<void> check_scalars(std::span<const Interval> allowed, std::span<const uint32_t> scalars) {
  if (scalars.size() != allowed.size())
    return fail(Errc::invalid, "the plan takes {} scalars, but {} were given", allowed.size(),
                scalars.size());
  for (size_t index = 0; index < scalars.size(); index++) {
    if (scalars[index] >= allowed[index].least && scalars[index] <= allowed[index].most) continue;
    return fail(Errc::invalid, "scalar {} is {}, but the plan takes {} to {}", index, scalars[index],
                allowed[index].least, allowed[index].most);
  }
  return {};
}

}  // namespace

Result<void> check_arguments(const compiler::Executable& executable, const Arguments& arguments) {
  const std::span<const Operand> operands = arguments.operands;
  if (operands.size() != executable.schedule.operand_count) {
    return fail(Errc::invalid, "the plan takes {} operands, but {} were given",
                executable.schedule.operand_count, operands.size());
  }
  for (uint32_t index = 0; index < operands.size(); index++) {
    const TensorUse& use = executable.tensors()[index];
    if (!use.is_used()) continue;
    const Operand& operand = operands[index];
    const Result<void> checked =
        operand.tensor != nullptr ? check_on_card(use, operand) : check_on_host(use, operand);
    if (!checked) return in_context(fmt::format("operand {}", index), checked.error());
    FT_TRY(check_aliases(executable, operands, index));
  }
  FT_TRY(check_scalars(executable.scalars, arguments.scalars));
  return executable.schedule.settled.check(arguments.scalars);
}

}  // namespace fttt::exec
