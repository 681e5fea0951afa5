// Seeded matmuls of every kind, each checked against a double-precision product. Nothing here uses doctest.
#pragma once

#include <random>

#include "runtime/exec/plan.hpp"

namespace fttt::test {

struct Problem {
  uint32_t m = 1, k = 32, n = 32;
  tile::Format format = tile::Format::bfp8;
  exec::PlanOptions options{};
  graph::Addend addend = graph::Addend::none;
  bool relu = false, bf16_output = false;
  bool x_on_card = false, y_on_card = false;
  // Small integers, whose product is exact at any fidelity, so that a single wrong term shows.
  // Otherwise the values are normally distributed, and the result is held to a tolerance.
  bool exact = true;
  uint32_t seed = 1;

  std::string text() const;
};

exec::PlanOptions on_group(uint32_t rows, uint32_t columns, std::optional<NocCoord> origin = {},
                           std::optional<uint32_t> leader = {});

// Small, and usually ragged. Its group is one of several that overlap in part, with any leader.
Problem any_problem(std::mt19937& random);

// A problem with its operands uploaded and its plan made.
class Job {
 public:
  static Result<std::unique_ptr<Job>> prepare(const std::shared_ptr<Device>& device, const Problem& problem);

  Result<Ticket> launch();
  // Waits for the last launch, and fails unless its result is right.
  Result<void> finish();
  Result<void> run();

  exec::Plan& plan() { return *plan_; }
  std::span<const exec::Operand> operands() const { return operands_; }
  const std::vector<float>& result() const { return y_; }
  Result<void> check_result();

 private:
  explicit Job(const Problem& problem) : problem_{problem} {}
  void compute_expected(std::span<const float> weight);

  Problem problem_;
  std::vector<float> x_, addend_, y_;
  std::vector<double> expected_;
  Tensor weight_, x_tensor_, y_tensor_;
  std::unique_ptr<exec::Plan> plan_;
  std::vector<exec::Operand> operands_;
  Ticket ticket_ = 0;
};

// Prepares `count` problems, queues them all, then checks each. It returns their results end to end.
Result<std::vector<float>> run_mixed_launches(const std::shared_ptr<Device>& device, uint32_t seed,
                                              uint32_t count);

}  // namespace fttt::test
