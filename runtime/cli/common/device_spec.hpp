// The state file that a fake's device spec may name. Opening the device creates it, which is wrong for a
// command that only looks for what is staged: a mistyped name would pass for a card that lost its models.
#pragma once

#include <string>
#include <vector>

#include "runtime/base/result.hpp"

namespace fttt::cli {

// Adds a path to `others` for each spec of a list. It is empty if the spec names none.
std::vector<std::string> state_files_of(const std::string& list, std::vector<std::string> others = {});

// Whether no other process can ever reach some card of the list.
bool ends_with_process(const std::string& list);

// Errc::not_found if opening the device would make a new state file.
Result<void> require_state_file(const std::string& list);

// Returns `spec` unchanged, unless opening it would create a state file. Then it warns, and returns the spec
// of an empty card.
std::string spec_for_looking(const std::string& spec);

}  // namespace fttt::cli
