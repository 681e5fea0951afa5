#include "runtime/cli/matmul/operands.hpp"

#include <sys/stat.h>

#include <cmath>
#include <random>

#include "loader/artifact/artifact.hpp"
#include "loader/stage/attach.hpp"
#include "loader/stage/load.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cards/device.hpp"
#include "runtime/cli/common/interrupt.hpp"

namespace fttt::cli {
namespace {

Result<Tensor> find_weight(Device& device, const MatmulSettings& settings) {
  if (names_a_file(device, settings.model))
    return stage::load_tensor(device, settings.model, settings.tensor);
  return FT_TRY(stage::Attached::to(device, settings.model)).tensor(settings.tensor);
}

// A matrix of `columns` columns, a batch of one such matrix, or one row. The matrix unit would treat NaN and
// infinity as numbers.
Result<std::vector<float>> rows_of(npy::Array<float> array, const std::string& path, uint32_t columns,
                                   std::string_view why) {
  std::span<const uint64_t> shape = array.shape;
  while (shape.size() > 2 && shape.front() == 1) shape = shape.subspan(1);
  if (shape.empty() || shape.size() > 2 || shape.back() != columns || array.values.empty()) {
    const bool transposed = shape.size() == 2 && shape.front() == columns && !array.values.empty();
    return fail(Errc::invalid, "{} has shape {}, but needs one or more rows of {} values, {}{}", quote(path),
                npy::to_string(array.shape), columns, why, transposed ? "; is it transposed?" : "");
  }
  for (size_t index = 0; index < array.values.size(); index++) {
    if (std::isfinite(tile::from_bf16(tile::to_bf16(array.values[index])))) continue;
    return fail(Errc::invalid,
                "{} has a value at row {}, column {} that is {}; the card computes only with finite ones",
                quote(path), index / columns, index % columns,
                std::isnan(array.values[index]) ? "NaN" : "infinite in bf16");
  }
  return std::move(array.values);
}

// Row-major [N, K].
Result<std::vector<float>> stored_weight(Device& device, const MatmulSettings& settings,
                                         const MatmulInputs& inputs) {
  const TensorShape& shape = inputs.weight.shape;
  const size_t count = size_t{shape.rows} * shape.columns;
  if (names_a_file(device, settings.model)) {
    const fttw::Artifact artifact = FT_TRY(fttw::Artifact::open(settings.model));
    const fttw::Entry* entry = artifact.find(settings.tensor);
    std::vector<float> values = entry != nullptr ? artifact.values(*entry) : std::vector<float>{};
    if (values.size() != count * shape.experts)
      return fail(Errc::io, "{} changed while it was in use", quote(settings.model));
    values.erase(values.begin(), values.begin() + inputs.expert * count);
    return values;
  }
  std::vector<float> values(count);
  FT_TRY(cards::read_weight_rows(device, inputs.weight, uint64_t{inputs.expert} * shape.columns,
                                 shape.columns, values));
  return values;
}

}  // namespace

bool names_a_file(Device& device, const std::string& model) {
  if (stage::Stores{device}.find(model)) return fttw::Artifact::open(model).has_value();
  struct stat status {};
  if (stat(model.c_str(), &status) == 0 && !S_ISDIR(status.st_mode)) return true;
  return model.find('/') != std::string::npos || model.ends_with(".fttw");
}

std::vector<float> random_values(size_t count, uint32_t seed) {
  std::mt19937 random{seed};
  std::normal_distribution<float> normal;
  std::vector<float> values(count);
  for (float& value : values) value = normal(random);
  return values;
}

Result<MatmulArrays> read_arrays(const MatmulSettings& settings) {
  MatmulArrays arrays;
  if (!settings.x_path.empty()) arrays.x = FT_TRY(npy::read_floats(settings.x_path));
  for (const std::string& path : {settings.bias_path, settings.addend_path}) {
    if (!path.empty()) arrays.addend = FT_TRY(npy::read_floats(path));
  }
  return arrays;
}

Result<MatmulInputs> gather_inputs(Device& device, const MatmulSettings& settings, MatmulArrays arrays) {
  MatmulInputs inputs;
  inputs.weight = FT_TRY(find_weight(device, settings));
  const TensorShape& shape = inputs.weight.shape;
  if (shape.kind != TensorShape::Kind::weight) {
    return fail(Errc::invalid, "{} is a vector, not a matrix that can be multiplied by",
                quote(settings.tensor));
  }
  inputs.expert = settings.expert.value_or(0);
  if (inputs.expert >= shape.experts || (shape.experts > 1 && !settings.expert)) {
    if (shape.experts == 1)
      return fail(Errc::invalid, "{} is not an expert stack; leave out --expert", quote(settings.tensor));
    return fail(Errc::invalid, "{} is a stack of {} experts; choose one with --expert, from 0 to {}",
                quote(settings.tensor), shape.experts, shape.experts - 1);
  }
  inputs.x = settings.random_rows
                 ? random_values(size_t{*settings.random_rows} * shape.rows, 1)
                 : FT_TRY(rows_of(std::move(arrays.x), settings.x_path, shape.rows, "the weight's K"));
  const size_t m = inputs.x.size() / shape.rows;
  if (m > UINT32_MAX) return fail(Errc::invalid, "{} rows of activations are too many for one launch", m);
  inputs.matmul = {static_cast<uint32_t>(m), shape, graph::Addend::none, settings.relu, settings.bf16_output};

  const bool bias = !settings.bias_path.empty();
  const std::string& addend_path = bias ? settings.bias_path : settings.addend_path;
  if (addend_path.empty()) return inputs;
  inputs.matmul.addend = bias ? graph::Addend::bias : graph::Addend::matrix;
  inputs.addend = FT_TRY(rows_of(std::move(arrays.addend), addend_path, shape.columns, "the weight's N"));
  if (const size_t rows = inputs.addend.size() / shape.columns; rows != (bias ? 1 : m)) {
    return fail(Errc::invalid, "{} has {} rows, but needs {}", quote(addend_path), rows, bias ? 1 : m);
  }
  return inputs;
}

Result<double> relative_rms_error(Device& device, const MatmulSettings& settings, const MatmulInputs& inputs,
                                  std::span<const float> y) {
  const std::vector<float> weight = FT_TRY(stored_weight(device, settings, inputs));
  const size_t k = inputs.weight.shape.rows;
  const size_t n = inputs.weight.shape.columns;
  std::vector<double> row(k);
  double errors = 0;
  double values = 0;
  for (size_t index = 0; index < y.size(); index++) {
    if (index % n == 0) {
      FT_TRY(check_interrupt());
      for (size_t i = 0; i < k; i++) row[i] = tile::from_bf16(tile::to_bf16(inputs.x[index / n * k + i]));
    }
    double sum = inputs.addend.empty() ? 0 : inputs.addend[index % inputs.addend.size()];
    for (size_t i = 0; i < k; i++) sum += row[i] * weight[index % n * k + i];
    if (settings.relu) sum = std::max(sum, 0.0);
    errors += (y[index] - sum) * (y[index] - sum);
    values += sum * sum;
  }
  return errors == 0 ? 0 : std::sqrt(errors / values);
}

}  // namespace fttt::cli
