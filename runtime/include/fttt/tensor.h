/* Matrices in card DRAM: weights, and the activations, biases and results that stay there. */
#ifndef FTTT_TENSOR_H
#define FTTT_TENSOR_H

#include <fttt/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A weight, a dense matrix or a cache. */
typedef struct ft_tt_tensor ft_tt_tensor;

/** How elements are stored. The numbers are those of an FTTW directory entry. */
typedef enum ft_tt_tensor_format {
  FT_TT_FORMAT_FP32 = 0,
  FT_TT_FORMAT_BF16 = 1,
  FT_TT_FORMAT_BFP8_B = 2,
  FT_TT_FORMAT_BFP4_B = 3,
  FT_TT_FORMAT_BFP6_B = 4 /**< in files only; it is widened to Bfp8_b on the card */
} ft_tt_tensor_format;

/** A tensor's kind, shape and size. */
typedef struct ft_tt_tensor_info {
  uint32_t size;
  uint32_t is_weight;     /**< 1 for the right operand of y = x W; 0 for any other */
  uint32_t format;        /**< an ft_tt_tensor_format */
  uint32_t rows, columns; /**< of a weight: K inputs, N outputs */
  uint32_t experts;       /**< 1 unless it is a stack */
  uint64_t bytes;         /**< of its tiles in DRAM */
} ft_tt_tensor_info;

/** Makes a dense tensor of zeros, FP32 or BF16. It lasts until it is closed. */
FT_TT_API int ft_tt_tensor_create(ft_tt_device* device, uint32_t rows, uint32_t columns, uint32_t format,
                                  ft_tt_tensor** out);

/** Replaces a dense tensor's values, row-major, after every launch queued so far. BF16 rounds ties to even.
 */
FT_TT_API int ft_tt_tensor_write(ft_tt_tensor* tensor, const float* values, size_t count);

/** Reads a dense tensor's values, row-major, after every launch queued so far. */
FT_TT_API int ft_tt_tensor_read(ft_tt_tensor* tensor, float* out, size_t count);

/** Describes the tensor. Set `out->size` first. */
FT_TT_API int ft_tt_tensor_get_info(const ft_tt_tensor* tensor, ft_tt_tensor_info* out);

/** Frees the tensor. Launches that are already queued keep its DRAM until they finish. */
FT_TT_API void ft_tt_tensor_close(ft_tt_tensor* tensor);

#ifdef __cplusplus
}
#endif

#endif
