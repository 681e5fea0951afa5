// Checking and interpreting a PTO program through the C interface.
#include <fttt/pto.h>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/pto_program.hpp"
#include "runtime/pto/interpret.hpp"
#include "runtime/tile/format.hpp"

namespace fttt::capi {
namespace {

thread_local std::optional<pto::Rejection> last_rejection;

Result<pto::HostTensor> read_from_card(const ft_tt_operand& operand, const pto::TensorDeclaration& declared,
                                       const pto::TensorUse& use) {
  if (use.stored)
    return fail(Errc::invalid, "the interpreter does not write to the card; give it a host output");
  const Tensor& tensor = operand.tensor->tensor;
  TensorShape given = tensor.shape;
  given.experts = 1;
  if (given != graph::shape_of(declared)) {
    return fail(Errc::invalid, "it is {}, but the program declares {}", describe(given),
                describe(graph::shape_of(declared)));
  }
  Device& device = *operand.tensor->device;
  if (given.kind == TensorShape::Kind::weight) {
    if (operand.expert >= tensor.shape.experts) {
      return fail(Errc::invalid, "there is no expert {}: the tensor has {}, counted from 0", operand.expert,
                  tensor.shape.experts);
    }
    std::vector<float> by_output(size_t{given.rows} * given.columns), values(by_output.size());
    FT_TRY(cards::read_weight_rows(device, tensor, uint64_t{operand.expert} * given.columns, given.columns,
                                   by_output));
    for (size_t index = 0; index < values.size(); index++)
      values[index] = by_output[index % given.columns * given.rows + index / given.columns];
    return pto::HostTensor{std::move(values)};
  }
  pto::HostTensor dense{std::vector<float>(size_t{given.rows} * given.columns)};
  FT_TRY(cards::read_tensor(device, tensor, dense.values));
  return dense;
}

Result<pto::HostTensor> read_operand(const ft_tt_operand& operand, const pto::TensorDeclaration& declared,
                                     const pto::TensorUse& use) {
  if (!use.loaded && !use.stored) return pto::HostTensor{};
  if (operand.tensor != nullptr) return read_from_card(operand, declared, use);
  const uint64_t count = uint64_t{declared.rows} * declared.columns;
  if (operand.count != count) {
    return fail(Errc::invalid, "it is declared {} x {}, but its count is {}", declared.rows, declared.columns,
                operand.count);
  }
  if (operand.host_format != FT_TT_FORMAT_FP32 && operand.host_format != FT_TT_FORMAT_BF16) {
    return fail(Errc::invalid, "host values are FT_TT_FORMAT_FP32 or FT_TT_FORMAT_BF16, not {}",
                operand.host_format);
  }
  const void* input = operand.input != nullptr ? operand.input : operand.output;
  if (use.loaded && input == nullptr)
    return fail(Errc::invalid, "the program loads it, but its input is NULL");
  if (use.stored && operand.output == nullptr)
    return fail(Errc::invalid, "the program stores it, but its output is NULL");

  pto::HostTensor tensor{std::vector<float>(count)};
  if (!use.loaded) return tensor;
  if (operand.host_format == FT_TT_FORMAT_FP32) {
    std::copy_n(static_cast<const float*>(input), count, tensor.values.begin());
  } else {
    const std::span words{static_cast<const uint16_t*>(input), count};
    std::ranges::transform(words, tensor.values.begin(), tile::from_bf16);
  }
  return tensor;
}

void write_operand(const pto::HostTensor& tensor, const ft_tt_operand& operand) {
  for (size_t index = 0; index < tensor.stored.size(); ++index) {
    if (!tensor.stored[index]) continue;
    if (operand.host_format == FT_TT_FORMAT_FP32) {
      static_cast<float*>(operand.output)[index] = tensor.values[index];
    } else {
      static_cast<uint16_t*>(operand.output)[index] = tile::to_bf16(tensor.values[index]);
    }
  }
}

Result<void> interpret_operands(const ft_tt_pto_program& handle, uint32_t member_count,
                                std::span<const ft_tt_operand> operands, std::span<const uint32_t> scalars) {
  for (const ft_tt_operand& operand : operands) FT_TRY(check_not_inherited(operand.tensor));
  const std::scoped_lock lock{handle.mutex};
  const pto::Program& program = handle.program;
  FT_TRY(record(pto::check_for_interpreter(program, member_count, handle.rules)));
  if (operands.size() != program.tensors().size()) {
    return fail(Errc::invalid, "the program declares {} tensors, but {} operands were given",
                program.tensors().size(), operands.size());
  }
  const std::vector<pto::TensorUse> uses = pto::tensor_uses(program, member_count);
  std::vector<pto::HostTensor> tensors;
  for (size_t index = 0; index < operands.size(); ++index) {
    FT_TRY(check_unused_fields(operands[index], index));
    auto tensor = read_operand(operands[index], program.tensors()[index], uses[index]);
    if (!tensor) return in_context(fmt::format("operand {}", index), tensor.error());
    tensors.push_back(std::move(*tensor));
  }
  FT_TRY(record(pto::interpret(program, member_count, handle.rules, tensors, scalars)));
  for (size_t index = 0; index < operands.size(); ++index) write_operand(tensors[index], operands[index]);
  return {};
}

}  // namespace

Failure reject(const pto::Rejection& rejection) {
  last_rejection = rejection;
  return Failure{rejection.error()};
}

Result<void> record(const pto::Verdict<void>& verdict) {
  if (!verdict) return reject(verdict.error());
  last_rejection.reset();
  return {};
}

Result<pto::Checked> check_program(const ft_tt_pto_program& program, uint32_t member_count) {
  const std::scoped_lock lock{program.mutex};
  auto checked = pto::check(program.program, member_count, program.rules);
  if (!checked) return reject(checked.error());
  last_rejection.reset();
  return std::move(*checked);
}

}  // namespace fttt::capi

int ft_tt_pto_check(const ft_tt_pto_program* program, uint32_t member_count) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("program", program));
    FT_TRY(capi::check_program(*program, member_count));
    return {};
  });
}

int ft_tt_pto_last_rejection(ft_tt_pto_rejection* out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("out", out));
    ft_tt_pto_rejection info{
        .size = 0, .status = FT_TT_OK, .fault = 0, .bundle = -1, .operand = "", .rule = ""};
    if (const std::optional<pto::Rejection>& last = capi::last_rejection) {
      info.status = static_cast<int32_t>(last->code);
      info.fault = static_cast<uint32_t>(last->fault);
      if (last->bundle) info.bundle = static_cast<int32_t>(*last->bundle);
      info.operand = last->operand.c_str();
      info.rule = last->rule.c_str();
    }
    return capi::write_info(out, info);
  });
}

int ft_tt_pto_interpret(const ft_tt_pto_program* program, uint32_t member_count,
                        const ft_tt_operand* operands, uint32_t operand_count) {
  return ft_tt_pto_interpret_with_scalars(program, member_count, operands, operand_count, nullptr, 0);
}

int ft_tt_pto_interpret_with_scalars(const ft_tt_pto_program* program, uint32_t member_count,
                                     const ft_tt_operand* operands, uint32_t operand_count,
                                     const uint32_t* scalars, uint32_t scalar_count) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("program", program));
    if (operand_count != 0) FT_TRY(capi::require("operands", operands));
    if (scalar_count != 0) FT_TRY(capi::require("scalars", scalars));
    return capi::interpret_operands(*program, member_count, {operands, operand_count},
                                    {scalars, scalar_count});
  });
}
