/* Coordinates on the network-on-chip, and access to the memory behind them. */
#ifndef FTTT_NOC_H
#define FTTT_NOC_H

#include <stddef.h>
#include <stdint.h>

/** The place of a core or a DRAM bank, as ft-info shows it. */
typedef struct ft_tt_noc_coord {
  uint16_t x, y;
} ft_tt_noc_coord;

/** Reads and writes the memory of a core or a bank. Both callbacks return a status code. */
typedef struct ft_tt_noc_access {
  int (*read)(void* user, uint16_t x, uint16_t y, uint64_t address, void* out, size_t bytes);
  int (*write)(void* user, uint16_t x, uint16_t y, uint64_t address, const void* data, size_t bytes);
  void* user;
} ft_tt_noc_access;

#endif
