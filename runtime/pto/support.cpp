#include "runtime/pto/support.hpp"

namespace fttt::pto {
namespace {

bool is_computed(DType dtype) { return dtype == DType::bf16 || dtype == DType::fp32; }

}  // namespace

Verdict<void> support_tensor(uint32_t index, const TensorDeclaration& tensor) {
  if (is_computed(tensor.dtype)) return {};
  return decline("", "tensor {} is {}; tensors are BF16 or FP32", index, name_of(tensor.dtype));
}

Verdict<void> support_transfer(const TensorDeclaration& tensor, const Shape& shape, bool stored) {
  if (!is_computed(shape.dtype))
    return decline("block", "it is {}; loads and stores move BF16 or FP32", name_of(shape.dtype));
  if (shape.dtype != tensor.dtype) {
    return decline("block", "the tile is {} but the tensor is {}; loads and stores do not convert",
                   name_of(shape.dtype), name_of(tensor.dtype));
  }
  if (tensor.storage != Storage::dense) {
    if (stored) return decline("block", "a weight is never stored to; declare a dense tensor");
    if (shape.layout != Layout::n8) {
      return decline("block", "a weight is loaded only as CUBE_N8, not {}", name_of(shape.layout));
    }
  }
  if (shape.layout == Layout::m32 && shape.rows > 32) {
    return decline("block", "CUBE_M32 with {} rows; more than 32 is for MX scales only", shape.rows);
  }
  return {};
}

Verdict<void> support_matrix(const Operation& operation, const MatrixHeader& header) {
  const PostProcess& post = header.post;
  if (operation.is_matrix_with(code::mx)) return decline("", "MX forms such as {}", operation.name);
  if (header.shared_sources != 0) return decline("", "Shared operands; let members split N with Local ones");
  if (header.left != DType::bf16) return decline("A", "it is {}; factors are BF16", name_of(header.left));
  if (header.right != DType::bf16) return decline("B", "it is {}; factors are BF16", name_of(header.right));
  if (post.pre_quant != 0 && post.pre_quant != pre_quant_bf16) {
    return decline("", "pre-quant mode {}; the modes are 0 and 16 (to BF16)", post.pre_quant);
  }
  if (post.relu > relu_plain)
    return decline("", "ReLU with a slope (mode {}); the modes are 0 and 1", post.relu);
  if (post.c_scale) return decline("", "c-scale");
  if (post.row_max || post.group_max) return decline("", "row and group maxima");
  return {};
}

Verdict<void> support_vector(const VectorOperation& vector, DType from, DType to) {
  const std::string_view name = vector.operation().name;
  const bool integer = from == DType::s32 || from == DType::u32;
  if (!integer && !is_computed(from))
    return decline("", "{} on {}; the types are FP32, BF16, S32 and U32", name, name_of(from));
  if (vector.converts() && to != from && !(integer ? to == DType::fp32 : is_computed(to))) {
    return decline("", "{} from {} to {}; floats convert to each other, and integers to FP32", name,
                   name_of(from), name_of(to));
  }
  const Function function = vector.function;
  const bool any_type = function == Function::copy || function == Function::add ||
                        function == Function::subtract || function == Function::compare ||
                        function == Function::select;
  if (integer && (!any_type || vector.form == Form::row_reduce))
    return decline("", "{} on {}; convert it to FP32", name, name_of(from));
  return {};
}

}  // namespace fttt::pto
