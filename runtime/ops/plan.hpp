// A blueprint whose cores are running on a device, ready to be launched any number of times.
#pragma once

#include <functional>

#include "runtime/device/device.hpp"
#include "runtime/ops/planner.hpp"
#include "runtime/trace/recording.hpp"

namespace fttt::ops {

// One of a launch's tensors: in DRAM, or row-major in host memory.
struct Operand {
  const Tensor* tensor = nullptr;
  const void* input = nullptr;  // If null and the launch reads the operand, `output` is read instead.
  void* output = nullptr;
  uint64_t count = 0;
  tile::Format host_format = tile::Format::fp32;
  uint32_t expert = 0;

  static Operand on_card(const Tensor& tensor, uint32_t expert = 0) {
    return {.tensor = &tensor, .expert = expert};
  }
  static Operand in(std::span<const float> values) {
    return {.input = values.data(), .count = values.size()};
  }
  static Operand out(std::span<float> values) { return {.output = values.data(), .count = values.size()}; }
};

// Thread-safe.
class Plan {
 public:
  using Designer = std::function<Result<Design>(const Site&)>;

  // Boots the design's cores. If one turns out to be wedged, it is designed again without that core.
  static Result<std::unique_ptr<Plan>> make(const std::shared_ptr<Device>& device, const Designer& designer);
  static Result<std::unique_ptr<Plan>> matmul(const std::shared_ptr<Device>& device, const Matmul& matmul,
                                              const PlanOptions& options = {});

  Device& device() const { return *device_; }
  const Blueprint& blueprint() const { return design_.blueprint; }
  std::string explain() const;

  Result<Ticket> launch(std::span<const Operand> operands, bool traced = false);

  // Launches with tracing on, waits, and reads what every hart recorded.
  Result<trace::Recording> run_traced(std::span<const Operand> operands);

 private:
  class Launcher;

  Plan(std::shared_ptr<Device> device, Design design);
  Result<Ticket> launch(Device::Session& session, std::span<const Operand> operands, bool traced);

  std::shared_ptr<Device> device_;
  Design design_;
  std::shared_ptr<const std::vector<NocCoord>> cores_;
  // These two change only under a Session.
  uint64_t generation_ = 0;
  std::array<std::optional<Tensor>, max_operands> scratch_;  // For host operands too large for the ring.
};

}  // namespace fttt::ops
