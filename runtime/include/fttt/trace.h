/* Traces: what each core did during a launch, and when.
 *
 * A core has five RISC-V processors, called harts. Each records its own events. */
#ifndef FTTT_TRACE_H
#define FTTT_TRACE_H

#include <fttt/launch.h>

#ifdef __cplusplus
extern "C" {
#endif

/** A decoded trace. It needs no device, and owns every string that it gives out. */
typedef struct ft_tt_trace ft_tt_trace;

/** The size of a trace. */
typedef struct ft_tt_trace_info {
  uint32_t size;
  uint32_t cores, harts;
  uint32_t capacity; /**< records that each hart had room for */
  uint64_t events, flows;
  uint64_t dropped_records; /**< made after a hart's room ran out */
  double clock_mhz;
  const int64_t* slots; /**< the raw buffer, [cores][harts][2 * (capacity + 1)] */
} ft_tt_trace_info;

/** One thing that a hart did: a range of time, or an instant. */
typedef struct ft_tt_trace_event {
  uint32_t size;
  uint32_t instant; /**< 1 for an instant, 0 for a range */
  uint32_t core, hart, lane;
  uint32_t payload;        /**< for a range, that of the record that began it */
  int64_t start_cycles;    /**< from its core's first record; on a shared clock, the trace's first */
  int64_t duration_cycles; /**< 0 for an instant */
  const char* name;        /**< the id in decimal if it has no name */
} ft_tt_trace_event;

/** The text formats of a trace. */
typedef enum ft_tt_trace_text {
  FT_TT_TRACE_SUMMARY = 0,     /**< where each hart's time went; its wording may change between releases */
  FT_TT_TRACE_CHROME_JSON = 1, /**< for Perfetto */
  FT_TT_TRACE_SVG = 2,
  FT_TT_TRACE_EVENTS_CSV = 3,
  FT_TT_TRACE_FLOWS_CSV = 4,
  FT_TT_TRACE_NAMES_JSON = 5 /**< the names file that belongs beside the raw buffer */
} ft_tt_trace_text;

/** ft_tt_launch() and ft_tt_wait() in one, with every hart recording what it does. The results are the same
 *  as without tracing. Other threads' calls on the device wait meanwhile. */
FT_TT_API int ft_tt_launch_traced(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                                  ft_tt_trace** out);

/** As ft_tt_launch_traced(), for a plan that takes scalars. */
FT_TT_API int ft_tt_launch_traced_with_scalars(ft_tt_plan* plan, const ft_tt_operand* operands,
                                               uint32_t operand_count, const uint32_t* scalars,
                                               uint32_t scalar_count, ft_tt_trace** out);

/** Decodes a copy of a raw buffer of [cores][harts][2 * (capacity + 1)] words. `names_json` is the text of
 * its names file; with NULL, events are numbered, there are no flows and the clock is 1350 MHz.
 *  @return FT_TT_OK; FT_TT_EINVAL if the names are malformed or belong to another trace; FT_TT_ENOTSUP if a
 *          later release wrote them. */
FT_TT_API int ft_tt_trace_decode(const int64_t* slots, uint32_t cores, uint32_t harts, uint32_t capacity,
                                 const char* names_json, ft_tt_trace** out);

/** Frees the trace and its strings. */
FT_TT_API void ft_tt_trace_close(ft_tt_trace* trace);

/** Describes the trace. Set `out->size` first. */
FT_TT_API int ft_tt_trace_get_info(const ft_tt_trace* trace, ft_tt_trace_info* out);

/** Gives event `index`. Events are in order of core, then hart, then the record that completes them. */
FT_TT_API int ft_tt_trace_get_event(const ft_tt_trace* trace, uint64_t index, ft_tt_trace_event* out);

/** A flow is an arrow from the end of one range to the start of another. This gives the event indices of
 *  those two ranges. Flows are in order of declaration, then core, then start. */
FT_TT_API int ft_tt_trace_get_flow(const ft_tt_trace* trace, uint64_t index, uint64_t* out_from,
                                   uint64_t* out_to);

/** Gives the trace as text in the format `kind`, an ft_tt_trace_text. */
FT_TT_API int ft_tt_trace_get_text(ft_tt_trace* trace, uint32_t kind, const char** out);

/** Converts cycles to microseconds. */
FT_TT_API double ft_tt_cycles_to_us(int64_t cycles, double clock_mhz);

#ifdef __cplusplus
}
#endif

#endif
