#include "tests/support/workload.hpp"

#include <cmath>

#include "loader/stage/weight.hpp"
#include "runtime/exec/tensors.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::test {
namespace {

using Addend = graph::Addend;

std::vector<float> draw_values(std::mt19937& random, size_t count, bool exact) {
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) {
    value = exact ? static_cast<float>(random() % 15) - 7 : tile::from_bf16(tile::to_bf16(normal(random)));
  }
  return values;
}

std::vector<float> as_stored(const Problem& problem, std::vector<float> weight) {
  if (problem.exact) return weight;
  std::vector<std::byte> tiles(tile::packed_bytes(problem.format, problem.n, problem.k));
  tile::pack(problem.format, tile::Layout::n_major, {weight.data(), problem.n, problem.k, problem.k},
             tiles.data());
  tile::unpack(problem.format, tile::Layout::n_major, tiles.data(),
               {weight.data(), problem.n, problem.k, problem.k});
  return weight;
}

// The packer rounds ties away from zero.
double packed_to_bf16(double value) {
  return std::bit_cast<float>((std::bit_cast<uint32_t>(static_cast<float>(value)) + 0x8000) & 0xFFFF'0000);
}

}  // namespace

std::string Problem::text() const {
  const library::GroupRequest group = options.group.value_or(library::GroupRequest{0, 0});
  return fmt::format(
      "{} x {} x {}, format {}, group {}x{}, addend {}, relu {}, bf16 {}, x and y on card {} {}, seed {}", m,
      k, n, static_cast<int>(format), group.rows, group.columns, static_cast<int>(addend), relu, bf16_output,
      x_on_card, y_on_card, seed);
}

exec::PlanOptions on_group(uint32_t rows, uint32_t columns, std::optional<NocCoord> origin,
                           std::optional<uint32_t> leader) {
  return {.group = library::GroupRequest{rows, columns, origin, leader}};
}

Problem any_problem(std::mt19937& random) {
  const auto below = [&](uint32_t limit) { return static_cast<uint32_t>(random() % limit); };
  Problem problem;
  problem.m = 1 + below(below(3) == 0 ? 70 : 9);
  problem.k = 1 + below(below(8) == 0 ? 700 : 130);
  problem.n = 1 + below(260);
  if (below(16) == 0) {  // Long enough for the activations to be streamed.
    problem.m = 1 + below(3);
    problem.k = 4097 + below(3000);
    problem.n = 1 + below(70);
  }
  problem.format = std::array{tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4}[below(3)];
  if (below(6) != 0) {
    const uint32_t rows = 1 + below(2);
    const uint32_t columns = 1 + below(4);
    const NocCoord origin = std::array<NocCoord, 4>{{{1, 3}, {3, 4}, {10, 2}, {1, 7}}}[below(4)];
    problem.options = on_group(rows, columns, origin);
    if (below(2) == 0) problem.options.group->leader = below(rows * columns);
  }
  problem.options.sharing = exec::Sharing{below(3)};
  problem.addend = std::array{Addend::none, Addend::none, Addend::bias, Addend::matrix}[below(4)];
  problem.relu = below(4) == 0;
  problem.bf16_output = below(4) == 0;
  problem.x_on_card = below(5) == 0;
  problem.y_on_card = below(5) == 0;
  problem.exact = below(4) != 0 || problem.m * problem.n < 64;
  problem.seed = random();
  return problem;
}

Result<std::unique_ptr<Job>> Job::prepare(const std::shared_ptr<Device>& device, const Problem& problem) {
  std::unique_ptr<Job> job{new Job{problem}};
  const size_t m = problem.m;
  std::mt19937 random{problem.seed};
  const std::vector<float> weight = draw_values(random, size_t{problem.n} * problem.k, problem.exact);
  job->x_ = draw_values(random, m * problem.k, problem.exact);
  if (problem.addend != Addend::none) {
    job->addend_ = draw_values(random, (problem.addend == Addend::bias ? 1 : m) * problem.n, problem.exact);
  }
  job->y_.resize(m * problem.n);
  job->compute_expected(as_stored(problem, weight));

  job->weight_ = FT_TRY(stage::make_weight(device->store(), {problem.format, problem.k, problem.n}, weight));
  job->operands_ = {exec::Operand::in(job->x_), exec::Operand::on_card(job->weight_),
                    exec::Operand::out(job->y_)};
  if (problem.addend != Addend::none) job->operands_.push_back(exec::Operand::in(job->addend_));
  if (problem.x_on_card) {
    job->x_tensor_ = FT_TRY(exec::create_tensor(*device, problem.m, problem.k, tile::Format::bf16));
    FT_TRY(exec::write_tensor(*device, job->x_tensor_, job->x_));
    job->operands_[0] = exec::Operand::on_card(job->x_tensor_);
  }
  if (problem.y_on_card) {
    job->y_tensor_ = FT_TRY(exec::create_tensor(
        *device, problem.m, problem.n, problem.bf16_output ? tile::Format::bf16 : tile::Format::fp32));
    job->operands_[2] = exec::Operand::on_card(job->y_tensor_);
  }
  const graph::Matmul matmul{problem.m, job->weight_.shape, problem.addend, problem.relu,
                             problem.bf16_output};
  job->plan_ = FT_TRY(exec::Plan::matmul(device, matmul, problem.options));
  return job;
}

void Job::compute_expected(std::span<const float> weight) {
  const size_t k = problem_.k;
  const size_t n = problem_.n;
  for (size_t index = 0; index < y_.size(); index++) {
    double sum = addend_.empty() ? 0 : addend_[index % addend_.size()];
    const float* x = &x_[index / n * k];
    const float* w = &weight[index % n * k];
    for (size_t i = 0; i < k; i++) sum += double{x[i]} * w[i];
    if (problem_.relu) sum = std::max(sum, 0.0);
    expected_.push_back(problem_.bf16_output && problem_.exact ? packed_to_bf16(sum) : sum);
  }
}

Result<Ticket> Job::launch() {
  std::ranges::fill(y_, NAN);
  ticket_ = FT_TRY(plan_->launch(operands_));
  return ticket_;
}

Result<void> Job::check_result() {
  if (problem_.y_on_card) FT_TRY(exec::read_tensor(plan_->device(), y_tensor_, y_));
  double errors = 0;
  double values = 0;
  for (size_t index = 0; index < y_.size(); index++) {
    if (problem_.exact && y_[index] != expected_[index]) {
      return fail(Errc::error, "{}: y[{}][{}] is {}, not {}", problem_.text(), index / problem_.n,
                  index % problem_.n, y_[index], expected_[index]);
    }
    errors += (y_[index] - expected_[index]) * (y_[index] - expected_[index]);
    values += expected_[index] * expected_[index];
  }
  const double tolerance = problem_.bf16_output ? 4e-3 : 1e-3;
  if (!(errors <= tolerance * tolerance * values)) {
    return fail(Errc::error, "{}: the relative RMS error is {}", problem_.text(), std::sqrt(errors / values));
  }
  return {};
}

Result<void> Job::finish() {
  if (const Result<void> waited = plan_->device().wait(ticket_); !waited)
    return in_context(problem_.text(), waited.error());
  return check_result();
}

Result<void> Job::run() {
  FT_TRY(launch());
  return finish();
}

Result<std::vector<float>> run_mixed_launches(const std::shared_ptr<Device>& device, uint32_t seed,
                                              uint32_t count) {
  std::mt19937 random{seed};
  std::vector<std::unique_ptr<Job>> jobs;
  jobs.reserve(count);
  for (uint32_t index = 0; index < count; index++)
    jobs.push_back(FT_TRY(Job::prepare(device, any_problem(random))));
  const auto run_all = [&]() -> Result<std::vector<float>> {
    for (const auto& job : jobs) FT_TRY(job->launch());
    std::vector<float> results;
    for (const auto& job : jobs) {
      FT_TRY(job->finish());
      results.insert(results.end(), job->result().begin(), job->result().end());
    }
    return results;
  };
  Result<std::vector<float>> results = run_all();
  if (!results) static_cast<void>(device->abort());  // Nothing may be delivered to jobs that are gone.
  return results;
}

}  // namespace fttt::test
