// A member's part in an exchange between cards; see firmware/abi/exchange.hpp.
#include "firmware/rt/roles.hpp"

namespace fttt::kernel {

bool exchange(rt::MoverRole& role, const abi::Step& step) {
  abi::WorkerMailbox& box = rt::mailbox();
  auto& slot = rt::gateway_counts(rt::command_slot());
  const uint32_t gateway = rt::control().gateway_xy;
  if (box.member == 0) {
    const auto number_of = [&](uint32_t argument) -> uint32_t {
      return &role.walker.tensor(argument) - &rt::record<abi::TensorPlace>(rt::command().tensors);
    };
    box.exchange = step.exchange;
    rt::publish(rt::at<uint32_t>(rt::address_of(&box.exchange)),
                number_of(step.exchange.source) | number_of(step.exchange.target) << 16);
    role.noc.write(rt::address_of(&box.exchange), gateway, rt::address_of(&slot.exchange),
                   sizeof box.exchange);
  }
  FT_GUARD(role.noc.await_bulk_writes());
  role.noc.increment(gateway, rt::address_of(&slot.members), box.discarded);
  return role.hart.take_flag(abi::Wait::cards, box.exchanged.value);
}

}  // namespace fttt::kernel
