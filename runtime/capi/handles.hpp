// What the opaque handles hold. Each shares the device, so they can be closed in any order.
#pragma once

#include <fttt/launch.h>

#include <memory>

#include "runtime/base/fork.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/cards/plan.hpp"
#include "runtime/device/reservations.hpp"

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
  struct Bound {
    fttt::Tensor tensor;
    uint32_t expert;
  };

  // `tensors` are the plan's last operands. Each launch gives the others.
  explicit ft_tt_plan(std::unique_ptr<fttt::cards::Plan> made, std::vector<Bound> tensors = {});

  std::unique_ptr<fttt::cards::Plan> plan;
  const std::vector<Bound> bound;
  std::mutex launching;
  std::vector<fttt::exec::Operand>
      operands;  // Under `launching`. It is kept so that a launch need not allocate.
  std::once_flag explained;
  std::string explanation;
  fttt::ProcessTag made_in;
};

namespace fttt::capi {

// An operand's unused fields must be zero, so that a later release can give them a meaning.
Result<void> check_unused_fields(const ft_tt_operand& operand, size_t index);

Result<exec::PlanOptions> plan_options_of(const ft_tt_plan_options* given);

// What a launch was given, in the library's own terms. It stays valid while the lock is held.
struct LaunchArguments {
  static Result<LaunchArguments> of(ft_tt_plan& plan, const ft_tt_operand* operands, uint32_t operand_count,
                                    const uint32_t* scalars, uint32_t scalar_count);

  std::unique_lock<std::mutex> lock;
  std::span<const exec::Operand> operands;
  std::span<const uint32_t> scalars;
};

}  // namespace fttt::capi
