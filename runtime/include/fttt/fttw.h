/* FTTW weight files: mapping one, finding a tensor, and copying its bytes to an address of your choice.
 * The manual's formats.md describes the format. To have the runtime place whole models, see <fttt/model.h>.
 */
#ifndef FTTT_FTTW_H
#define FTTT_FTTW_H

#include <fttt/noc.h>
#include <fttt/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** Bits of a header's flags: how the query and key rows are ordered in each head. */
enum { FT_TT_ARTIFACT_SPLIT_HALF = 1, FT_TT_ARTIFACT_PAIRS_REVERSED = 2 };

/** An entry's layout. N-major transposes each tile, which makes it the right operand of y = x W. */
enum { FT_TT_ARTIFACT_LAYOUT_SOURCE = 0, FT_TT_ARTIFACT_LAYOUT_N_MAJOR = 1 };

/** An entry's role. Later files may have others. */
enum {
  FT_TT_ARTIFACT_ROLE_UNKNOWN = 0,
  FT_TT_ARTIFACT_ROLE_EMBEDDING = 1,
  FT_TT_ARTIFACT_ROLE_LM_HEAD = 2,
  FT_TT_ARTIFACT_ROLE_ATTENTION = 3,
  FT_TT_ARTIFACT_ROLE_FFN_UP = 4,
  FT_TT_ARTIFACT_ROLE_FFN_DOWN = 5,
  FT_TT_ARTIFACT_ROLE_NORM = 6,
  FT_TT_ARTIFACT_ROLE_BIAS = 7,
  FT_TT_ARTIFACT_ROLE_SSM_IN = 8,
  FT_TT_ARTIFACT_ROLE_SSM_OUT = 9,
  FT_TT_ARTIFACT_ROLE_SSM_GATE = 10,
  FT_TT_ARTIFACT_ROLE_SSM_CONV = 11,
  FT_TT_ARTIFACT_ROLE_SSM_DECAY = 12,
  FT_TT_ARTIFACT_ROLE_PROJECTION = 13,
  FT_TT_ARTIFACT_ROLE_ROUTER = 14,
  FT_TT_ARTIFACT_ROLE_EXPERT_UP = 15,
  FT_TT_ARTIFACT_ROLE_EXPERT_DOWN = 16
};

/** The first 40 bytes of a file. */
typedef struct ft_tt_artifact_header {
  char magic[4]; /**< "FTTW", with no NUL */
  uint32_t version;
  uint32_t tensor_count;
  uint32_t flags;
  uint64_t directory_offset;
  uint64_t data_offset;
  uint64_t total_bytes; /**< up to the directory's end; a trailer may follow */
} ft_tt_artifact_header;

/** One tensor's 200 bytes in the directory. */
typedef struct ft_tt_artifact_entry {
  char name[128];
  uint32_t format; /**< an ft_tt_tensor_format */
  uint32_t role;
  uint32_t n_dims;               /**< 1 to 4 */
  uint32_t tile_rows, tile_cols; /**< of one expert; 0, 0 for a vector */
  uint32_t layout;
  uint64_t dims[4];     /**< unpadded, the fastest axis first; unused ones are 1 */
  uint64_t data_offset; /**< from the start of the file */
  uint64_t byte_count;
} ft_tt_artifact_entry;

/** An open file. The caller provides the struct, and may read but not change it. */
typedef struct ft_tt_fttw {
  const unsigned char* base; /**< the whole file, read-only */
  size_t bytes;
  ft_tt_artifact_header header;
  const ft_tt_artifact_entry* directory; /**< header.tensor_count entries, inside the mapping */
  int fd;
} ft_tt_fttw;

/** Maps the file and checks its header, directory and settings. Whatever the result, `out_artifact` may
 *  then be closed. The file must not be shortened while it is open.
 *  @return FT_TT_OK; FT_TT_EIO if it cannot be opened or mapped; FT_TT_EINVAL if it is not a whole,
 *          consistent FTTW file of version 1 to 3. */
FT_TT_API int ft_tt_fttw_open(const char* path, ft_tt_fttw* out_artifact);

/** Unmaps the file. It accepts NULL, a zeroed struct, and one that failed to open or was closed before. */
FT_TT_API void ft_tt_fttw_close(ft_tt_fttw* artifact);

/** The entry with exactly this name, valid until the file is closed; or NULL. */
FT_TT_API const ft_tt_artifact_entry* ft_tt_fttw_find(const ft_tt_fttw* artifact, const char* name);

/** The size of a stored tile in an ft_tt_tensor_format; 0 for any other number. */
FT_TT_API uint32_t ft_tt_fttw_tile_bytes(uint32_t format);

/** Writes the whole payload, unchanged, to `address` in the bank at (x, y). Get `noc` from
 *  ft_tt_device_get_noc_access(), the bank from ft_tt_coord_dram_bank(), and `address` from
 *  ft_tt_dram_reserve(). No write is longer than `chunk_bytes`; 0 means 64 KiB. The first write that fails
 *  ends the upload.
 *  @return FT_TT_OK; FT_TT_EINVAL for NULL, or an entry that is not inside the file; else what the accessor
 *          returned. */
FT_TT_API int ft_tt_fttw_upload(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                                const ft_tt_noc_access* noc, uint16_t x, uint16_t y, uint32_t address,
                                uint32_t chunk_bytes);

/** As ft_tt_fttw_upload(), for `source_bytes` of the payload from `source_offset` on, such as one bank's tile
 * columns of an N-major weight. An empty range, or one that leaves the payload, gives FT_TT_EINVAL and writes
 * nothing. */
FT_TT_API int ft_tt_fttw_upload_range(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                                      uint64_t source_offset, uint64_t source_bytes,
                                      const ft_tt_noc_access* noc, uint16_t x, uint16_t y, uint32_t address,
                                      uint32_t chunk_bytes);

/** Writes a vector of n values as ceil(n / 32) bf16 tiles, each holding 32 of the values in all of its rows,
 *  with zeros after the last. The tiles are built one at a time in `scratch`, which needs 2048 bytes.
 *  @return as ft_tt_fttw_upload(); FT_TT_EINVAL too for anything but an fp32 vector, or too little scratch.
 */
FT_TT_API int ft_tt_fttw_upload_broadcast_rows(const ft_tt_fttw* artifact, const ft_tt_artifact_entry* entry,
                                               const ft_tt_noc_access* noc, uint16_t x, uint16_t y,
                                               uint32_t address, void* scratch, size_t scratch_bytes);

#ifdef __cplusplus
}
#endif

#endif
