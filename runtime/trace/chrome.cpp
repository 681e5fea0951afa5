#include <cmath>

#include "runtime/base/text.hpp"
#include "runtime/trace/export.hpp"
#include "runtime/trace/rows.hpp"

namespace fttt::trace {
namespace {

class ChromeWriter {
 public:
  explicit ChromeWriter(const Timeline& timeline)
      : timeline_{timeline}, rows_{arrange_rows(timeline)}, row_of_{row_of_events(timeline, rows_)} {
    for (const std::string& name : timeline.event_names) quoted_names_.push_back(json_string(name));
  }

  std::string write() && {
    for (size_t row = 0; row < rows_.size(); ++row) write_row(row);
    for (size_t flow = 0; flow < timeline_.flows.size(); ++flow) write_flow(flow);
    return fmt::format(
        R"({{"displayTimeUnit":"ns","otherData":{{"title":{},"clock_mhz":{},"dropped_records":{}}},)"
        "\"traceEvents\":[{}\n]}}\n",
        json_string(timeline_.names.title), timeline_.names.clock_mhz, timeline_.dropped_records, entries_);
  }

 private:
  // Viewers keep whole nanoseconds. Rounding both ends of a range, not its length, keeps ranges nested.
  double rounded_us(int64_t cycles) const {
    return std::round(cycles_to_us(static_cast<double>(cycles), timeline_.names.clock_mhz) * 1000) / 1000;
  }

  // Perfetto takes a thread id of 0, or one equal to its process's, for a special thread.
  void add(char phase, size_t row, std::string_view members) {
    const size_t process = rows_[row].track.core + size_t{1};
    const size_t thread = timeline_.span_cycles.size() + 1 + row;
    entries_ += fmt::format(R"({}{{"ph":"{}","pid":{},"tid":{},{}}})", entries_.empty() ? "\n" : ",\n", phase,
                            process, thread, members);
  }

  void label(size_t row, std::string_view what, const std::string& name, size_t position) {
    add('M', row, fmt::format(R"("name":"{}_name","args":{{"name":{}}})", what, json_string(name)));
    add('M', row, fmt::format(R"("name":"{}_sort_index","args":{{"sort_index":{}}})", what, position));
  }

  void write_row(size_t index) {
    const Row& row = rows_[index];
    if (index == 0 || rows_[index - 1].track.core != row.track.core) {
      label(index, "process", timeline_.core_label(row.track.core), row.track.core);
    }
    const std::string hart = timeline_.hart_label(row.track.hart, row.track.lane);
    label(index, "thread", row.overflow == 0 ? hart : fmt::format("{} +{}", hart, row.overflow), index);

    for (size_t i = 0; i < row.items.size(); ++i) {
      const Event& event = timeline_.events[row.items[i].event];
      const double start_us = rounded_us(event.start_cycles);
      const double end_us = rounded_us(event.drawn_end_cycles());
      const std::string extent =
          event.is_instant ? R"("s":"t")" : fmt::format(R"("dur":{:.3f})", end_us - start_us);
      add(event.is_instant ? 'i' : 'X', index,
          fmt::format(R"("name":{},"cat":"fttt","ts":{:.3f},{},"args":{{"payload":{},"cycles":{}}})",
                      quoted_names_[event.name], start_us, extent, event.payload, event.duration_cycles));
      newest_at_its_end_[row.items[i].event] =
          i + 1 == row.items.size() ||
          rounded_us(timeline_.events[row.items[i + 1].event].start_cycles) > end_us;
    }
  }

  // Perfetto ties each end of an arrow to the row's newest range at that time, and wants the tail first.
  // Where the source's end would fail that, the tail goes at its start; the arrow is still drawn from its
  // end.
  void write_flow(size_t id) {
    const Flow& flow = timeline_.flows[id];
    const Event& from = timeline_.events[flow.from];
    const Event& to = timeline_.events[flow.to];
    const bool tail_at_end = newest_at_its_end_[flow.from] && from.drawn_end_cycles() <= to.start_cycles;
    const std::string common =
        fmt::format(R"("name":{},"cat":"flow","id":{})", quoted_names_[from.name], id + 1);
    const double tail_us = rounded_us(tail_at_end ? from.drawn_end_cycles() : from.start_cycles);
    add('s', row_of_[flow.from], fmt::format(R"({},"ts":{:.3f})", common, tail_us));
    add('f', row_of_[flow.to],
        fmt::format(R"({},"ts":{:.3f},"bp":"e")", common, rounded_us(to.start_cycles)));
  }

  const Timeline& timeline_;
  std::vector<Row> rows_;
  std::vector<size_t> row_of_;
  std::vector<bool> newest_at_its_end_ = std::vector<bool>(timeline_.events.size());
  std::vector<std::string> quoted_names_;
  std::string entries_;
};

}  // namespace

std::string to_chrome_json(const Timeline& timeline) { return ChromeWriter{timeline}.write(); }

}  // namespace fttt::trace
