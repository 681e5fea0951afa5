#include <fttt/trace.h>

#include <mutex>

#include "runtime/base/arithmetic.hpp"
#include "runtime/capi/guard.hpp"
#include "runtime/capi/handles.hpp"
#include "runtime/capi/trace_handle.hpp"

namespace fttt::capi {
namespace {

Result<std::string> render_trace(const trace::Timeline& timeline, uint32_t kind) {
  switch (kind) {
    case FT_TT_TRACE_SUMMARY:
      return trace::to_summary(timeline);
    case FT_TT_TRACE_CHROME_JSON:
      return trace::to_chrome_json(timeline);
    case FT_TT_TRACE_SVG:
      return trace::to_svg(timeline);
    case FT_TT_TRACE_EVENTS_CSV:
      return trace::to_events_csv(timeline);
    case FT_TT_TRACE_FLOWS_CSV:
      return trace::to_flows_csv(timeline);
    case FT_TT_TRACE_NAMES_JSON:
      return trace::names_to_json(timeline.names);
    default:
      return fail(Errc::invalid, "{} is not an ft_tt_trace_text", kind);
  }
}

Result<void> check_trace_index(std::string_view what, uint64_t index, uint64_t count) {
  if (index >= count) return fail(Errc::invalid, "there is no {} {}: the trace has {}", what, index, count);
  return {};
}

Result<void> make_trace_handle(trace::Recording recording, ft_tt_trace** out) {
  auto timeline = FT_TRY(trace::decode(recording));
  *out = new ft_tt_trace{std::move(recording), std::move(timeline), {}, {}};
  return {};
}

}  // namespace
}  // namespace fttt::capi

int ft_tt_launch_traced(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                        ft_tt_trace** out) {
  return ft_tt_launch_traced_with_scalars(plan, operands, operand_count, nullptr, 0, out);
}

int ft_tt_launch_traced_with_scalars(ft_tt_plan* plan, const ft_tt_operand* operands, uint32_t operand_count,
                                     const uint32_t* scalars, uint32_t scalar_count, ft_tt_trace** out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("plan or out", plan, out));
    const auto given =
        FT_TRY(capi::LaunchArguments::of(*plan, operands, operand_count, scalars, scalar_count));
    return capi::make_trace_handle(FT_TRY(plan->plan->run_traced(given.operands, given.scalars)), out);
  });
}

int ft_tt_trace_decode(const int64_t* slots, uint32_t cores, uint32_t harts, uint32_t capacity,
                       const char* names_json, ft_tt_trace** out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("slots or out", slots, out));
    trace::Recording recording{
        .cores = cores, .harts = harts, .capacity = capacity, .slots = {}, .names = {}};
    const auto words = checked_mul(uint64_t{cores} * harts, recording.row_words());
    if (!words || *words > recording.slots.max_size()) {
      return fail(Errc::invalid, "no buffer holds {} cores of {} harts with {} records each", cores, harts,
                  capacity);
    }
    if (names_json != nullptr) recording.names = FT_TRY(trace::parse_names(names_json));
    recording.slots.assign(slots, slots + *words);
    return capi::make_trace_handle(std::move(recording), out);
  });
}

void ft_tt_trace_close(ft_tt_trace* trace) { delete trace; }

int ft_tt_trace_get_info(const ft_tt_trace* trace, ft_tt_trace_info* out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("trace or out", trace, out));
    return capi::write_info(out, {.size = 0,
                                  .cores = trace->recording.cores,
                                  .harts = trace->recording.harts,
                                  .capacity = trace->recording.capacity,
                                  .events = trace->timeline.events.size(),
                                  .flows = trace->timeline.flows.size(),
                                  .dropped_records = trace->timeline.dropped_records,
                                  .clock_mhz = trace->timeline.names.clock_mhz,
                                  .slots = trace->recording.slots.data()});
  });
}

int ft_tt_trace_get_event(const ft_tt_trace* trace, uint64_t index, ft_tt_trace_event* out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("trace or out", trace, out));
    FT_TRY(capi::check_trace_index("event", index, trace->timeline.events.size()));
    const auto& event = trace->timeline.events[index];
    return capi::write_info(out, {.size = 0,
                                  .instant = event.is_instant,
                                  .core = event.track.core,
                                  .hart = event.track.hart,
                                  .lane = event.track.lane,
                                  .payload = event.payload,
                                  .start_cycles = event.start_cycles,
                                  .duration_cycles = event.duration_cycles,
                                  .name = trace->timeline.name_of(event).c_str()});
  });
}

int ft_tt_trace_get_flow(const ft_tt_trace* trace, uint64_t index, uint64_t* out_from, uint64_t* out_to) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("trace, out_from or out_to", trace, out_from, out_to));
    FT_TRY(capi::check_trace_index("flow", index, trace->timeline.flows.size()));
    *out_from = trace->timeline.flows[index].from;
    *out_to = trace->timeline.flows[index].to;
    return {};
  });
}

int ft_tt_trace_get_text(ft_tt_trace* trace, uint32_t kind, const char** out) {
  using namespace fttt;
  return capi::guarded([&]() -> Result<void> {
    FT_TRY(capi::require("trace or out", trace, out));
    const std::lock_guard lock{trace->texts_mutex};
    if (!trace->texts.contains(kind))
      trace->texts.emplace(kind, FT_TRY(capi::render_trace(trace->timeline, kind)));
    *out = trace->texts[kind].c_str();
    return {};
  });
}

double ft_tt_cycles_to_us(int64_t cycles, double clock_mhz) {
  return fttt::trace::cycles_to_us(static_cast<double>(cycles), clock_mhz);
}
