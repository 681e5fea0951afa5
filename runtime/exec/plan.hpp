// A graph that is compiled and on a device, with its cores running, ready to be launched any number of times.
#pragma once

#include <functional>

#include "runtime/compiler/compile.hpp"
#include "runtime/device/device.hpp"
#include "runtime/exec/operand.hpp"
#include "runtime/trace/recording.hpp"

namespace fttt::exec {

enum class Sharing : uint32_t { standard, multicast, read };

// What callers choose for a plan of one node.
struct PlanOptions {
  graph::Fidelity fidelity = graph::Fidelity::standard;
  Sharing sharing = Sharing::standard;
  std::optional<library::GroupRequest> group{};

  library::PlacementRequest placement() const;
};

struct CompiledGraph {
  graph::Graph graph;
  compiler::Executable executable;
};

// Thread-safe.
class Plan {
 public:
  using Compiler = std::function<Result<CompiledGraph>(const library::Target&)>;

  // Boots the executable's cores and uploads it. If a core turns out to be wedged, it compiles again without
  // it.
  static Result<std::unique_ptr<Plan>> make(const std::shared_ptr<Device>& device, const Compiler& compile);
  static Result<std::unique_ptr<Plan>> of(const std::shared_ptr<Device>& device, const graph::Graph& graph,
                                          const library::PlacementRequest& request = {});
  static Result<std::unique_ptr<Plan>> matmul(const std::shared_ptr<Device>& device,
                                              const graph::Matmul& matmul, const PlanOptions& options = {});

  ~Plan();

  Device& device() const { return *device_; }
  const compiler::Executable& executable() const { return compiled_.executable; }
  // False if DRAM had no room for the executable, so that every launch carries it.
  bool is_in_dram() const { return code_.keep != nullptr; }
  std::string explain() const;

  Result<Ticket> launch(std::span<const Operand> operands, std::span<const uint32_t> scalars = {});
  Result<Ticket> launch_with(const Arguments& arguments);
  // The same with tracing on, but nothing reads the trace. It is for measuring what tracing costs.
  Result<Ticket> launch_traced(std::span<const Operand> operands);

  // Launches with tracing on, waits, and reads what every hart recorded.
  Result<trace::Recording> run_traced(std::span<const Operand> operands,
                                      std::span<const uint32_t> scalars = {});
  Result<trace::Recording> run_traced_with(const Arguments& arguments);

 private:
  class Launcher;
  class Slabs;

  // Where a launch puts a tensor; the executable has placed those in L1. Those in the gateway's ring lie in
  // this order, so that what is pulled from the host is one range, and so is what is pushed to it at the end.
  enum class Home : uint8_t { unused, dram, scratch, pulled, pulled_and_pushed, pushed, announced };

  // What a launch works out for one tensor.
  struct Binding {
    Home home = Home::unused;
    Tensor scratch{};
  };

  Plan(std::shared_ptr<Device> device, CompiledGraph compiled);
  Result<void> upload();
  Result<DramAllocation> take_scratch(Device::Session& session, uint64_t bytes);
  std::vector<std::byte> write_command(bool carries_code, uint32_t id) const;
  Result<Ticket> launch(Device::Session& session, const Arguments& arguments, bool traced);

  std::shared_ptr<Device> device_;
  CompiledGraph compiled_;
  std::shared_ptr<const std::vector<NocCoord>> cores_;
  DramAllocation code_;  // The executable's code, at the same address in each bank that members read.
  // Each launch starts from a copy of one of these commands. The first refers to the code in DRAM. The second
  // carries it, and is empty if it would not fit.
  std::vector<std::byte> referring_, carrying_;
  std::unique_ptr<Slabs> slabs_;

  // These change only under a Session. They are kept here so that a launch need not allocate.
  uint64_t generation_ = 0;
  bool has_launched_ = false;
  std::vector<Binding> bindings_;
  ScratchPool::Claim scratch_;
};

}  // namespace fttt::exec
