// Who reads and writes each tensor's memory in a graph, and which of its nodes use a cache.
#pragma once

#include "integrations/ggml/core/cache.hpp"

namespace fttt::plugin {

// Of the memory of a tensor that is no view.
struct Usage {
  uint32_t readers = 0;   // Sources of nodes that compute something.
  uint32_t products = 0;  // Those of them that are the weight of a product.
  size_t end = 0;         // The index after its last reader.
  bool is_written = false;
  bool is_mask = false;
  bool escapes = false;  // Something may read it after the graph.
};

class Survey {
 public:
  explicit Survey(const Graph& graph);

  const Usage& of(const Tensor& tensor) const { return usages_[tensor.root().id]; }
  // Whether a copy of it on the card stays true throughout the graph.
  bool is_constant(const Tensor& tensor) const {
    return tensor.role != Role::activations && tensor.buffer != nullptr && !of(tensor).is_written;
  }

 private:
  void find_escapes(const Graph& graph, const std::vector<uint32_t>& uses);

  std::vector<Usage> usages_;
};

// An attention's keys and values as llama.cpp keeps them: the first positions of some consecutive slots.
struct CacheView {
  static std::optional<CacheView> of(const Tensor& attention);

  Cache::Halves halves;
  size_t head_size, first_slot;
};

// Two SET_ROWS with only views between them, that write as many whole positions to two tensors.
struct Append {
  // If the first is this node, and the second comes before `end`.
  static std::optional<Append> at(const Graph& graph, size_t index, size_t end);

  // False if they are not these two. Otherwise it puts the keys first.
  bool sort_for(const Cache::Halves& halves);

  std::array<const Tensor*, 2> nodes;
  size_t end;  // The index after the second.
};

}  // namespace fttt::plugin
