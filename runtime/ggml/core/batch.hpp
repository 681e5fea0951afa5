// Matmuls that are queued together and awaited once.
#pragma once

#include <deque>

#include "runtime/ggml/core/cards.hpp"

namespace fttt::plugin {

// Items on three axes, the first being the fastest.
template <class Item>
struct Strided {
  const Item* first = nullptr;
  std::array<size_t, 3> counts{1, 1, 1};
  std::array<size_t, 3> stride_bytes{};

  size_t size() const { return counts[0] * counts[1] * counts[2]; }
  const Item* at(size_t i, size_t j, size_t k = 0) const {
    const size_t offset = i * stride_bytes[0] + j * stride_bytes[1] + k * stride_bytes[2];
    return reinterpret_cast<const Item*>(reinterpret_cast<const std::byte*>(first) + offset);
  }
  const Item* at(size_t index) const {
    return at(index % counts[0], index / counts[0] % counts[1], index / counts[0] / counts[1]);
  }
};

// Each item is the start of a row of K values.
using Rows = Strided<float>;

// A matmul may use the result of an earlier one: it then waits for it. Results are valid after finish().
class Batch {
 public:
  explicit Batch(Cards& cards) : cards_{cards}, last_tickets_(cards.count()) {}
  ~Batch();  // Leaves no launch that could still write a result.
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  // y is [x.size(), N].
  ft_tt::Result<void> multiply(const CardWeight& weight, const Rows& x, float* y);

  // `experts` is [tokens, slots] and y is [tokens, slots, N]. x has a row for each slot of each token, or one
  // for each token. Rows are gathered so that each expert that is used has one launch.
  ft_tt::Result<void> multiply_experts(const CardWeight& weight, const Rows& x,
                                       const Strided<int32_t>& experts, float* y);

  ft_tt::Result<void> finish();

  uint32_t waits() const { return waits_; }  // How often finish() found something queued.

 private:
  struct Scatter {
    std::vector<float> values;
    std::vector<float*> rows;  // Where each row of `values` belongs.
  };

  ft_tt::Result<void> begin(const CardWeight& weight, const Rows& x, std::span<const float> y);
  ft_tt::Result<void> launch(const CardWeight& weight, uint32_t expert, const std::vector<const float*>& rows,
                             float* y);

  Cards& cards_;
  std::vector<std::optional<ft_tt::Ticket>> last_tickets_;  // By device.
  std::vector<std::span<const float>> unfinished_results_;
  std::deque<Scatter> scatters_;
  std::vector<float> gathered_;
  uint32_t waits_ = 0;
};

}  // namespace fttt::plugin
