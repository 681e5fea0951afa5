// All that the plug-in does, for one device. The part that sees ggml's headers only translates.
#pragma once

#include <mutex>

#include "integrations/ggml/core/program.hpp"

namespace fttt::plugin {

// Thread-safe: calls take turns. Any of them may throw a Failure.
class Engine {
 public:
  struct Memory {
    uint64_t free_bytes, total_bytes;
  };
  struct Request {
    const void* client;  // The back end that asks.
    uint64_t id;         // Unless it is 0, a graph with the same id is the same graph in the same memory.
    std::function<Graph()> describe;  // It is called only if the graph is not known.
    RunOnCpu run_on_cpu;
  };

  Engine(ft_tt::Device device, Settings settings, Host host)
      : card_{std::move(device), std::move(settings), std::move(host)}, meter_{card_} {}

  // The buffer lasts until it is freed.
  Buffer& allocate(size_t bytes);
  Buffer& borrow(Bytes memory);
  void free(const Buffer& buffer);
  // Any use of a buffer goes through this. If it fails, the buffer's contents are in doubt, so every later
  // graph fails too.
  void with_buffers(const std::function<void()>& use);

  void compute(const Request& request);
  void forget_client(const void* client);

  Memory memory();
  // One line: what became of the weights, the device's own counts, and the times.
  std::string summary();

  Card& card() { return card_; }  // Not thread-safe.

 private:
  void run(const Request& request);
  void drop_programs();

  std::mutex mutex_;  // Guards the rest.
  Card card_;
  Meter meter_;
  Launch launch_;
  std::list<Buffer> buffers_;
  std::map<const void*, Client> clients_;
  std::map<uint64_t, std::unique_ptr<Program>> programs_;
  uint64_t generation_ = 0;  // The card's, when the programs were made.
  size_t program_tensors_ = 0;
  std::optional<ft_tt::Error> damage_;
};

}  // namespace fttt::plugin
