#include "runtime/ops/plan.hpp"

namespace fttt::ops {

static_assert(max_operands >= pto::max_tensors);

Plan::Plan(std::shared_ptr<Device> device, Design design)
    : device_{std::move(device)},
      design_{std::move(design)},
      cores_{std::make_shared<std::vector<NocCoord>>(design_.blueprint.cores())} {}

Result<std::unique_ptr<Plan>> Plan::make(const std::shared_ptr<Device>& device, const Designer& designer) {
  for (;;) {
    const std::vector<NocCoord> usable = device->workers();
    Design design = FT_TRY(designer({device->topology(), usable}));
    std::unique_ptr<Plan> plan{new Plan{device, std::move(design)}};
    const Result<void> started = Device::Session{*device}.start(*plan->cores_, plan->generation_);
    if (started) return plan;
    if (device->workers().size() == usable.size()) return Failure{started.error()};
  }
}

Result<std::unique_ptr<Plan>> Plan::matmul(const std::shared_ptr<Device>& device, const Matmul& matmul,
                                           const PlanOptions& options) {
  return make(device, [&](const Site& site) { return design_matmul(site, matmul, options); });
}

std::string Plan::explain() const {
  return fmt::format("PTO program\n{}\nPlan\n{}", pto::to_string(design_.program),
                     design_.blueprint.explain());
}

Result<Ticket> Plan::launch(std::span<const Operand> operands, bool traced) {
  Device::Session session{*device_};
  return launch(session, operands, traced);
}

}  // namespace fttt::ops
