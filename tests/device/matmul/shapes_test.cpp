// Any M, K and N, on any group, with host memory and without.
#include <numeric>

#include "loader/stage/weight.hpp"
#include "runtime/backend/fake.hpp"
#include "runtime/exec/tensors.hpp"
#include "tests/support/device.hpp"

namespace fttt::test {
namespace {

using Addend = graph::Addend;

std::vector<float> solve(const std::shared_ptr<Device>& device, const Problem& problem) {
  const auto job = must(Job::prepare(device, problem));
  must(job->run());
  return job->result();
}

// The device under test, and the same without host memory where that can be asked for.
std::vector<std::string> specs_with_and_without_host_memory() {
  const std::string spec = device_spec();
  if (!spec.starts_with("fake") && !spec.starts_with("ttsim")) {
    skip_check("this back end cannot be asked to do without host memory");
    return {spec};
  }
  return {spec, spec + (contains(spec, ":") ? "," : ":") + "host-memory=off"};
}

}  // namespace

TEST_CASE("ragged extents are exact in every format") {
  const auto device = open_device();
  uint32_t seed = 0;
  for (const uint32_t m : {1, 31, 33}) {
    for (const uint32_t k : {1, 31, 33, 161}) {
      for (const uint32_t n : {1, 31, 33, 161}) {
        const auto format =
            std::array{tile::Format::bf16, tile::Format::bfp8, tile::Format::bfp4}[++seed % 3];
        solve(device, {.m = m, .k = k, .n = n, .format = format, .options = on_group(2, 2), .seed = seed});
      }
    }
  }
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("columns are dealt to any group") {
  const auto device = open_device();
  const auto cores_for = [&](uint32_t n, const exec::PlanOptions& options) {
    const auto job = must(Job::prepare(device, {.m = 2, .k = 70, .n = n, .options = options}));
    must(job->run());
    return job->plan().executable().computing_cores;
  };
  CHECK(cores_for(400, on_group(1, 1)) == 1);
  CHECK(cores_for(13 * 32 - 5, on_group(2, 4)) == 8);
  CHECK(cores_for(70, on_group(2, 4)) == 3);
  CHECK(cores_for(33, on_group(3, 3, {}, 4)) == 2);
  CHECK(cores_for(37 * 32, on_group(8, 4)) == 32);
  CHECK(cores_for(20 * 32, on_group(2, 7, {}, 0)) == 14);
  if (const fake::Chip* chip = fake_behind(device->card().slot()))
    CHECK(chip->counters().widest_multicast == 4);
}

TEST_CASE("operands larger than L1, and than the gateway's ring, pass through") {
  for (const std::string& spec : specs_with_and_without_host_memory()) {
    CAPTURE(spec);
    const auto device = open_device(spec);
    solve(device, {.m = 32, .k = 25'000, .n = 20, .format = tile::Format::bf16, .options = on_group(1, 2)});
    solve(device, {.m = 8'500, .k = 8, .n = 30, .options = on_group(1, 1), .addend = Addend::matrix});
    solve(device, {.m = 33,
                   .k = 2100,
                   .n = 300,
                   .options = on_group(1, 2),
                   .addend = Addend::bias,
                   .relu = true,
                   .bf16_output = true});
    CHECK(first_hazard(*device) == "");
  }
}

TEST_CASE("a weight that fits L1 is read once for many rows, and a larger one again for each 32") {
  const auto device = open_device();
  const fake::Chip* chip = fake_behind(device->card().slot());
  if (chip == nullptr) skip_check("only the fake counts the bytes read from DRAM");
  const auto check_reads = [&](const Problem& problem, uint32_t times) {
    CAPTURE(problem.text());
    const auto job = must(Job::prepare(device, problem));
    const uint64_t before = chip != nullptr ? chip->counters().dram_read_bytes : 0;
    must(job->run());
    const TensorShape weight{TensorShape::Kind::weight, problem.format, problem.k, problem.n};
    if (chip != nullptr) CHECK(chip->counters().dram_read_bytes - before == times * weight.bytes());
  };
  check_reads({.m = 96, .k = 600, .n = 300, .options = on_group(1, 2)}, 1);
  check_reads({.m = 96, .k = 2100, .n = 64, .options = on_group(1, 2), .relu = true}, 1);
  // The last three rows read it again.
  check_reads({.m = 99, .k = 600, .n = 64, .options = on_group(1, 1)}, 2);
  check_reads({.m = 128, .k = 32, .n = 32, .options = on_group(1, 1)}, 2);  // One load must fill two slots.
  check_reads({.m = 64, .k = 1024, .n = 768, .format = tile::Format::bf16, .options = on_group(1, 1)}, 2);
  CHECK(first_hazard(*device) == "");
}

TEST_CASE("tensors in DRAM are right however their stripes fall on the banks") {
  const auto device = open_device();
  for (const uint32_t tiles : {1, 3, 4, 5, 27, 28, 29, 31, 32, 33, 67}) {
    solve(device, {.m = 17, .k = tiles * 32, .n = 32, .options = on_group(1, 1), .x_on_card = true});
    solve(device, {.m = 33, .k = 8, .n = tiles * 32 - 1, .options = on_group(1, 3), .y_on_card = true});
  }
  // Each bank's share takes several copies.
  const Tensor large = must(exec::create_tensor(*device, 70, 3000, tile::Format::fp32));
  std::vector<float> values(size_t{70} * 3000);
  std::iota(values.begin(), values.end(), 0.0F);
  std::vector<float> read(values.size());
  must(exec::write_tensor(*device, large, values));
  must(exec::read_tensor(*device, large, read));
  CHECK(read == values);
}

TEST_CASE("mixed launches are right with host memory and without") {
  for (const std::string& spec : specs_with_and_without_host_memory()) {
    CAPTURE(spec);
    const auto device = open_device(spec);
    CHECK(!must(run_mixed_launches(device, 7, 24)).empty());
    CHECK(first_hazard(*device) == "");
  }
}

TEST_CASE("a thousand launches of differing shapes run on one boot") {
  const auto device = open_device();
  std::mt19937 random{3};
  for (uint32_t count = 0; count < 1000; count++) {
    const uint32_t m = 1 + count % 10;
    const uint32_t k = 1 + random() % 40 + count / 10 % 10 * 4;
    const uint32_t n = 1 + count / 100 * 9 + random() % 9;
    solve(device,
          {.m = m, .k = k, .n = n, .options = on_group(1, 1 + count % 3, NocCoord{4, 4}), .seed = count});
  }
  CHECK(device->launches() == 1000);
  CHECK(device->boots() <= 1);  // A simulator that earlier tests used still has the firmware.
  if (const fake::Chip* chip = fake_behind(device->card().slot())) CHECK(chip->counters().core_boots == 4);
}

TEST_CASE("the bits depend on the fidelity alone, and are the fake's") {
  const auto device = open_device();
  std::vector<std::vector<float>> by_fidelity;
  for (const auto fidelity : {graph::Fidelity::standard, graph::Fidelity::hifi4}) {
    Problem problem{
        .m = 19, .k = 1100, .n = 150, .format = tile::Format::bf16, .options = {fidelity}, .exact = false};
    by_fidelity.push_back(solve(open_device("fake:board=p100a"), problem));
    for (const exec::PlanOptions& options : {on_group(1, 1), on_group(2, 4, {}, 2), exec::PlanOptions{}}) {
      problem.options.group = options.group;
      CHECK(same_bits(solve(device, problem), by_fidelity.back()));
    }
  }
  CHECK_FALSE(same_bits(by_fidelity[0], by_fidelity[1]));
}

TEST_CASE("a result in DRAM feeds the next launch, and accumulates in place") {
  const auto device = open_device();
  constexpr uint32_t m = 3;
  constexpr uint32_t n = 96;
  std::vector<float> shift(n * n);  // Output j is input j + 1.
  for (uint32_t j = 0; j < n; j++) shift[j * n + (j + 1) % n] = 1;
  const Tensor weight = must(stage::make_weight(device->store(), {tile::Format::bfp8, n, n}, shift));
  std::vector<float> x(m * n);
  for (size_t i = 0; i < x.size(); i++) x[i] = static_cast<float>(i % 101);
  const Tensor ping = must(exec::create_tensor(*device, m, n, tile::Format::bf16));
  const Tensor pong = must(exec::create_tensor(*device, m, n, tile::Format::bf16));
  const Tensor sum = must(exec::create_tensor(*device, m, n, tile::Format::fp32));
  must(exec::write_tensor(*device, ping, x));

  const graph::Matmul narrow{.m = m, .weight = weight.shape, .bf16_output = true};
  const auto left = must(exec::Plan::matmul(device, narrow, on_group(1, 3, NocCoord{3, 2})));
  const auto right = must(exec::Plan::matmul(device, narrow, on_group(1, 2, NocCoord{10, 5})));
  const auto add =
      must(exec::Plan::matmul(device, {m, weight.shape, Addend::matrix}, on_group(3, 1, NocCoord{5, 5})));
  const auto on = [](const Tensor& tensor) { return exec::Operand::on_card(tensor); };
  constexpr uint32_t rounds = 5;
  for (uint32_t round = 0; round < rounds; round++) {
    must(left->launch(std::array{on(ping), on(weight), on(pong)}));
    must(right->launch(std::array{on(pong), on(weight), on(ping)}));
    must(add->launch(std::array{on(ping), on(weight), on(sum), on(sum)}));
  }
  std::vector<float> got(m * n);
  must(exec::read_tensor(*device, sum, got));
  std::vector<float> wanted(m * n);
  for (size_t i = 0; i < wanted.size(); i++) {
    for (uint32_t round = 1; round <= rounds; round++) wanted[i] += x[i / n * n + (i + 2 * round + 1) % n];
  }
  CHECK(got == wanted);
  CHECK(
      contains(error_of(left->launch(std::array{on(ping), on(weight), on(ping)})).message, "are one tensor"));
}

}  // namespace fttt::test
