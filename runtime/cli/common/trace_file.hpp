// Traces in files, for ft-matmul --trace and ft-trace.
#pragma once

#include "runtime/cli/common/json.hpp"
#include "runtime/trace/export.hpp"

namespace fttt::cli {

// Wrong usage unless save_trace() knows the extension. Call it before the work that is traced.
Result<void> check_trace_path(const std::string& path);

// By extension: .json (for Perfetto), .svg, .csv (the events), .flows.csv, or .npy (the raw buffer, with its
// names beside it in names_path_for(path)). `timeline` is trace::decode(recording).
Result<void> save_trace(const std::string& path, const trace::Recording& recording,
                        const trace::Timeline& timeline);

// The files that save_trace() writes.
std::vector<std::string> files_of_trace(const std::string& path);

// run.npy gives run.names.json.
std::string names_path_for(const std::string& slots_path);

// What trace::to_summary() says, for --json.
Json trace_summary_json(const trace::Timeline& timeline);

}  // namespace fttt::cli
