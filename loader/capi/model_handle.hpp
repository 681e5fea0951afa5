// What a model's handle holds.
#pragma once

#include <fttt/model.h>

#include "loader/stage/attach.hpp"
#include "runtime/base/fork.hpp"
#include "runtime/device/device.hpp"

struct ft_tt_model {
  std::shared_ptr<fttt::Device> device;
  fttt::stage::Attached attached;
  fttt::ProcessTag made_in{};
};
