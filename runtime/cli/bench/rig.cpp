#include "runtime/cli/bench/rig.hpp"

#include <algorithm>
#include <cmath>

#include "loader/stage/stores.hpp"
#include "runtime/cli/matmul/operands.hpp"
#include "runtime/cli/matmul/stopwatch.hpp"
#include "runtime/exec/tensors.hpp"
#include "runtime/tensor/cut.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::bench {

std::string_view format_label(tile::Format format) {
  return format == tile::Format::bf16 ? "bf16" : format == tile::Format::bfp8 ? "Bfp8_b" : "Bfp4_b";
}

Result<void> Subject::run() {
  return plan->device().wait(FT_TRY(plan->launch(operands)), std::chrono::hours{1});
}

Result<std::unique_ptr<Rig>> Rig::open(const std::string& spec) {
  return std::make_unique<Rig>(FT_TRY(cards::open(spec)));
}

Rig::Rig(std::shared_ptr<Device> device)
    : device_{std::move(device)},
      interrupts_{[](void* user) { static_cast<Device*>(user)->interrupt(); }, device_.get()} {}

double Rig::peak_bytes_per_second() const {
  constexpr double bank_peak = 64e9;  // Published by Tenstorrent: 512 GB/s from eight banks.
  double peak = 0;
  for (const Device* card : cards::cards_of(*device_)) peak += bank_peak * card->topology().banks.size();
  return peak;
}

uint64_t Rig::dram_bytes() const { return stage::Stores{*device_}.sum(&Store::total_bytes); }

std::string Rig::heading() const {
  return fmt::format("{}, {} GB/s of DRAM; {}", board(), peak_bytes_per_second() / 1e9,
                     modelled()
                         ? "modelled by the fake, from the doorbell to the result in host memory"
                         : "measured on the host's clock, from the launch call to the end of its wait");
}

Result<Tensor> Rig::random_weight(tile::Format format, uint32_t inputs, uint32_t outputs) {
  // Time does not depend on the values, so one random strip is repeated.
  constexpr uint32_t strip_columns = 251 * tile::side;
  std::vector<float> values = cli::random_values(tile::side * strip_columns, 2);
  for (float& value : values) value /= std::sqrt(static_cast<float>(inputs));
  std::vector<std::byte> strip(tile::packed_bytes(format, tile::side, strip_columns));
  tile::pack(format, tile::Layout::n_major, {values.data(), tile::side, strip_columns, strip_columns},
             strip.data());
  const TensorShape shape{TensorShape::Kind::weight, format, inputs, outputs};
  const stage::Stores stores{*device_};
  std::vector<Tensor> parts(stores.size());
  for (uint32_t card = 0; card < stores.size(); card++) {
    const TensorShape own = part_of(shape, stores.banks(), card);
    if (own.tiles() != 0) parts[card] = FT_TRY(stores[card].allocate(own));
    for (uint64_t offset = 0; offset < own.bytes(); offset += strip.size()) {
      FT_TRY(check_interrupt());
      FT_TRY(stores[card].upload(
          parts[card], offset,
          std::span{strip}.first(std::min<uint64_t>(strip.size(), own.bytes() - offset))));
    }
    FT_TRY(stores[card].flush());
  }
  return stores.size() == 1 ? parts.front() : join_parts(shape, std::move(parts));
}

Result<std::unique_ptr<Subject>> Rig::prepare(const Shape& shape, const exec::PlanOptions& options,
                                              Activations where) {
  FT_TRY(cards::require_one_card(*device_, "this benchmark"));
  auto subject = std::make_unique<Subject>();
  subject->weight = FT_TRY(random_weight(shape.format, shape.k, shape.n));
  subject->x = cli::random_values(size_t{shape.m} * shape.k, 3);
  subject->y.resize(size_t{shape.m} * shape.n);
  subject->operands = {exec::Operand::in(subject->x), exec::Operand::on_card(subject->weight),
                       exec::Operand::out(subject->y)};
  const bool on_card = where == Activations::on_card;
  if (on_card) {
    subject->x_on_card = FT_TRY(exec::create_tensor(*device_, shape.m, shape.k, tile::Format::bf16));
    subject->y_on_card = FT_TRY(exec::create_tensor(*device_, shape.m, shape.n, tile::Format::bf16));
    FT_TRY(exec::write_tensor(*device_, subject->x_on_card, subject->x));
    subject->operands[0] = exec::Operand::on_card(subject->x_on_card);
    subject->operands[2] = exec::Operand::on_card(subject->y_on_card);
  }
  subject->plan = FT_TRY(exec::Plan::matmul(
      device_, {.m = shape.m, .weight = subject->weight.shape, .bf16_output = on_card}, options));
  return subject;
}

Result<double> Rig::seconds(const std::function<Result<void>()>& work) {
  std::vector<double> samples;
  for (double spent = 0; spent < 0.5; spent += samples.back()) {
    FT_TRY(check_interrupt());
    const cli::Timing timing = FT_TRY(cli::time_launches(*device_, work));
    if (timing.modelled_cycles) return *timing.modelled_cycles / (1e6 * device_->topology().clock_mhz);
    samples.push_back(timing.seconds);
  }
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

}  // namespace fttt::bench
