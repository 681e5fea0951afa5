#include "tests/device/ggml/reference.hpp"

#include <cmath>

namespace fttt::test {
namespace {

using plugin::Counts;
using plugin::Op;

class PlainNode {
 public:
  PlainNode(const plugin::Tensor& node, const std::function<std::byte*(std::byte*)>& locate) : node_{node} {
    y_ = node;
    y_.data = locate(node.data);
    for (size_t place = 0; place < in_.size(); place++) {
      if (node.sources[place] == nullptr) continue;
      in_[place] = *node.sources[place];
      in_[place].data = locate(in_[place].data);
    }
  }

  void run() const {
    const Counts& counts = node_.op == Op::set_rows ? in_[0].counts : y_.counts;
    std::vector<std::pair<std::byte*, float>> results;  // A node may work in place.
    for (size_t row = 0; row < counts[1] * counts[2] * counts[3]; row++) {
      const size_t j = row % counts[1], k = row / counts[1] % counts[2], l = row / counts[1] / counts[2];
      const std::vector<double> shares =
          node_.op == Op::attention ? attention_shares(j, k, l) : std::vector<double>{};
      for (size_t i = 0; i < counts[0]; i++) {
        results.emplace_back(y_.at(i, node_.op == Op::set_rows ? in_[1].index_at(j) : j, k, l),
                             element({i, j, k, l}, shares));
      }
    }
    for (const auto& [to, value] : results) plugin::write_floats({&value, 1}, y_.type, to, 0);
  }

 private:
  // Any axis is repeated as far as it is asked for.
  double at(size_t source, Counts index) const {
    const plugin::Layout& layout = in_[source];
    for (size_t axis = 0; axis < index.size(); axis++) index[axis] %= layout.counts[axis];
    float value = 0;
    plugin::read_floats(layout.type, layout.at(index[0], index[1], index[2], index[3]), 0, {&value, 1});
    return value;
  }

  template <class Term>
  static double sum(size_t count, Term term) {
    double total = 0;
    for (size_t index = 0; index < count; index++) total += term(index);
    return total;
  }

  size_t cache_head(size_t head) const { return head / (in_[0].counts[2] / in_[1].counts[2]); }

  std::vector<double> attention_shares(size_t head, size_t token, size_t sequence) const {
    std::vector<double> shares(in_[1].counts[1]);
    for (size_t position = 0; position < shares.size(); position++) {
      const double bias = node_.sources[3] != nullptr ? at(3, {position, token, 0, sequence}) : 0;
      if (std::isinf(bias)) continue;
      const double score = sum(in_[0].counts[0], [&](size_t i) {
        return at(0, {i, token, head, sequence}) * at(1, {i, position, cache_head(head), sequence});
      });
      shares[position] = std::exp(score * node_.number + bias);
    }
    const double total = sum(shares.size(), [&](size_t position) { return shares[position]; });
    for (double& share : shares) share = total != 0 ? share / total : 0;
    return shares;
  }

  double rotated(const Counts& index) const {
    const plugin::Rope& rope = node_.rope;
    const size_t i = index[0], half = rope.turning / 2;
    if (i >= rope.turning) return at(0, index);
    const size_t pair = rope.halves ? i % half : i / 2,
                 partner = rope.halves ? (i + half) % rope.turning : i ^ 1;
    const double divisor = node_.sources[2] != nullptr ? at(2, {pair}) : 1;
    const double angle =
        rope.position_scale * in_[1].index_at(index[2]) * std::pow(rope.base, -1.0 * pair / half) / divisor;
    return at(0, index) * std::cos(angle) +
           (partner > i ? -1 : 1) * at(0, {partner, index[1], index[2], index[3]}) * std::sin(angle);
  }

  double element(const Counts& index, const std::vector<double>& shares) const {
    const size_t i = index[0], j = index[1], k = index[2], l = index[3], width = in_[0].counts[0];
    switch (node_.op) {
      case Op::mul_mat:
        return sum(width, [&](size_t n) { return at(0, {n, i}) * at(1, {n, j, k, l}); });
      case Op::mul_mat_id:
        return sum(width, [&](size_t n) {
          return at(0, {n, i, static_cast<size_t>(in_[2].index_at(j, k))}) * at(1, {n, j, k});
        });
      case Op::add:
        return at(0, index) + at(1, index);
      case Op::mul:
        return at(0, index) * at(1, index);
      case Op::scale:
        return at(0, index) * node_.number;
      case Op::rms_norm:
        return at(0, index) / std::sqrt(sum(width,
                                            [&](size_t n) {
                                              return std::pow(at(0, {n, j, k, l}), 2);
                                            }) /
                                            width +
                                        node_.number);
      case Op::rope:
        return rotated(index);
      case Op::swiglu: {
        const bool is_split = node_.sources[1] != nullptr;
        const double first = at(0, index), second = is_split ? at(1, index) : at(0, {i + width / 2, j, k, l});
        return first * second / (1 + std::exp(-(node_.gate_is_second ? second : first)));
      }
      case Op::get_rows:
        return at(0, {i, static_cast<size_t>(in_[1].index_at(j))});
      case Op::attention:
        return sum(shares.size(), [&](size_t n) {
          return shares[n] != 0 ? shares[n] * at(2, {i, n, cache_head(j), l}) : 0;
        });
      case Op::other:
        return -at(0, index);
      default:
        return at(0, index);
    }
  }

  const plugin::Tensor& node_;
  plugin::Layout y_;
  std::array<plugin::Layout, 4> in_;
};

}  // namespace

void compute_plainly(const plugin::Tensor& node, const std::function<std::byte*(std::byte*)>& locate) {
  if (node.op != Op::none) PlainNode{node, locate}.run();
}

}  // namespace fttt::test
