#include "tests/support/decoder/reference.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace fttt::test {
namespace {

using Row = std::vector<double>;

class ReferenceDecoder {
 public:
  explicit ReferenceDecoder(const TinyModel& model)
      : model_{model},
        shape_{model.shape},
        factors_(shape_.head_size / 2, 1),
        keys_(shape_.layers),
        values_(shape_.layers) {
    if (shape_.scaling == TinyShape::Scaling::linear) std::ranges::fill(factors_, TinyModel::scaling_factor);
    if (shape_.scaling == TinyShape::Scaling::llama3) factors_ = model.llama3_factors();
  }

  Row next(uint32_t token) {
    const float* embedding = &model_.tensors.at("token_embd.weight").values[size_t{token} * shape_.hidden];
    Row x(embedding, embedding + shape_.hidden);
    for (uint32_t layer = 0; layer < shape_.layers; layer++) {
      const std::string prefix = "blk." + std::to_string(layer) + ".";
      const Row normed = norm(x, prefix + "attn_norm");
      Row query = project(normed, prefix + "attn_q");
      Row key = project(normed, prefix + "attn_k");
      if (shape_.family == "qwen3") {
        query = norm(query, prefix + "attn_q_norm");
        key = norm(key, prefix + "attn_k_norm");
      }
      const size_t position = keys_[layer].size();
      keys_[layer].push_back(rotate(key, position));
      values_[layer].push_back(project(normed, prefix + "attn_v"));
      add_to(x, project(attend(rotate(query, position), layer), prefix + "attn_output"));

      const Row input = norm(x, prefix + "ffn_norm");
      const Row gate = project(input, prefix + "ffn_gate");
      Row up = project(input, prefix + "ffn_up");
      for (size_t i = 0; i < up.size(); i++) up[i] *= gate[i] / (1 + std::exp(-gate[i]));
      add_to(x, project(up, prefix + "ffn_down"));
    }
    return project(norm(x, "output_norm"),
                   model_.tensors.contains("output.weight") ? "output" : "token_embd");
  }

 private:
  template <class Other>
  static double dot(const double* left, const Other* right, size_t count) {
    double sum = 0;
    for (size_t i = 0; i < count; i++) sum += left[i] * right[i];
    return sum;
  }

  static void add_to(Row& x, const Row& more) { std::ranges::transform(x, more, x.begin(), std::plus{}); }

  Row project(const Row& x, const std::string& module) const {
    const TinyModel::Matrix& weight = model_.tensors.at(module + ".weight");
    const auto bias = model_.tensors.find(module + ".bias");
    Row y(weight.rows);
    for (size_t output = 0; output < y.size(); output++) {
      y[output] = dot(x.data(), &weight.values[output * x.size()], x.size());
      if (bias != model_.tensors.end()) y[output] += bias->second.values[output];
    }
    return y;
  }

  // Each run that is as long as the gain.
  Row norm(Row x, const std::string& module) const {
    const std::vector<float>& gain = model_.tensors.at(module + ".weight").values;
    for (size_t start = 0; start < x.size(); start += gain.size()) {
      const double root =
          std::sqrt(dot(&x[start], &x[start], gain.size()) / gain.size() + TinyModel::epsilon);
      for (size_t i = 0; i < gain.size(); i++) x[start + i] *= gain[i] / root;
    }
    return x;
  }

  Row rotate(Row x, size_t position) const {
    const size_t half = shape_.head_size / 2;
    for (size_t pair = 0; pair < half; pair++) {
      const double angle = position / std::pow(TinyModel::rotary_base, 1.0 * pair / half) / factors_[pair];
      for (size_t at = pair; at < x.size(); at += shape_.head_size) {
        const double u = x[at], v = x[at + half];
        x[at] = u * std::cos(angle) - v * std::sin(angle);
        x[at + half] = u * std::sin(angle) + v * std::cos(angle);
      }
    }
    return x;
  }

  Row attend(const Row& query, uint32_t layer) const {
    const size_t size = shape_.head_size;
    Row y(query.size());
    for (size_t head = 0; head < shape_.heads; head++) {
      const size_t shared = head / (shape_.heads / shape_.kv_heads) * size;
      Row weights;
      for (const Row& key : keys_[layer])
        weights.push_back(std::exp(dot(&query[head * size], &key[shared], size) / std::sqrt(size)));
      const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
      double* out = &y[head * size];
      for (size_t position = 0; position < weights.size(); position++) {
        const double share = weights[position] / total;
        const double* value = &values_[layer][position][shared];
        for (size_t i = 0; i < size; i++) out[i] += share * value[i];
      }
    }
    return y;
  }

  const TinyModel& model_;
  const TinyShape& shape_;
  Row factors_;
  std::vector<std::vector<Row>> keys_, values_;  // By layer and position.
};

}  // namespace

std::vector<double> reference_logits(const TinyModel& model, std::span<const uint32_t> tokens) {
  ReferenceDecoder decoder{model};
  std::vector<double> logits;
  for (const uint32_t token : tokens) std::ranges::copy(decoder.next(token), std::back_inserter(logits));
  return logits;
}

double worst_row_error(std::span<const float> logits, std::span<const double> reference, size_t vocabulary) {
  if (logits.empty() || logits.size() != reference.size()) return INFINITY;
  double worst = 0;
  for (size_t start = 0; start < logits.size(); start += vocabulary) {
    double errors = 0, values = 0;
    for (size_t i = start; i < start + vocabulary; i++) {
      errors += (logits[i] - reference[i]) * (logits[i] - reference[i]);
      values += reference[i] * reference[i];
    }
    if (!std::isfinite(errors)) return INFINITY;
    worst = std::max(worst, std::sqrt(errors / values));
  }
  return worst;
}

}  // namespace fttt::test
