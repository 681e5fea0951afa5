// Talks to the chip's management processor.
#pragma once

#include "runtime/backend/backend.hpp"
#include "runtime/geometry/topology.hpp"

namespace fttt {

// One thread at a time. It holds a window of its own, and the back end outlives it.
class Arc {
 public:
  static Result<Arc> open(Backend& backend);

  // Errc::no_device if the link is lost or the NoC hangs.
  Result<void> check_alive();
  // Fails at once if its start-up failed, unless only DRAM training did: telemetry then says which banks.
  Result<void> wait_until_ready();
  Result<Telemetry> read_telemetry();

  // Gives the reply's status, 0 for success. Only where no kernel driver uses the queue.
  Result<uint32_t> send(uint32_t header);

 private:
  Arc(Backend& backend, std::unique_ptr<Window> window) : backend_{&backend}, window_{std::move(window)} {}

  Result<uint64_t> reach(uint32_t address);
  Result<uint32_t> load(uint32_t address);
  Result<void> store(uint32_t address, uint32_t value);
  Result<uint32_t> follow(uint32_t pointer, uint64_t bytes);
  Result<uint32_t> boot_status();

  Backend* backend_;
  std::unique_ptr<Window> window_;
  std::optional<uint64_t> base_;
  bool training_failed_ = false;
};

}  // namespace fttt
