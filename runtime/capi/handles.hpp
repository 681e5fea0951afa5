// What the opaque handles hold. Each shares the device, so they can be closed in any order.
#pragma once

#include <fttt/launch.h>

#include <memory>

#include "runtime/base/fork.hpp"
#include "runtime/device/device.hpp"
#include "runtime/device/reservations.hpp"
#include "runtime/exec/plan.hpp"

struct ft_tt_device {
  explicit ft_tt_device(std::shared_ptr<fttt::Device> opened)
      : device{std::move(opened)}, reservations{*device} {}

  std::shared_ptr<fttt::Device> device;
  fttt::Reservations reservations;
  fttt::ProcessTag made_in;
};

struct ft_tt_tensor {
  std::shared_ptr<fttt::Device> device;
  fttt::Tensor tensor;
  fttt::ProcessTag made_in{};
};

struct ft_tt_plan {
  explicit ft_tt_plan(std::unique_ptr<fttt::exec::Plan> made) : plan{std::move(made)} {}

  std::unique_ptr<fttt::exec::Plan> plan;
  std::once_flag explained;
  std::string explanation;
  fttt::ProcessTag made_in;
};

namespace fttt::capi {

// They must be zero, so that a later release can give them a meaning.
Result<void> check_unused_fields(const ft_tt_operand& operand, size_t index);

inline constexpr uint32_t max_operands = pto::max_tensors;

// A launch's operands in the library's own terms, with no allocation.
class Operands {
 public:
  static Result<Operands> of(const ft_tt_plan& plan, const ft_tt_operand* operands, uint32_t count);
  std::span<const exec::Operand> all() const { return {operands_.data(), count_}; }

 private:
  std::array<exec::Operand, max_operands> operands_;
  uint32_t count_ = 0;
};

}  // namespace fttt::capi
