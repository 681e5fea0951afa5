#include "runtime/trace/timeline.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/base/arithmetic.hpp"

namespace fttt::trace {
namespace {

enum class RecordKind : uint32_t { begin = 0, end = 1, instant = 2 };

struct Record {
  int64_t cycles;
  uint32_t id;
  RecordKind kind;
  uint32_t lane, payload;
};

Record record_at(std::span<const int64_t> row, uint64_t index) {
  const auto tag = static_cast<uint64_t>(row[2 * index + 3]);
  return {.cycles = row[2 * index + 2],
          .id = static_cast<uint32_t>(tag & max_event_id),
          .kind = static_cast<RecordKind>(tag >> 24 & 0xf),
          .lane = static_cast<uint32_t>(tag >> 28 & 0xf),
          .payload = static_cast<uint32_t>(tag >> 32)};
}

Result<void> check_shape(const Recording& recording) {
  const uint64_t rows = uint64_t{recording.cores} * recording.harts;
  if (checked_mul(rows, recording.row_words()) != recording.slots.size() ||
      (recording.harts == 0 && recording.cores != 0)) {
    return fail(Errc::invalid,
                "{} words are not a trace of {} cores with {} harts and room for {} records each",
                recording.slots.size(), recording.cores, recording.harts, recording.capacity);
  }
  const Names& names = recording.names;
  if (!names.cores.empty() && names.cores.size() != recording.cores) {
    return fail(Errc::invalid, "the names list {} cores but the trace has {}; use the names saved with it",
                names.cores.size(), recording.cores);
  }
  if (!names.harts.empty() && names.harts.size() != recording.harts) {
    return fail(Errc::invalid, "the names list {} harts but the trace has {}; use the names saved with it",
                names.harts.size(), recording.harts);
  }
  return {};
}

class Decoder {
 public:
  explicit Decoder(const Recording& recording) : recording_{recording} {
    timeline_.names = recording.names;
    timeline_.capacity = recording.capacity;
  }

  Result<Timeline> run() && {
    const uint32_t together = recording_.names.one_clock ? recording_.cores : 1;
    for (uint32_t first = 0; first < recording_.cores; first += together) {
      const int64_t origin = FT_TRY(measure_cores(first, together));
      for (uint32_t core = first; core < first + together; ++core) {
        for (uint32_t hart = 0; hart < recording_.harts; ++hart) decode_row(core, hart, origin);
      }
    }
    join_flows();
    return std::move(timeline_);
  }

 private:
  uint64_t stored_records(std::span<const int64_t> row) const {
    return std::clamp<int64_t>(row[0], 0, recording_.capacity);
  }

  // Notes the span of cores that share a clock, and returns their origin.
  Result<int64_t> measure_cores(uint32_t core, uint32_t count) {
    int64_t first = INT64_MAX;
    int64_t last = INT64_MIN;
    for (uint64_t index = 0; index < uint64_t{count} * recording_.harts; ++index) {
      const auto row = recording_.row(core + index / recording_.harts, index % recording_.harts);
      for (uint64_t i = 0; i < stored_records(row); ++i) {
        first = std::min(first, record_at(row, i).cycles);
        last = std::max(last, record_at(row, i).cycles);
      }
    }
    int64_t span = 0;
    if (first <= last && __builtin_sub_overflow(last, first, &span)) {
      return fail(Errc::invalid,
                  "core {} has cycle counts from {} to {}, which no clock gives: the trace is damaged", core,
                  first, last);
    }
    timeline_.span_cycles.insert(timeline_.span_cycles.end(), count, span);
    return first;
  }

  void decode_row(uint32_t core, uint32_t hart, int64_t origin) {
    const auto row = recording_.row(core, hart);
    if (row[0] > recording_.capacity) {
      const uint64_t dropped = row[0] - recording_.capacity;
      timeline_.dropped_records = checked_add(timeline_.dropped_records, dropped).value_or(UINT64_MAX);
      ++timeline_.full_rows;
    }
    // A stack for each lane and id, so that an end finds its begin without a search.
    std::map<std::pair<uint32_t, uint32_t>, std::vector<Record>> open;
    for (uint64_t i = 0; i < stored_records(row); ++i) {
      const Record record = record_at(row, i);
      const auto emit = [&](const Record& first) {
        timeline_.events.push_back({.is_instant = record.kind == RecordKind::instant,
                                    .track = {core, hart, record.lane},
                                    .name = name_index(record.id),
                                    .payload = first.payload,
                                    .start_cycles = first.cycles - origin,
                                    .duration_cycles = record.cycles - first.cycles});
      };
      if (record.kind == RecordKind::instant) emit(record);
      if (record.kind == RecordKind::begin) open[{record.lane, record.id}].push_back(record);
      if (record.kind == RecordKind::end) {
        std::vector<Record>& begins = open[{record.lane, record.id}];
        if (begins.empty()) continue;
        emit(begins.back());
        begins.pop_back();
      }
    }
  }

  // Ids that share a name share its index, since flows join names.
  uint32_t name_index(uint32_t id) {
    if (const auto known = index_of_id_.find(id); known != index_of_id_.end()) return known->second;
    const auto named = recording_.names.events.find(id);
    const std::string name = named != recording_.names.events.end() ? named->second : std::to_string(id);
    const auto [entry, is_new] = index_of_name_.try_emplace(name, timeline_.event_names.size());
    if (is_new) timeline_.event_names.push_back(name);
    return index_of_id_[id] = entry->second;
  }

  void join_flows() {
    const std::vector<Event>& events = timeline_.events;
    std::vector<std::vector<size_t>> ranges_named(timeline_.event_names.size());
    for (size_t i = 0; i < events.size(); ++i) {
      if (!events[i].is_instant) ranges_named[events[i].name].push_back(i);
    }
    for (std::vector<size_t>& ranges : ranges_named) {
      std::sort(ranges.begin(), ranges.end(), [&](size_t a, size_t b) {
        return std::tie(events[a].track.core, events[a].start_cycles, a) <
               std::tie(events[b].track.core, events[b].start_cycles, b);
      });
    }
    for (const DeclaredFlow& declared : recording_.names.flows) {
      const auto from = index_of_name_.find(declared.from);
      const auto to = index_of_name_.find(declared.to);
      if (from == index_of_name_.end() || to == index_of_name_.end()) continue;
      pair_by_core(ranges_named[from->second], ranges_named[to->second]);
    }
  }

  void pair_by_core(const std::vector<size_t>& sources, const std::vector<size_t>& targets) {
    auto source = sources.begin();
    auto target = targets.begin();
    while (source != sources.end() && target != targets.end()) {
      const uint32_t source_core = timeline_.events[*source].track.core;
      const uint32_t target_core = timeline_.events[*target].track.core;
      if (source_core == target_core) timeline_.flows.push_back({*source, *target});
      if (source_core <= target_core) ++source;
      if (target_core <= source_core) ++target;
    }
  }

  const Recording& recording_;
  Timeline timeline_;
  std::unordered_map<uint32_t, uint32_t> index_of_id_;
  std::map<std::string, uint32_t> index_of_name_;
};

}  // namespace

Result<Timeline> decode(const Recording& recording) {
  FT_TRY(check_shape(recording));
  return Decoder{recording}.run();
}

int64_t Timeline::longest_span_cycles() const {
  return span_cycles.empty() ? 0 : *std::max_element(span_cycles.begin(), span_cycles.end());
}

std::string Timeline::core_label(uint32_t core) const {
  if (names.cores.empty()) return fmt::format("core {}", core);
  return fmt::format("core {} ({}, {})", core, names.cores[core].x, names.cores[core].y);
}

std::string Timeline::hart_label(uint32_t hart, uint32_t lane) const {
  const std::string name = names.harts.empty() ? fmt::format("hart {}", hart) : names.harts[hart];
  return lane == 0 ? name : fmt::format("{} lane {}", name, lane);
}

}  // namespace fttt::trace
