// Marks a fence, stall or acknowledgement wait that silicon needs. The mutation run builds the firmware
// once for each mark, naming it in FT_MUTATE_FILE and FT_MUTATE_LINE, and expects the fake to notice.
#pragma once

#ifdef FT_MUTATE_FILE
#define FT_GUARD_KEPT (__LINE__ != FT_MUTATE_LINE || __builtin_strcmp(__FILE__, FT_MUTATE_FILE) != 0)
#else
#define FT_GUARD_KEPT true
#endif

#define FT_GUARD(...)    \
  do {                   \
    if (FT_GUARD_KEPT) { \
      __VA_ARGS__;       \
    }                    \
  } while (false)
