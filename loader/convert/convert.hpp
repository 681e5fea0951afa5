// Carrying out a plan: streaming the checkpoint into an artifact on several threads.
#pragma once

#include <functional>

#include "loader/convert/plan.hpp"

namespace fttt::convert {

// Told of the payload bytes written so far, by one thread at a time. An error from it ends the conversion.
using Progress = std::function<Result<void>(uint64_t done_bytes, uint64_t total_bytes)>;

// Replaces `path` only with a whole artifact, and never a file of the checkpoint. Gives each entry's RMS
// error relative to its RMS value. Neither the bytes, these figures nor which bad value is named depend on
// `threads`.
Result<std::vector<double>> write_artifact(const Checkpoint& checkpoint, const Plan& plan,
                                           const std::string& path, unsigned threads,
                                           const Progress& progress = {});

// The processors that this process may use, up to as many as keep the buffers within 128 MiB.
unsigned default_threads();

}  // namespace fttt::convert
