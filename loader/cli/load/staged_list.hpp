// ft-load --list NAME: a staged model's tensors and settings.
#pragma once

#include "runtime/device/store/records.hpp"

namespace fttt::cli {

void print_staged_model(const StoredModel& model, const std::string& device, bool json);

}  // namespace fttt::cli
