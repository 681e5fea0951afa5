/* Weights in card DRAM. A staged model outlives its process, and any later one attaches to it by name. */
#ifndef FTTT_MODEL_H
#define FTTT_MODEL_H

#include <fttt/tensor.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A set of named tensors. They stay allocated while the model or any of them is open, even if it is
 *  unloaded. */
typedef struct ft_tt_model ft_tt_model;

/** What a load or a verification is doing. */
typedef enum ft_tt_phase {
  FT_TT_PHASE_COMPARING = 0, /**< hashing the file, to learn which tensors the card already has */
  FT_TT_PHASE_UPLOADING = 1,
  FT_TT_PHASE_VERIFYING = 2
} ft_tt_phase;

/** Reports, on the caller's thread, how many bytes of an ft_tt_phase are done. It returns 0 to go on;
 *  anything else ends the call with FT_TT_ECANCELED. */
typedef int (*ft_tt_progress_callback)(void* user, uint32_t phase, uint64_t done, uint64_t total);

/** The flags of ft_tt_load_options. */
enum {
  FT_TT_LOAD_TRANSIENT = 1,       /**< do not stage it: free it when this handle is closed */
  FT_TT_LOAD_SKIP_EMBEDDINGS = 2, /**< leave out the token embeddings, which a decoder needs */
  FT_TT_LOAD_BROADCAST_NORMS = 4  /**< a norm vector becomes 32 equal BF16 rows instead of one FP32 row */
};

/** How to load a file. */
typedef struct ft_tt_load_options {
  uint32_t size;
  uint32_t flags;          /**< FT_TT_LOAD_ values */
  const char* name;        /**< 1 to 255 bytes, or 223 on a list of cards; NULL means the file's stem */
  const char* only_tensor; /**< NULL loads them all */
  ft_tt_progress_callback progress; /**< may be NULL */
  void* user;
} ft_tt_load_options;

/** A summary of a model. The strings belong to the model. */
typedef struct ft_tt_model_info {
  uint32_t size;
  uint32_t tensor_count;
  uint32_t artifact_flags; /**< from the FTTW header: how the rotary rows are ordered */
  uint32_t damaged;        /**< 1 if a verification has failed: stage it again */
  uint64_t bytes;          /**< of its tiles in DRAM, which other models may share */
  const char* name;
} ft_tt_model_info;

/** Stages the FTTW file at `path`, replacing any model of the same name. Only tensors that the card lacks are
 *  uploaded. If the call fails or the process dies, the staged models are as they were. A matrix becomes a
 *  weight, and a vector a dense FP32 row. `options` and `out` may be NULL.
 *  @return FT_TT_OK; FT_TT_ENOMEM, before any write, if it does not fit; FT_TT_EINVAL for a malformed file;
 *          FT_TT_EIO if the file fails or changes meanwhile; FT_TT_ECANCELED. */
FT_TT_API int ft_tt_model_load(ft_tt_device* device, const char* path, const ft_tt_load_options* options,
                               ft_tt_model** out);

/** Opens a staged model. It reads no file and none of the weights.
 *  @return FT_TT_OK; FT_TT_ENOTFOUND if it was never staged, or a power-down left no trace of it;
 *          FT_TT_ESTALE if the directory, a bank or the model is damaged. In both cases, load it again. */
FT_TT_API int ft_tt_model_attach(ft_tt_device* device, const char* name, ft_tt_model** out);

/** Closes the handle. A staged model stays on the card. */
FT_TT_API void ft_tt_model_close(ft_tt_model* model);

/** Describes the model. Set `out->size` first. */
FT_TT_API int ft_tt_model_get_info(const ft_tt_model* model, ft_tt_model_info* out);

/** The name of tensor `index`, counted from 0 in the artifact's order. It belongs to the model. */
FT_TT_API int ft_tt_model_get_tensor_name(const ft_tt_model* model, uint32_t index, const char** out);

/** Opens the tensor of that name. The caller closes `*out` with ft_tt_tensor_close(). A model's tensors
 * cannot be written. */
FT_TT_API int ft_tt_model_open_tensor(const ft_tt_model* model, const char* name, ft_tt_tensor** out);

/** One of a model's settings: numbers or text. The pointers belong to the model. */
typedef struct ft_tt_setting {
  uint32_t size;
  uint32_t count;        /**< of numbers; 0 for text */
  const char* key;       /**< as in GGUF, such as "general.architecture" or "llama.block_count" */
  const double* numbers; /**< NULL for text. Booleans are 0 and 1 */
  const char* text;      /**< NULL for numbers */
} ft_tt_setting;

/** Gives the setting with exactly this key. The manual's convert.md lists the keys.
 *  @return FT_TT_OK; FT_TT_ENOTFOUND, which for a model with no settings at all says to convert it again;
 *          FT_TT_ENOTSUP if a later release wrote them in a form that this one cannot read. */
FT_TT_API int ft_tt_model_get_setting(const ft_tt_model* model, const char* key, ft_tt_setting* out);

/** Gives setting `index`, counted from 0 in order of key.
 *  @return as ft_tt_model_get_setting(); FT_TT_ENOTFOUND past the last. */
FT_TT_API int ft_tt_model_get_setting_at(const ft_tt_model* model, uint32_t index, ft_tt_setting* out);

/** Reads back every byte and checks it against the hashes taken at upload. `progress` may be NULL.
 *  @return FT_TT_OK; FT_TT_ESTALE, naming the tensors that differ. The model then refuses to be attached
 *          until it is loaded again, which uploads just those tensors. */
FT_TT_API int ft_tt_model_verify(const ft_tt_model* model, ft_tt_progress_callback progress, void* user);

/** Removes a staged model. Its DRAM is free once no other model and no open handle uses it. */
FT_TT_API int ft_tt_model_unload(ft_tt_device* device, const char* name);

/** Gives a staged model another name, replacing any model of that name. Nothing is uploaded, and open handles
 *  stay usable. If the process dies meanwhile, the model may be left with both names. */
FT_TT_API int ft_tt_model_rename(ft_tt_device* device, const char* name, const char* new_name);

/** Receives one model. `info` is valid only during the call, which may use the library. It returns 0 to go
 * on, or anything else to end the list.
 */
typedef int (*ft_tt_model_callback)(void* user, const ft_tt_model_info* info);

/** Calls `callback` for each staged model, in order of name. Free space is in ft_tt_device_info. */
FT_TT_API int ft_tt_model_list(ft_tt_device* device, ft_tt_model_callback callback, void* user);

/** The name of the one tensor in a model that ft_tt_weight_create() stages. */
#define FT_TT_WEIGHT_TENSOR "weight"

/** The shape and format of a new weight. */
typedef struct ft_tt_weight_options {
  uint32_t size;
  uint32_t format;          /**< FT_TT_FORMAT_BF16, _BFP8_B or _BFP4_B; there is no default */
  uint32_t inputs, outputs; /**< K and N */
  uint32_t experts;         /**< 0 means 1 */
  uint32_t reserved;
  const char* name; /**< stages it under this name, replacing any model of that name. With NULL, it is freed
                       when it is closed */
} ft_tt_weight_options;

/** Packs and uploads `count` values, row-major [experts, N, K]: one row for each output, as checkpoints have
 *  it.
 *  @return FT_TT_OK; FT_TT_ENOMEM if it does not fit; FT_TT_EINVAL for a value that is not finite, which the
 *          message names. */
FT_TT_API int ft_tt_weight_create(ft_tt_device* device, const ft_tt_weight_options* options,
                                  const float* values, size_t count, ft_tt_tensor** out);

/** Fills `out` with `rows` rows of K values, from row `first` of [experts * N, K]. It returns 0, or anything
 *  else to end the call with FT_TT_ECANCELED. */
typedef int (*ft_tt_row_callback)(void* user, uint64_t first, uint32_t rows, float* out);

/** As ft_tt_weight_create(), without the whole matrix in memory: `rows` is called in order, on the caller's
 * thread, for a few rows at a time, and only if the weight fits. */
FT_TT_API int ft_tt_weight_create_from_rows(ft_tt_device* device, const ft_tt_weight_options* options,
                                            ft_tt_row_callback rows, void* user, ft_tt_tensor** out);

/** Reads `rows` rows of K values from row `first` of [experts * N, K], as the card holds them: row t of a
 *  token embedding is token t's vector. It waits for queued launches, and reads only the tiles that hold
 *  those rows. One row costs as much as the 32 that share its tiles.
 *  @return FT_TT_OK; FT_TT_EINVAL if the tensor is not a weight, if it lacks a row, or if `count` is not
 *          rows * K. */
FT_TT_API int ft_tt_weight_read_rows(ft_tt_tensor* weight, uint64_t first, uint32_t rows, float* out,
                                     size_t count);

#ifdef __cplusplus
}
#endif

#endif
