/* Opening a device, and raw access to its memory.
 *
 * Every handle in libfttt may be used from several threads at once, and handles may be closed in any
 * order: a device stays open until the last handle made from it is closed. A close function accepts NULL.
 * A struct that starts with `size` is zeroed by the caller, who then sets `size` to its sizeof. Options that
 * are smaller than in the release that introduced them give FT_TT_EINVAL.
 *
 * A device, and every handle made from it, belongs to the process that opened it. In a child of fork(), a
 * call on such a handle gives FT_TT_EPERM, and closing it does nothing. The child may open devices of its
 * own. A child that is forked inside one of the library's callbacks must not return from it. */
#ifndef FTTT_DEVICE_H
#define FTTT_DEVICE_H

#include <fttt/noc.h>
#include <fttt/status.h>

#ifdef __cplusplus
extern "C" {
#endif

/** An open card, list of cards or simulated chip. */
typedef struct ft_tt_device ft_tt_device;

/** What the device is made of, and how much of its DRAM is free. */
typedef struct ft_tt_device_info {
  uint32_t size;
  uint32_t grid_rows, grid_columns; /**< of working Tensix cores */
  uint32_t usable_cores;            /**< those that can compute: all but the gateway and any that failed */
  uint32_t banks;                   /**< working DRAM banks */
  uint32_t clock_mhz;
  uint32_t host_memory; /**< 1 if the card writes results to host memory; 0 if the host must fetch them */
  uint32_t reserved;
  uint64_t dram_bytes, dram_free_bytes;
  char board[16]; /**< such as "p150a" */
} ft_tt_device_info;

/** Totals since the handle was opened. */
typedef struct ft_tt_device_counters {
  uint32_t size;
  uint32_t boots;          /**< the most times that any one core's firmware was started */
  uint64_t launches;       /**< completed */
  uint64_t uploaded_bytes; /**< weight bytes written to DRAM */
} ft_tt_device_counters;

/** Opens and takes ownership of the device that `spec` names, such as "card:0" or "fake". NULL means
 *  $FTTT_DEVICE, else "card:0". It stops whatever an earlier owner left running, and keeps the staged models.
 *  Up to 8 specs with semicolons between them, as in "card:0;card:1", open as one device. Its counts are then
 *  sums, and the calls for raw access to memory give FT_TT_ENOTSUP.
 *  @return FT_TT_OK; FT_TT_ENODEV if absent; FT_TT_EBUSY if owned; FT_TT_EINVAL for a bad spec. */
FT_TT_API int ft_tt_device_open(const char* spec, ft_tt_device** out);

/** Gives up the card, once every handle that was made from it is closed too. */
FT_TT_API void ft_tt_device_close(ft_tt_device* device);

/** Describes the device. Set `out->size` first. */
FT_TT_API int ft_tt_device_get_info(ft_tt_device* device, ft_tt_device_info* out);

/** As ft_tt_device_get_info(), for card `index` of a list alone, counted from 0. One card is a list of one.
 *  @return FT_TT_ENOTFOUND if there are not so many. */
FT_TT_API int ft_tt_device_get_card_info(ft_tt_device* device, uint32_t index, ft_tt_device_info* out);

/** Gives the totals so far. Set `out->size` first. */
FT_TT_API int ft_tt_device_get_counters(ft_tt_device* device, ft_tt_device_counters* out);

/** Gives an accessor that is valid until `device` is closed. It reads any working core's L1 and any working
 *  bank, and writes only DRAM that was reserved with ft_tt_dram_reserve() (else FT_TT_EPERM). Unknown
 *  coordinates, addresses out of range and empty transfers give FT_TT_EINVAL, with the card untouched. */
FT_TT_API int ft_tt_device_get_noc_access(ft_tt_device* device, ft_tt_noc_access* out);

/** The coordinates of working bank `bank`, counted from 0. */
FT_TT_API int ft_tt_coord_dram_bank(ft_tt_device* device, uint32_t bank, ft_tt_noc_coord* out);

/** Reserves `bytes` at one 64-byte aligned address in every bank, until released or `device` is closed. */
FT_TT_API int ft_tt_dram_reserve(ft_tt_device* device, uint64_t bytes, uint32_t* out_address);

/** Ends the reservation that starts at `address`. */
FT_TT_API int ft_tt_dram_release(ft_tt_device* device, uint32_t address);

#ifdef __cplusplus
}
#endif

#endif
