#include <fttt/launch.h>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/pto_program.hpp"

using fttt::Errc;
using fttt::fail;
using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::plan_options_of;
using fttt::capi::require;

static_assert(fttt::default_timeout.count() == FT_TT_DEFAULT_TIMEOUT_MS);

Result<fttt::exec::PlanOptions> fttt::capi::plan_options_of(const ft_tt_plan_options* given) {
  const ft_tt_plan_options options = FT_TRY(fttt::capi::read_options(given));
  if (options.fidelity > FT_TT_FIDELITY_HIFI4)
    return fail(Errc::invalid, "{} is not an ft_tt_fidelity", options.fidelity);
  if (options.sharing > FT_TT_SHARING_READ)
    return fail(Errc::invalid, "{} is not an ft_tt_sharing", options.sharing);
  if (options.has_leader > 1) return fail(Errc::invalid, "has_leader is 0 or 1, not {}", options.has_leader);
  if (options.leader != 0 && options.has_leader == 0)
    return fail(Errc::invalid, "leader is {}, so set has_leader", options.leader);
  fttt::exec::PlanOptions planned{fttt::graph::Fidelity{options.fidelity},
                                  fttt::exec::Sharing{options.sharing}};
  const fttt::NocCoord origin{options.origin.x, options.origin.y};
  if (options.group_rows == 0 && options.group_columns == 0) {
    if (origin == fttt::NocCoord{} && options.has_leader == 0) return planned;
    return fail(Errc::invalid, "an origin or a leader needs group_rows and group_columns");
  }
  fttt::library::GroupRequest& group = planned.group.emplace();
  group.rows = options.group_rows;
  group.columns = options.group_columns;
  if (origin != fttt::NocCoord{}) group.origin = origin;
  if (options.has_leader != 0) group.leader = options.leader;
  return planned;
}

namespace {

Result<fttt::graph::Matmul> matmul_of(const ft_tt_tensor& weight, uint32_t m,
                                      const ft_tt_matmul_options* given) {
  using Addend = fttt::graph::Addend;
  const ft_tt_matmul_options options = FT_TRY(fttt::capi::read_options(given));
  if ((options.bias | options.accumulate | options.relu | options.bf16_output) > 1)
    return fail(Errc::invalid, "each of a matmul's options is 0 or 1");
  if (options.bias != 0 && options.accumulate != 0) {
    return fail(Errc::unsupported,
                "a matmul takes a bias or accumulates, not both; put the bias in the addend");
  }
  const Addend addend = options.bias != 0         ? Addend::bias
                        : options.accumulate != 0 ? Addend::matrix
                                                  : Addend::none;
  return fttt::graph::Matmul{m, weight.tensor.shape, addend, options.relu != 0, options.bf16_output != 0};
}

Result<fttt::exec::CompiledGraph> compile_program(const fttt::library::Target& target,
                                                  const ft_tt_pto_program& program,
                                                  const fttt::exec::PlanOptions& options) {
  const fttt::library::Placement placement = FT_TRY(fttt::library::place_groups(target, options.placement()));
  fttt::pto::Checked checked = FT_TRY(fttt::capi::check_program(program, placement.member_count()));
  std::unique_lock lock{program.mutex};
  fttt::graph::Graph graph = fttt::graph::graph_of(program.program, std::move(checked), options.fidelity);
  lock.unlock();
  auto executable = fttt::compiler::compile_placed(graph, target.topology, placement);
  if (!executable) return fttt::capi::reject(executable.error());
  return fttt::exec::CompiledGraph{std::move(graph), std::move(*executable)};
}

}  // namespace

Result<void> fttt::capi::check_unused_fields(const ft_tt_operand& operand, size_t index) {
  if (operand.reserved != 0)
    return fail(Errc::unsupported, "operand {} sets its reserved field; zero it", index);
  if (operand.tensor == nullptr && operand.expert != 0)
    return fail(Errc::invalid, "operand {} names an expert, but no tensor", index);
  if (operand.tensor != nullptr && (operand.input != nullptr || operand.output != nullptr ||
                                    operand.count != 0 || operand.host_format != 0))
    return fail(Errc::invalid, "operand {} has both a tensor and fields for host values; give one", index);
  return {};
}

ft_tt_plan::ft_tt_plan(std::unique_ptr<fttt::cards::Plan> made, std::vector<Bound> tensors)
    : plan{std::move(made)}, bound{std::move(tensors)}, operands(plan->operand_count() - bound.size()) {
  for (const Bound& each : bound) operands.push_back(fttt::exec::Operand::on_card(each.tensor, each.expert));
}

Result<fttt::capi::LaunchArguments> fttt::capi::LaunchArguments::of(ft_tt_plan& plan,
                                                                    const ft_tt_operand* operands,
                                                                    uint32_t operand_count,
                                                                    const uint32_t* scalars,
                                                                    uint32_t scalar_count) {
  if (const size_t taken = plan.operands.size() - plan.bound.size(); operand_count != taken)
    return fail(Errc::invalid, "the plan takes {} operands, but {} were given", taken, operand_count);
  if (operand_count != 0) FT_TRY(require("operands", operands));
  if (scalar_count != 0) FT_TRY(require("scalars", scalars));
  std::unique_lock lock{plan.launching};
  for (uint32_t index = 0; index < operand_count; index++) {
    const ft_tt_operand& operand = operands[index];
    FT_TRY(check_not_inherited(operand.tensor));
    if (operand.tensor != nullptr && operand.tensor->device.get() != &plan.plan->device())
      return fail(Errc::invalid, "operand {} is on another device than the plan", index);
    FT_TRY(check_unused_fields(operand, index));
    plan.operands[index] = {operand.tensor != nullptr ? &operand.tensor->tensor : nullptr,
                            operand.input,
                            operand.output,
                            operand.count,
                            tile::Format{operand.host_format},
                            operand.expert};
  }
  return LaunchArguments{std::move(lock), plan.operands, {scalars, scalar_count}};
}

int ft_tt_plan_matmul(const ft_tt_tensor* weight, uint32_t m, const ft_tt_matmul_options* matmul,
                      const ft_tt_plan_options* options, ft_tt_plan** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("weight or out", weight, out));
    const fttt::graph::Matmul wanted = FT_TRY(matmul_of(*weight, m, matmul));
    const fttt::exec::PlanOptions planned = FT_TRY(plan_options_of(options));
    auto plan = FT_TRY(
        fttt::cards::Plan::of(weight->device, graph_of(wanted, planned.fidelity), planned.placement()));
    *out = new ft_tt_plan{std::move(plan)};
    return {};
  });
}

int ft_tt_plan_program(ft_tt_device* device, const ft_tt_pto_program* program,
                       const ft_tt_plan_options* options, ft_tt_plan** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device, program or out", device, program, out));
    const fttt::exec::PlanOptions planned = FT_TRY(plan_options_of(options));
    const auto compile = [&](const fttt::library::Target& target) {
      return compile_program(target, *program, planned);
    };
    std::unique_ptr<fttt::cards::Plan> plan;
    if (fttt::Device& first = *device->device; first.companions() != nullptr) {
      const fttt::graph::Graph graph = FT_TRY(compile({first.topology(), first.workers()})).graph;
      plan = FT_TRY(fttt::cards::Plan::of(device->device, graph, planned.placement()));
    } else {
      plan = std::make_unique<fttt::cards::Plan>(FT_TRY(fttt::exec::Plan::make(device->device, compile)));
    }
    *out = new ft_tt_plan{std::move(plan)};
    return {};
  });
}

int ft_tt_plan_get_info(const ft_tt_plan* plan, ft_tt_plan_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("plan or out", plan, out));
    ft_tt_plan_info info{};
    info.cores = plan->plan->computing_cores();
    for (const fttt::compiler::Executable* executable : plan->plan->executables()) {
      info.groups += executable->placement().groups.size();
      info.max_destinations = std::max(info.max_destinations, executable->max_destinations());
      info.bytes += executable->bytes();
    }
    return fttt::capi::write_info(out, info);
  });
}

int ft_tt_plan_explain(ft_tt_plan* plan, const char** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("plan or out", plan, out));
    std::call_once(plan->explained, [&] { plan->explanation = plan->plan->explain(); });
    *out = plan->explanation.c_str();
    return {};
  });
}

void ft_tt_plan_close(ft_tt_plan* plan) { fttt::capi::close_handle(plan); }

int ft_tt_launch(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                 ft_tt_ticket* out_ticket) {
  return ft_tt_launch_with_scalars(plan, operands, operand_count, nullptr, 0, out_ticket);
}

int ft_tt_launch_with_scalars(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                              const uint32_t* scalars, uint32_t scalar_count, ft_tt_ticket* out_ticket) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("plan or out_ticket", plan, out_ticket));
    const auto given =
        FT_TRY(fttt::capi::LaunchArguments::of(*plan, operands, operand_count, scalars, scalar_count));
    *out_ticket = FT_TRY(plan->plan->launch(given.operands, given.scalars));
    return {};
  });
}

int ft_tt_wait(ft_tt_device* device, ft_tt_ticket ticket, uint32_t timeout_ms) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device", device));
    return fttt::cards::wait(*device->device, ticket, std::chrono::milliseconds{timeout_ms});
  });
}

int ft_tt_abort(ft_tt_device* device) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device", device));
    return fttt::cards::abort(*device->device);
  });
}

void ft_tt_interrupt(ft_tt_device* device) {
  if (device != nullptr) device->device->interrupt();
}
