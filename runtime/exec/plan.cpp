#include "runtime/exec/plan.hpp"

#include <cstring>

#include <set>
#include "runtime/exec/slabs.hpp"

namespace fttt::exec {
namespace {

// Members tell executables apart by these. None is zero.
uint32_t new_executable_id() {
  static std::atomic<uint64_t> count = 0;
  return 1 + count++ % UINT32_MAX;
}

}  // namespace

library::PlacementRequest PlanOptions::placement() const {
  library::PlacementRequest request{.group = group};
  if (sharing == Sharing::multicast) request.sharing = library::Sharing::multicast;
  if (sharing == Sharing::read) request.sharing = library::Sharing::read;
  return request;
}

Plan::Plan(std::shared_ptr<Device> device, CompiledGraph compiled)
    : device_{std::move(device)},
      compiled_{std::move(compiled)},
      cores_{std::make_shared<std::vector<NocCoord>>(executable().cores)},
      bindings_(executable().tensors().size()),
      scratch_{device_->scratch()} {}

Plan::~Plan() = default;

Result<std::unique_ptr<Plan>> Plan::make(const std::shared_ptr<Device>& device, const Compiler& compile) {
  for (;;) {
    const std::vector<NocCoord> usable = device->workers();
    CompiledGraph compiled = FT_TRY(compile({device->topology(), usable}));
    std::unique_ptr<Plan> plan{new Plan{device, std::move(compiled)}};
    const Result<void> started = Device::Session{*device}.start(*plan->cores_, plan->generation_);
    if (!started && device->workers().size() != usable.size()) continue;
    FT_TRY(started);
    Device::Session{*device}.queue().make_room_for(plan->bindings_.size() + 1);
    FT_TRY(plan->upload());
    plan->slabs_ = Slabs::of(*plan);
    return plan;
  }
}

Result<std::unique_ptr<Plan>> Plan::of(const std::shared_ptr<Device>& device, const graph::Graph& graph,
                                       const library::PlacementRequest& request) {
  return make(device, [&](const library::Target& target) -> Result<CompiledGraph> {
    compiler::Executable executable = FT_TRY(compiler::compile(graph, target, request));
    return CompiledGraph{graph, std::move(executable)};
  });
}

Result<std::unique_ptr<Plan>> Plan::matmul(const std::shared_ptr<Device>& device, const graph::Matmul& matmul,
                                           const PlanOptions& options) {
  return of(device, graph::graph_of(matmul, options.fidelity), options.placement());
}

Result<void> Plan::upload() {
  const compiler::Executable& compiled = executable();
  const uint32_t id = new_executable_id();
  if (compiled.bytes() + compiled.members.size() * sizeof(abi::Posting) <= abi::command_bytes)
    carrying_ = write_command(true, id);
  Result<DramAllocation> room = device_->store().allocate(compiled.code.size());
  if (!room && room.error().code == Errc::no_memory && !carrying_.empty()) return {};
  if (!room) return in_context("uploading the plan", room.error());
  const std::vector<Bank>& banks = device_->topology().banks;
  for (size_t bank = 0; bank < std::min(banks.size(), compiled.members.size()); bank++)
    FT_TRY(device_->card().write_unsettled(banks[bank].noc0, room->address, compiled.code));
  FT_TRY(device_->card().settle());
  code_ = std::move(*room);
  referring_ = write_command(false, id);
  return {};
}

std::vector<std::byte> Plan::write_command(bool carries_code, uint32_t id) const {
  constexpr uint32_t unit = abi::Posting::size_unit;
  const compiler::Executable& compiled = executable();
  std::vector<std::byte> command = compiled.head;
  if (carries_code) command.insert(command.end(), compiled.code.begin(), compiled.code.end());
  abi::Command header{};
  std::memcpy(&header, command.data(), sizeof header);
  header.postings = command.size();
  header.bytes = round_up<uint32_t>(header.postings + header.member_count * sizeof(abi::Posting), unit);
  command.resize(header.bytes);
  std::memcpy(command.data(), &header, sizeof header);

  const std::vector<Bank>& banks = device_->topology().banks;
  for (uint32_t member = 0; member < header.member_count; member++) {
    abi::Posting posting{{0, 0, member, header.postings / unit},
                         packed(compiled.members[member].core),
                         abi::Posting::in_command(id),
                         abi::Posting::no_opening};
    // The order of posting goes round the banks, so this is usually the bank beside the member.
    const uint32_t bank_xy = header.bank_xy[1][member % banks.size()];
    if (!carries_code)
      posting.executable = {{bank_xy, static_cast<uint32_t>(compiled.code.size() / unit)}, code_.address, id};
    std::memcpy(command.data() + header.postings + member * sizeof posting, &posting, sizeof posting);
  }
  return command;
}

std::string Plan::explain() const {
  std::string text;
  std::set<std::string> listed;
  graph::for_each_node(compiled_.graph.nodes(), [&](const auto& node) {
    const auto [listing, is_new] = listed.insert(pto::to_string(library::program_of(node, compiled_.graph)));
    if (is_new) text += fmt::format("PTO program\n{}\n", *listing);
  });
  return text + "Plan\n" + compiler::explain(executable());
}

Result<Ticket> Plan::launch(std::span<const Operand> operands, std::span<const uint32_t> scalars) {
  if (slabs_) {
    FT_TRY(check_arguments(executable(), {operands, scalars}));
    if (slabs_->suit(operands)) return slabs_->launch(operands);
  }
  return launch_with({operands, scalars});
}

Result<Ticket> Plan::launch_with(const Arguments& arguments) {
  Device::Session session{*device_};
  return launch(session, arguments, false);
}

}  // namespace fttt::exec
