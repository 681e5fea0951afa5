/* Testing a program against the fake chip: fault injection, and seeing what the chip did. */
#ifndef FTTT_TESTING_H
#define FTTT_TESTING_H

#include <fttt/device.h>

#ifdef __cplusplus
extern "C" {
#endif

/** The chip behind a "fake" device. It keeps running, and keeps its DRAM, when its devices are closed. */
typedef struct ft_tt_fake ft_tt_fake;

/** Totals since the chip was made. Its clock runs at 1350 MHz. */
typedef struct ft_tt_fake_counters {
  uint32_t size;
  uint32_t hazards; /**< how many were recorded: at most 32 of each kind */
  uint64_t cycles;
  uint64_t instructions; /**< RISC-V ones, not counting idle polling */
  uint64_t noc_requests, multicasts;
  uint64_t max_destinations;                  /**< of the widest multicast */
  uint64_t dram_read_bytes, dram_write_bytes; /**< by cores */
  uint64_t host_read_bytes, host_write_bytes; /**< of host memory, by cores */
  uint64_t bar_accesses;                      /**< by the host; ft_tt_fake_fail_access() counts the same */
  uint64_t bar_read_bytes, bar_write_bytes;
  uint64_t core_boots; /**< summed over all cores */
} ft_tt_fake_counters;

/** Something that would hang a card or spoil its results. The strings belong to the ft_tt_fake. */
typedef struct ft_tt_fake_hazard {
  uint32_t size;
  uint32_t pc;
  uint64_t cycle;
  const char* name;     /**< such as "wide-multicast" or "deadlock" */
  const char* hart;     /**< "brisc", "trisc0" to "trisc2", "ncrisc", or "host", which has no core or pc */
  const char* message;  /**< all of this, and what happened, on one line */
  ft_tt_noc_coord core; /**< the core that caused it */
  uint32_t reserved;
} ft_tt_fake_hazard;

/** Gives a handle to the chip behind `device`, which the caller frees with ft_tt_fake_close().
 *  @return FT_TT_OK; FT_TT_ENOTSUP if the device is not the fake. */
FT_TT_API int ft_tt_fake_from_device(ft_tt_device* device, ft_tt_fake** out);

/** As ft_tt_fake_from_device(), which gives the first, for card `index` of a list, counted from 0.
 *  @return FT_TT_ENOTFOUND if there are not so many. */
FT_TT_API int ft_tt_fake_from_card(ft_tt_device* device, uint32_t index, ft_tt_fake** out);

/** Closes the handle. The chip ends with its last handle or device. */
FT_TT_API void ft_tt_fake_close(ft_tt_fake* fake);

/** Opens the same chip again, or its whole list, as the last owner left it.
 *  @return as ft_tt_device_open(): FT_TT_EBUSY until that owner is closed or abandoned. */
FT_TT_API int ft_tt_fake_open_device(ft_tt_fake* fake, ft_tt_device** out);

/** Does to `device` what kill -9 does to its process: the cores are not stopped, the chip loses host memory,
 * and ownership ends. Calls that need the chip then fail; close the device and its handles as usual. No other
 * thread may be using them during this call.
 *  @return FT_TT_OK; FT_TT_ENOTSUP if the device is not the fake. */
FT_TT_API int ft_tt_fake_abandon(ft_tt_device* device);

/** Lets `cycles` pass. Otherwise the chip runs only while a call waits for it or accesses it.
 *  @return FT_TT_OK; FT_TT_EIO once a hazard has stopped the chip. */
FT_TT_API int ft_tt_fake_run(ft_tt_fake* fake, uint64_t cycles);

/** Freezes a core, which then executes nothing, even after a reset. With `stalled` zero, it resumes. */
FT_TT_API int ft_tt_fake_stall_core(ft_tt_fake* fake, ft_tt_noc_coord core, int stalled);

/** Takes the card off the bus for good: reads give all ones, and writes vanish in both directions. */
FT_TT_API int ft_tt_fake_lose_card(ft_tt_fake* fake);

/** Makes the host's `nth` access from now (1 is the next) fail with FT_TT_EIO and have no effect. 0 cancels.
 */
FT_TT_API int ft_tt_fake_fail_access(ft_tt_fake* fake, uint64_t nth);

/** Inverts every bit of a range of DRAM. Banks are numbered as for ft_tt_coord_dram_bank(). */
FT_TT_API int ft_tt_fake_corrupt_dram(ft_tt_fake* fake, uint32_t bank, uint64_t address, uint64_t bytes);

/** Turns all of DRAM into garbage, in the state file too, as when the driver powers it down between users. */
FT_TT_API int ft_tt_fake_power_down(ft_tt_fake* fake);

/** Gives the totals so far. Set `out->size` first. */
FT_TT_API int ft_tt_fake_get_counters(ft_tt_fake* fake, ft_tt_fake_counters* out);

/** Hazard number `index`, counted from 0 in the order in which they happened.
 *  @return FT_TT_OK; FT_TT_ENOTFOUND if there are not so many. */
FT_TT_API int ft_tt_fake_get_hazard(ft_tt_fake* fake, uint32_t index, ft_tt_fake_hazard* out);

#ifdef __cplusplus
}
#endif

#endif
