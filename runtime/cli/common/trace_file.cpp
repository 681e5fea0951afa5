#include "runtime/cli/common/trace_file.hpp"

#include <strings.h>

#include <array>

#include "loader/npy/npy.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/usage.hpp"

namespace fttt::cli {
namespace {

constexpr std::string_view raw_trace_extension = ".npy";

struct TraceExport {
  std::string_view extension;
  std::string (*render)(const trace::Timeline&);
};

constexpr std::array trace_exports{
    TraceExport{".json", trace::to_chrome_json},
    TraceExport{".svg", trace::to_svg},
    TraceExport{".flows.csv", trace::to_flows_csv},
    TraceExport{".csv", trace::to_events_csv},
};

bool has_extension(const std::string& path, std::string_view extension) {
  return path.size() >= extension.size() &&
         strncasecmp(&path[path.size() - extension.size()], extension.data(), extension.size()) == 0;
}

const TraceExport* export_for(const std::string& path) {
  for (const TraceExport& candidate : trace_exports) {
    if (has_extension(path, candidate.extension)) return &candidate;
  }
  return nullptr;
}

// Both files are whole before either appears.
Result<void> save_raw_trace(const std::string& path, const trace::Recording& recording) {
  auto slots = FT_TRY(OutputFile::create(path));
  auto names = FT_TRY(OutputFile::create(names_path_for(path)));
  const std::array<uint64_t, 3> shape{recording.cores, recording.harts, recording.row_words()};
  FT_TRY(slots.write(npy::header_for("<i8", shape)));
  FT_TRY(slots.write(std::as_bytes(std::span{recording.slots})));
  FT_TRY(names.write(trace::names_to_json(recording.names)));
  FT_TRY(names.commit());
  return slots.commit();
}

}  // namespace

Result<void> check_trace_path(const std::string& path) {
  if (export_for(path) != nullptr || has_extension(path, raw_trace_extension)) return {};
  return fail(wrong_usage,
              "cannot tell a trace format from {}: end it in .json, .svg, .csv, .flows.csv or .npy",
              quote(path));
}

Result<void> save_trace(const std::string& path, const trace::Recording& recording,
                        const trace::Timeline& timeline) {
  FT_TRY(check_trace_path(path));
  const TraceExport* chosen = export_for(path);
  const std::string text = chosen != nullptr ? chosen->render(timeline) : "";
  const InterruptScope interrupts;  // Dying of a signal would leave the temporary file behind.
  return chosen != nullptr ? write_whole_file(path, text) : save_raw_trace(path, recording);
}

std::vector<std::string> files_of_trace(const std::string& path) {
  if (has_extension(path, raw_trace_extension)) return {path, names_path_for(path)};
  return {path};
}

std::string names_path_for(const std::string& slots_path) {
  const size_t extension_bytes =
      has_extension(slots_path, raw_trace_extension) ? raw_trace_extension.size() : 0;
  return slots_path.substr(0, slots_path.size() - extension_bytes) + ".names.json";
}

Json trace_summary_json(const trace::Timeline& timeline) {
  Json harts = Json::array();
  for (const trace::HartTime& time : trace::account_time(timeline)) {
    Json parts = Json::array();
    for (const trace::HartTime::Part& part : time.parts) {
      parts.push_back(
          {{"name", timeline.event_names[part.name]}, {"count", part.count}, {"cycles", part.cycles}});
    }
    harts.push_back({{"hart", time.hart},
                     {"lane", time.lane},
                     {"label", timeline.hart_label(time.hart, time.lane)},
                     {"cores", time.cores},
                     {"span_cycles", time.span_cycles},
                     {"untraced_cycles", time.untraced_cycles},
                     {"parts", parts}});
  }
  return {{"cores", timeline.span_cycles.size()},
          {"events", timeline.events.size()},
          {"flows", timeline.flows.size()},
          {"dropped_records", timeline.dropped_records},
          {"clock_mhz", timeline.names.clock_mhz},
          {"longest_span_cycles", timeline.longest_span_cycles()},
          {"harts", harts}};
}

}  // namespace fttt::cli
