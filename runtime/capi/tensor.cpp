#include <fttt/tensor.h>

#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"

using fttt::Result;
using fttt::capi::guarded;
using fttt::capi::require;

int ft_tt_tensor_create(ft_tt_device* device, uint32_t rows, uint32_t columns, uint32_t format,
                        ft_tt_tensor** out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("device or out", device, out));
    auto tensor =
        FT_TRY(fttt::cards::create_tensor(*device->device, rows, columns, fttt::tile::Format{format}));
    *out = new ft_tt_tensor{device->device, std::move(tensor)};
    return {};
  });
}

int ft_tt_tensor_write(ft_tt_tensor* tensor, const float* values, size_t count) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("tensor or values", tensor, values));
    return fttt::cards::write_tensor(*tensor->device, tensor->tensor, {values, count});
  });
}

int ft_tt_tensor_read(ft_tt_tensor* tensor, float* out, size_t count) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("tensor or out", tensor, out));
    return fttt::cards::read_tensor(*tensor->device, tensor->tensor, {out, count});
  });
}

int ft_tt_tensor_get_info(const ft_tt_tensor* tensor, ft_tt_tensor_info* out) {
  return guarded([&]() -> Result<void> {
    FT_TRY(require("tensor or out", tensor, out));
    const fttt::TensorShape& shape = tensor->tensor.shape;
    ft_tt_tensor_info info{};
    info.is_weight = shape.kind == fttt::TensorShape::Kind::weight ? 1 : 0;
    info.format = static_cast<uint32_t>(shape.format);
    info.rows = shape.rows;
    info.columns = shape.columns;
    info.experts = shape.experts;
    info.bytes = shape.bytes() * shape.experts;
    return fttt::capi::write_info(out, info);
  });
}

void ft_tt_tensor_close(ft_tt_tensor* tensor) { fttt::capi::close_handle(tensor); }
