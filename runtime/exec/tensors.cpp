#include "runtime/exec/tensors.hpp"

#include "runtime/tensor/cache.hpp"

namespace fttt::exec {

Result<void> check_values(const TensorShape& shape, size_t count) {
  if (shape.kind != TensorShape::Kind::dense) {
    return fail(Errc::invalid, "{} cannot be read or written as values; only launches use it",
                describe(shape));
  }
  if (count != uint64_t{shape.rows} * shape.columns) {
    return fail(Errc::invalid, "{} values were given for {}", count, describe(shape));
  }
  return {};
}

Result<Tensor> create_tensor(Device& device, uint32_t rows, uint32_t columns, tile::Format format) {
  if (rows == 0 || columns == 0) return fail(Errc::invalid, "a tensor cannot be {} x {}", rows, columns);
  if (format != tile::Format::fp32 && format != tile::Format::bf16) {
    return fail(Errc::invalid, "a dense tensor is FP32 or BF16, not format {}",
                static_cast<uint32_t>(format));
  }
  Tensor tensor =
      FT_TRY(device.store().allocate_activations({TensorShape::Kind::dense, format, rows, columns}));
  tensor.non_finite = std::make_shared<NonFiniteMap>();
  Device::Session session{device};
  FT_TRY(session.finish(FT_TRY(session.write_dense(tensor, nullptr, format))));
  return tensor;
}

Result<Tensor> create_cache(Device& device, uint32_t slots, uint32_t heads, uint32_t head_size,
                            uint32_t context) {
  const TensorShape shape = FT_TRY(CacheLayout::shape_for(slots, heads, head_size, context));
  Result<Tensor> cache = device.store().allocate_activations(shape);
  if (!cache) return in_context(fmt::format("making {}", describe(shape)), cache.error());
  return cache;
}

Result<void> check_writable(const Tensor& tensor, size_t count) {
  FT_TRY(check_values(tensor.shape, count));
  if (tensor.read_only)
    return fail(Errc::permission, "a tensor of a staged model cannot be written; create one");
  return {};
}

Result<void> write_tensor(Device& device, const Tensor& tensor, std::span<const float> values) {
  FT_TRY(check_writable(tensor, values.size()));
  Device::Session session{device};
  if (tensor.non_finite)
    *tensor.non_finite = find_non_finite(tensor.shape, values.data(), tile::Format::fp32);
  return session.finish(FT_TRY(session.write_dense(tensor, values.data(), tile::Format::fp32)));
}

Result<void> read_tensor(Device& device, const Tensor& tensor, std::span<float> out) {
  FT_TRY(check_values(tensor.shape, out.size()));
  Device::Session session{device};
  const NonFiniteMap non_finite = tensor.non_finite ? *tensor.non_finite : nullptr;
  return session.finish(FT_TRY(session.read_dense(tensor, out.data(), tile::Format::fp32, {}, non_finite)));
}

}  // namespace fttt::exec
