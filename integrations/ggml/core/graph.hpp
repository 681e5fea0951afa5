// A ggml graph and the program that runs it, in terms that need none of ggml's headers.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "integrations/ggml/core/layout.hpp"

namespace fttt::plugin {

class Buffer;

// Sources are in ggml's order.
enum class Op : uint8_t {
  none,        // A leaf, a view, an earlier graph's result, or a node with nothing to compute.
  mul_mat,     // weight, x
  mul_mat_id,  // stack of weights, x, the experts of each token
  add,         // a, b
  mul,         // a, b
  scale,       // a; Tensor::number is the factor
  rms_norm,    // a; Tensor::number is epsilon
  rope,        // a, positions, and perhaps a divisor for each frequency
  swiglu,      // gate, up; or one source with both halves
  get_rows,    // table, indices
  set_rows,    // rows, indices, target
  copy,        // source, target
  attention,   // queries, keys, values, and perhaps a mask; Tensor::number is the scale
  other        // Also any of the above with an option that this does not describe.
};

// The parameters of a rotary embedding.
struct Rope {
  uint32_t turning = 0;  // How many of a head's columns turn.
  bool halves = false;   // Otherwise neighbours turn together.
  float base = 10000, position_scale = 1, magnitude = 1;
  // YaRN leaves the pairs before the ramp unscaled, by this share.
  float extrapolation = 0, ramp_begin = 0, ramp_end = 0;

  auto operator<=>(const Rope&) const = default;
};

enum class Role : uint8_t {
  activations,
  constant,  // A leaf that is no input, so a copy on the card is likely to last.
  model      // A constant that was loaded with a model.
};

struct Tensor : Layout {
  Op op = Op::none;
  Role role = Role::activations;
  std::array<const Tensor*, 10> sources{};
  const Tensor* viewed = nullptr;  // The tensor whose memory this one shows or writes, if not its own.
  Buffer* buffer = nullptr;        // Null if it is in none of the plug-in's.
  size_t bytes = 0;                // From its first element to its last.
  uint32_t id = 0;                 // Its place in Graph::tensors.
  uint32_t encoding = 0;           // ggml's number for its type.
  uint32_t uses = 0;               // As a source, in the whole graph of which this may be a part.
  bool is_matrix_stack = false;    // It is dense, and Host::decode knows its type.
  bool is_output = false;
  bool gate_is_second = false;  // Of a SwiGLU with one source.
  float number = 0;
  Rope rope{};
  std::string_view name{};

  const Tensor& root() const { return viewed != nullptr ? *viewed : *this; }
  Bytes memory() const { return {data, bytes}; }
};

struct Graph {
  Tensor& add() {
    Tensor& tensor = tensors.emplace_back();
    tensor.id = tensors.size() - 1;
    return tensor;
  }

  std::deque<Tensor> tensors;
  std::vector<const Tensor*> nodes;  // In the order in which they run.
  bool counts_uses = false;          // Otherwise Tensor::uses means nothing.
  bool is_scheduled = false;         // Its results lie in memory that ggml's allocator reuses.
};

// What the program that loaded the plug-in provides.
struct Host {
  std::function<void(const std::string& message)> warn;
  // Between floats and whole rows of one of ggml's types.
  std::function<void(uint32_t encoding, const std::byte* row, std::span<float> values)> decode;
  std::function<void(uint32_t encoding, std::span<const float> values, std::byte* row)> encode;
};

}  // namespace fttt::plugin
