// The firmware against recorded results: ttsim's own bytes, and products computed in float64.
#include <cmath>
#include <sstream>

#include "loader/npy/npy.hpp"
#include "loader/stage/load.hpp"
#include "tests/support/device.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

struct MvmulCase {
  std::string a, b, c, kt, b_format, phases, dst_bits, out_format, rows;
};

std::vector<MvmulCase> read_mvmul_cases() {
  std::istringstream lines{read_text(data_path("mvmul/manifest.csv"))};
  std::vector<MvmulCase> cases;
  std::string line;
  std::getline(lines, line);
  while (std::getline(lines, line)) {
    std::istringstream fields{line};
    MvmulCase& one = cases.emplace_back();
    for (std::string* field : {&one.a, &one.b, &one.c, &one.kt, &one.b_format, &one.phases, &one.dst_bits,
                               &one.out_format, &one.rows}) {
      std::getline(fields, *field, ',');
    }
  }
  return cases;
}

// The tile that the firmware makes of a case. Rows that are not multiplied stay zero.
std::vector<std::byte> run_mvmul_case(const std::shared_ptr<Device>& device, const MvmulCase& one) {
  const uint32_t k = 32 * std::stoul(one.kt);
  const uint32_t rows = std::stoul(one.rows);
  const auto format = one.b_format == "bf16"   ? tile::Format::bf16
                      : one.b_format == "bfp8" ? tile::Format::bfp8
                                               : tile::Format::bfp4;
  const Tensor weight = must(device->store().allocate(TensorShape{TensorShape::Kind::weight, format, k, 32}));
  must(device->store().upload(weight, 0, read_file(data_path("mvmul/" + one.b))));
  must(device->store().flush());

  const std::vector<std::byte> a = read_file(data_path("mvmul/" + one.a));
  std::vector<uint16_t> x(size_t{rows} * k);
  for (uint32_t index = 0; index < x.size(); index++) {
    std::memcpy(&x[index], &a[2 * (index % k / 32 * 1024 + tile::position(index / k, index % 32))], 2);
  }
  // Past the host's check for NaN and infinity, since some vectors record what the matrix unit makes of
  // those.
  const Tensor card_x =
      must(device->store().allocate_activations({TensorShape::Kind::dense, tile::Format::bf16, rows, k}));
  must(Device::Session{*device}.write_dense(card_x, x.data(), tile::Format::bf16));
  const bool narrow = one.out_format == "bf16";
  const size_t size = narrow ? 2 : 4;
  std::vector<std::byte> y(rows * 32 * size);
  const auto fidelity = one.phases == "02" ? graph::Fidelity::standard
                                           : graph::Fidelity{static_cast<uint32_t>(one.phases.size())};
  const auto plan = must(
      exec::Plan::matmul(device, {.m = rows, .weight = weight.shape, .bf16_output = narrow}, {fidelity}));
  const exec::Operand operands[] = {exec::Operand::on_card(card_x),
                                    exec::Operand::on_card(weight),
                                    {.output = y.data(),
                                     .count = rows * 32,
                                     .host_format = narrow ? tile::Format::bf16 : tile::Format::fp32}};
  must(device->wait(must(plan->launch(operands))));

  std::vector<std::byte> c(1024 * size);
  for (uint32_t index = 0; index < rows * 32; index++) {
    std::memcpy(&c[tile::position(index / 32, index % 32) * size], &y[index * size], size);
  }
  return c;
}

}  // namespace

TEST_CASE("every MVMUL vector with a 32-bit Dst is reproduced byte for byte") {
  const auto device = open_device();
  size_t checked = 0;
  for (const MvmulCase& one : read_mvmul_cases()) {
    if (one.dst_bits != "32") continue;
    CAPTURE(one.c);
    CHECK(run_mvmul_case(device, one) == read_file(data_path("mvmul/" + one.c)));
    checked++;
  }
  CHECK(checked > 0);
}

TEST_CASE("every matmul of the FTTW fixtures is within its tolerance") {
  const auto device = open_device();
  const std::string manifest = read_text(data_path("fttw/manifest.json"));
  REQUIRE(json_size(manifest, "/matmuls") > 0);
  for (size_t index = 0; index < json_size(manifest, "/matmuls"); index++) {
    const std::string entry = json_at(manifest, fmt::format("/matmuls/{}", index));
    CAPTURE(entry);
    const auto x = must(npy::read_floats(data_path("fttw/" + json_at(entry, "/x"))));
    const auto wanted = must(npy::read_floats(data_path("fttw/" + json_at(entry, "/y"))));
    const Tensor weight = must(stage::load_tensor(
        device->store(), data_path("fttw/" + json_at(entry, "/artifact")), json_at(entry, "/tensor")));
    const uint32_t expert = weight.shape.experts > 1 ? json_number(entry, "/expert") : 0;
    std::vector<float> y(wanted.values.size());
    const auto plan =
        must(exec::Plan::matmul(device, {static_cast<uint32_t>(x.shape[0]), weight.shape}, on_group(2, 4)));
    const exec::Operand operands[] = {exec::Operand::in(x.values), exec::Operand::on_card(weight, expert),
                                      exec::Operand::out(y)};
    must(device->wait(must(plan->launch(operands))));

    double errors = 0;
    double values = 0;
    for (size_t i = 0; i < y.size(); i++) {
      errors += std::pow(y[i] - wanted.values[i], 2);
      values += std::pow(wanted.values[i], 2);
    }
    CHECK(std::sqrt(errors / values) < (contains(json_at(entry, "/x"), "fp32") ? 5e-3 : 1e-3));
  }
}

}  // namespace fttt::test
