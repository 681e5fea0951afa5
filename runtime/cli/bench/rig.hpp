// A device, and matmuls of synthetic weights on it.
#pragma once

#include "runtime/backend/fake.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/exec/plan.hpp"

namespace fttt::bench {

struct Shape {
  uint32_t m, k, n;
  tile::Format format = tile::Format::bfp8;
};

std::string_view format_label(tile::Format format);

enum class Activations { on_host, on_card };

// A planned matmul with its operands.
struct Subject {
  Tensor weight;
  std::unique_ptr<exec::Plan> plan;
  std::vector<float> x, y;

  Tensor x_on_card, y_on_card;
  std::array<exec::Operand, 3> operands;
  Result<void> run();
};

class Rig {
 public:
  static Result<std::unique_ptr<Rig>> open(const std::string& spec);
  explicit Rig(std::shared_ptr<Device> device);

  Device& device() const { return *device_; }
  const std::shared_ptr<Device>& shared_device() const { return device_; }
  bool modelled() const {
    return fake_behind(device_->card().slot()) != nullptr && device_->has_host_memory();
  }
  std::string_view basis() const { return modelled() ? "modelled" : "measured"; }
  std::string board() const { return cards::board_of(*device_); }
  std::string heading() const;
  uint64_t dram_bytes() const;
  double peak_bytes_per_second() const;

  // The weight is scaled so that a matmul's results are about as large as its inputs.
  Result<Tensor> random_weight(tile::Format format, uint32_t inputs, uint32_t outputs);
  Result<std::unique_ptr<Subject>> prepare(const Shape& shape, const exec::PlanOptions& options = {},
                                           Activations where = Activations::on_host);

  // Modelled seconds for one run of `work`; or, on the host's clock, the median of as many as fit half a
  // second.
  Result<double> seconds(const std::function<Result<void>()>& work);

 private:
  std::shared_ptr<Device> device_;
  cli::InterruptScope interrupts_;
};

}  // namespace fttt::bench
