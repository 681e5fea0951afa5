#include "integrations/ggml/core/operations.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace fttt::plugin {
namespace {

constexpr size_t max_head_size = 256;
// Beyond these, a node that does a few operations for each element is better left to the CPU.
constexpr size_t max_vector_rows = 1 << 18, max_vector_elements = 1 << 27;

bool is_vector_work(const Tensor& node) {
  return node.sources[0]->type == Type::f32 && node.rows() <= max_vector_rows &&
         node.elements() <= max_vector_elements;
}

bool is_list(const Tensor& tensor, Type type) { return tensor.type == type && tensor.rows() == 1; }

bool can_attend(const Tensor& node) {
  const Tensor &queries = *node.sources[0], &keys = *node.sources[1], &values = *node.sources[2];
  const Tensor* const mask = node.sources[3];
  const size_t sequences = queries.counts[3];
  return queries.type == Type::f32 && is_float(keys.type) && is_float(values.type) &&
         keys.counts == values.counts && keys.elements() != 0 && keys.counts[0] <= max_head_size &&
         keys.counts[3] == sequences && queries.counts[2] % keys.counts[2] == 0 &&
         std::isnormal(node.number) && node.number > 0 &&
         (mask == nullptr ||
          (mask->type == Type::f16 && mask->counts[2] == 1 && sequences % mask->counts[3] == 0 &&
           mask->counts[0] >= keys.counts[1] && mask->counts[1] >= queries.counts[1]));
}

bool can_rotate(const Tensor& node) {
  const size_t head_size = node.counts[0];
  return head_size % 2 == 0 && head_size <= max_head_size && is_list(*node.sources[1], Type::i32) &&
         (node.sources[2] == nullptr || is_list(*node.sources[2], Type::f32)) &&
         (node.rope.turning == head_size || !node.rope.halves);
}

bool can_compute_floats(const Tensor& node) {
  const Tensor& first = *node.sources[0];
  const Tensor* const second = node.sources[1];
  switch (node.op) {
    case Op::mul_mat:
      return is_weight(first) && first.counts[2] == 1 && second->type == Type::f32 &&
             node.rows() <= max_vector_rows;
    case Op::mul_mat_id:
      return is_weight(first) && second->type == Type::f32;
    case Op::add:
    case Op::mul:
      return is_vector_work(node) && second->type == Type::f32 && second->counts[0] == node.counts[0] &&
             (second->counts == node.counts || second->rows() == 1);
    case Op::scale:
      return is_vector_work(node) && std::isfinite(node.number);
    case Op::rms_norm:
      return is_vector_work(node) && std::isfinite(node.number) && node.number >= 0;
    case Op::rope:
      return is_vector_work(node) && can_rotate(node);
    case Op::swiglu:
      return is_vector_work(node) && (second == nullptr || second->type == Type::f32);
    case Op::get_rows:
      // A model's table would have to be sent for each launch, or rounded.
      return is_vector_work(node) && first.root().role != Role::model && first.rows() == first.counts[1] &&
             first.rows() <= max_vector_rows && is_list(*second, Type::i32);
    case Op::attention:
      return can_attend(node);
    default:
      return false;
  }
}

}  // namespace

bool card_can_compute(const Tensor& node) {
  if (node.op == Op::none) return true;
  if (node.op == Op::other) return false;
  if (node.op != Op::copy && node.op != Op::set_rows)
    return node.type == Type::f32 && can_compute_floats(node);
  const Tensor& source = *node.sources[0];
  return source.type == Type::f32 && is_float(node.type) && source.rows() <= max_vector_rows &&
         source.elements() <= max_vector_elements;
}

bool is_weight(const Tensor& tensor) {
  return tensor.role != Role::activations && tensor.is_matrix_stack && tensor.viewed == nullptr &&
         tensor.elements() != 0 && tensor.counts[3] == 1 && std::ranges::max(tensor.counts) <= UINT32_MAX;
}

Role role_of_leaf(std::string_view name, bool in_buffer_of_weights) {
  // The scheduler puts this sign in the names of its copies.
  if (name.find('#') != std::string_view::npos) return Role::activations;
  return in_buffer_of_weights || name.ends_with(".weight") || name.ends_with(".bias") ? Role::model
                                                                                      : Role::constant;
}

uint32_t plan_rows(size_t rows) {
  if (rows > tile_side) return round_up(rows, tile_side);
  return rows == 2 ? 4 : std::bit_ceil(rows);
}

}  // namespace fttt::plugin
