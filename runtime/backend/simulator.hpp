// A chip that lives in this process: the fake or ttsim.
#pragma once

#include <map>
#include <mutex>

#include "runtime/backend/backend.hpp"

namespace fttt {

// Thread-safe. The members mean what those of Bus do.
class Simulator {
 public:
  virtual ~Simulator() = default;

  virtual uint32_t read_config(uint32_t offset) = 0;
  virtual Result<void> read_bar(uint32_t bar, uint64_t offset, std::span<std::byte> out) = 0;
  virtual Result<void> write_bar(uint32_t bar, uint64_t offset, std::span<const std::byte> data) = 0;
  virtual void attach(uint64_t bus_address, std::span<std::byte> memory) = 0;
  virtual void detach(uint64_t bus_address) = 0;
  virtual uint32_t chip_number() const { return 0; }
  virtual Instant now() = 0;
  virtual Result<void> idle(Duration waited) = 0;

  // The file in which the chip keeps its DRAM, if any. Of all the processes that open it, only one can be the
  // owner.
  virtual std::string state_path() const { return ""; }

  // Which connection holds each of the bus's locks.
  struct Locks {
    std::mutex mutex;
    std::map<uint32_t, const void*> holders;
  };
  Locks& locks() { return locks_; }

 private:
  Locks locks_;
};

// A step of a wait lasts this fraction of the time waited so far: a short wait is answered promptly, and a
// long one takes few steps.
inline constexpr int idle_step_divisor = 8;

// A chip of the process's one ttsim, which is started on first use and never shut down.
Result<std::shared_ptr<Simulator>> open_ttsim(const std::string& path, uint32_t chip = 0);

std::shared_ptr<Slot> simulator_slot(std::string name, std::shared_ptr<Simulator> simulator,
                                     bool host_memory);

}  // namespace fttt
