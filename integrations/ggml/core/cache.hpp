// One layer's keys and values, which ggml sees as two 16-bit tensors and the card as one cache.
#pragma once

#include "integrations/ggml/core/card.hpp"

namespace fttt::plugin {

// The two tensors' host memory is valid only between download() and upload(), and otherwise holds zeros. The
// card's cache is never cleared: each slot counts the positions that were written, and the rest read as zero.
class Cache {
 public:
  // Keys, then values. Each is dense, with the axes: a position's heads, positions, slots.
  using Halves = std::array<Layout, 2>;

  static ft_tt_cache_options options_for(const Halves& halves, size_t head_size);
  Cache(ft_tt::Tensor tensor, const Halves& halves, size_t head_size);

  const ft_tt::Tensor& tensor() const { return tensor_; }
  const Halves& halves() const { return halves_; }
  size_t head_size() const { return head_size_; }
  size_t positions() const { return halves_[0].counts[1]; }
  Bytes memory(size_t half) const {
    return {halves_[half].data, halves_[half].elements() * sizeof(uint16_t)};
  }
  bool overlaps(Bytes bytes) const;

  // These move every position that has a byte in `bytes`.
  void download(Bytes bytes) const;
  void upload(Bytes bytes);
  // The part of one half that those two touch.
  Bytes whole_positions(size_t half, Bytes bytes) const;

  void clear();
  // Before a launch reads the positions below `end`: puts zeros in those that were never written.
  void define(uint32_t slot, uint32_t end);
  // Before a launch writes all the positions from `begin` to `end`.
  void note_append(uint32_t slot, uint32_t begin, uint32_t end);

 private:
  template <class Body>
  void for_each_run(Bytes bytes, Body body) const;
  void write_zeros(size_t half, uint32_t slot, uint32_t end);
  size_t row_bytes() const { return halves_[0].counts[0] * sizeof(uint16_t); }

  ft_tt::Tensor tensor_;
  Halves halves_;
  size_t head_size_, heads_, padded_head_size_;
  std::vector<std::array<uint32_t, 2>> written_;  // By slot and half.
};

}  // namespace fttt::plugin
