// The state file that a fake's device spec may name. Opening the device creates it, which is wrong for a
// command that only looks for what is staged: a mistyped name would pass for a card that lost its models.
#pragma once

#include <string>

#include "runtime/base/result.hpp"

namespace fttt::cli {

// Empty if the spec names none.
std::string state_file_of(const std::string& spec);

// Errc::not_found if opening the device would make a new state file.
Result<void> require_state_file(const std::string& spec);

// The spec itself or, with a warning, that of an empty card if opening it would make a new state file.
std::string spec_for_looking(const std::string& spec);

}  // namespace fttt::cli
