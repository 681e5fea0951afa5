// Launches wait for each other only where the DRAM that they touch overlaps.
#include "runtime/exec/tensors.hpp"
#include "tests/support/device.hpp"
#include "tests/support/graphs.hpp"

namespace fttt::test {
namespace {

TEST_CASE("a launch waits for one that writes its tensor, and for no other") {
  const auto device = open_device();
  const auto job = must(Job::prepare(device, {.m = 32, .k = 32, .n = 32}));
  const exec::Operand weight = job->operands()[1];
  const auto plan =
      must(exec::Plan::matmul(device, {.m = 32, .weight = weight.tensor->shape, .bf16_output = true}));
  std::vector<Tensor> tensors;
  while (tensors.size() < 5)
    tensors.push_back(must(exec::create_tensor(*device, 32, 32, tile::Format::bf16)));

  // The launch that the gateway is told to wait for, or 0. Nothing is polled in between, so none retires.
  const Ticket start = Device::Session{*device}.queue().retired();
  const auto follows = [&](size_t from, size_t to) -> uint32_t {
    const Ticket ticket = must(plan->launch(
        std::array{exec::Operand::on_card(tensors[from]), weight, exec::Operand::on_card(tensors[to])}));
    const uint32_t address = abi::l1::command(Queue::number(ticket - 1) % abi::queue_depth);
    return reinterpret_cast<const abi::Command*>(Device::Session{*device}.queue().memory(address))->after -
           Queue::number(start);
  };
  CHECK(follows(0, 1) == 0);
  CHECK(follows(0, 2) == 0);  // Both only read tensor 0.
  CHECK(follows(1, 3) == 1);  // It reads what the first wrote.
  CHECK(follows(4, 0) == 2);  // It overwrites what the first two read.
  CHECK(follows(4, 3) == 3);  // It overwrites what the third wrote.
  must(device->wait(start + 5));
}

}  // namespace
}  // namespace fttt::test
