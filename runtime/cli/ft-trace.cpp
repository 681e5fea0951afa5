// ft-trace: decodes a raw trace, summarises it and exports it.
#include <unistd.h>

#include "loader/npy/npy.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/log.hpp"
#include "runtime/base/text.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/outputs.hpp"
#include "runtime/cli/common/trace_file.hpp"

namespace fttt {
namespace {

struct TraceSettings {
  std::string slots, names, output;
};

Result<trace::Recording> read_slots(const std::string& path) {
  auto array = FT_TRY(npy::read_int64(path));
  const std::vector<uint64_t>& shape = array.shape;
  if (shape.size() != 3 || shape[2] < 2 || shape[2] % 2 != 0 ||
      (shape[0] | shape[1] | shape[2]) > UINT32_MAX) {
    return fail(Errc::invalid, "{} has the shape {}, but a trace's is (cores, harts, 2 * (capacity + 1))",
                path, npy::to_string(shape));
  }
  return trace::Recording{.cores = static_cast<uint32_t>(shape[0]),
                          .harts = static_cast<uint32_t>(shape[1]),
                          .capacity = static_cast<uint32_t>(shape[2] / 2 - 1),
                          .slots = std::move(array.values),
                          .names = {}};
}

// Empty if there is none.
std::string find_names(const std::string& slots) {
  const std::string own = cli::names_path_for(slots);
  const std::string shared = slots.substr(0, slots.rfind('/') + 1) + "names.json";
  for (const std::string& path : {own, shared}) {
    if (access(path.c_str(), F_OK) == 0) return path;
  }
  warn(fmt::format("found neither {} nor {}, so events are shown by number; give --names", own, shared));
  return {};
}

Result<trace::Names> read_names(const std::string& path) {
  auto names = trace::parse_names(FT_TRY(read_whole_file(path, trace::max_names_bytes)));
  if (!names) return in_context(path, names.error());
  return names;
}

Result<void> export_trace(const TraceSettings& settings, bool json) {
  if (!settings.output.empty()) FT_TRY(cli::check_trace_path(settings.output));
  auto recording = FT_TRY(read_slots(settings.slots));
  const std::string names_path = settings.names.empty() ? find_names(settings.slots) : settings.names;
  if (!names_path.empty()) recording.names = FT_TRY(read_names(names_path));
  FT_TRY(cli::check_outputs(cli::files_of_trace(settings.output), {settings.slots, names_path}));

  const auto timeline = trace::decode(recording);
  if (!timeline) return in_context(settings.slots, timeline.error());
  if (!settings.output.empty()) FT_TRY(cli::save_trace(settings.output, recording, *timeline));
  if (json) {
    for (const std::string& sentence : trace::describe_unknown_flow_names(*timeline)) warn(sentence);
    cli::print(cli::trace_summary_json(*timeline));
  } else {
    fmt::print("{}", trace::to_summary(*timeline));
  }
  return {};
}

}  // namespace
}  // namespace fttt

int main(int argc, char** argv) {
  fttt::TraceSettings settings;
  fttt::cli::Command command{
      "ft-trace",
      "Decode a raw device trace.\n\n"
      "Prints where each hart's time went, and with -o writes the trace in the format that the\n"
      "extension names: .json for Perfetto, .svg for a picture, .csv for the events,\n"
      ".flows.csv for the flows, or .npy for a raw copy. It needs no device."};
  command.example("ft-trace run.npy", "Summarise what ft-matmul --trace run.npy recorded.");
  command.example("ft-trace run.npy -o run.json", "Write it for Perfetto.");
  command.add_option("SLOTS", settings.slots, "The raw trace, a .npy file")->required();
  command
      .add_option("--names", settings.names,
                  "Its names file (default: run.names.json for run.npy, else names.json beside it)")
      ->type_name("FILE");
  command.add_option("-o,--output", settings.output, "Where to write the decoded trace")->type_name("FILE");
  return command.run(argc, argv, [&] { return fttt::export_trace(settings, command.json()); });
}
