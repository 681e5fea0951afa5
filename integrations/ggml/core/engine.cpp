#include "integrations/ggml/core/engine.hpp"

namespace fttt::plugin {
namespace {

// ggml does not say when a graph is gone. This is some tens of models' worth.
constexpr size_t max_program_tensors = 1 << 16;

}  // namespace

Buffer& Engine::allocate(size_t bytes) {
  const std::scoped_lock lock{mutex_};
  return buffers_.emplace_back(card_, bytes);
}

Buffer& Engine::borrow(Bytes memory) {
  const std::scoped_lock lock{mutex_};
  return buffers_.emplace_back(card_, memory);
}

void Engine::free(const Buffer& buffer) {
  const std::scoped_lock lock{mutex_};
  buffers_.remove_if([&](const Buffer& each) { return &each == &buffer; });
  drop_programs();
}

void Engine::with_buffers(const std::function<void()>& use) {
  const std::scoped_lock lock{mutex_};
  try {
    use();
  } catch (const Failure& failure) {
    damage_ = failure.error();
    throw;
  }
}

void Engine::drop_programs() {
  // A program that was running may have planned again since the plans were forgotten, with tensors that now
  // go.
  if (generation_ != card_.generation()) card_.forget_plans();
  generation_ = card_.generation();
  programs_.clear();
  program_tensors_ = 0;
}

void Engine::compute(const Request& request) {
  const std::scoped_lock lock{mutex_};
  if (damage_) raise(damage_->code, "a tensor was lost earlier: {}", damage_->message);
  meter_.own([&] { run(request); });
}

void Engine::run(const Request& request) {
  if (generation_ != card_.generation() || program_tensors_ > max_program_tensors) drop_programs();
  auto found = programs_.find(request.id);
  if (found == programs_.end()) {
    auto program = std::make_unique<Program>(request.describe(), card_, clients_[request.client]);
    if (request.id == 0) return program->run(launch_, meter_, request.run_on_cpu);
    program_tensors_ += program->tensor_count();
    found = programs_.emplace(request.id, std::move(program)).first;
  }
  found->second->run(launch_, meter_, request.run_on_cpu);
}

void Engine::forget_client(const void* client) {
  const std::scoped_lock lock{mutex_};
  clients_.erase(client);
}

Engine::Memory Engine::memory() {
  const std::scoped_lock lock{mutex_};
  return {card_.free_bytes(), card_.total_bytes()};
}

std::string Engine::summary() {
  const std::scoped_lock lock{mutex_};
  const Card::Tally& tally = card_.tally;
  const ft_tt_device_counters counters = or_throw(card_.device.counters());
  return fmt::format(
      "{} weights uploaded, {} already staged, {} on the CPU; {}: {} bytes uploaded, {} launches, {} "
      "operations "
      "on the CPU{}",
      tally.uploaded, tally.found, tally.left_on_cpu, card_.settings.device, counters.uploaded_bytes,
      counters.launches, tally.cpu_operations, meter_.report());
}

}  // namespace fttt::plugin
