// One window onto the NoC. It tracks where the window points, and whether its writes are known to have
// arrived ("settled").
#pragma once

#include <mutex>

#include "runtime/noc/connection.hpp"

namespace fttt::noc {

// Thread-safe. The window is taken on first use. Its caller has checked every coordinate and address.
class Lane {
 public:
  // WindowKind::large_bulk falls back to bulk.
  Lane(Connection& connection, WindowKind kind) : connection_{connection}, kind_{kind} {}

  Result<void> read(NocCoord tile, uint64_t address, std::span<std::byte> out);
  Result<void> write(NocCoord tile, uint64_t address, std::span<const std::byte> data);
  Result<void> settle();

  // A doorbell: aimed once, then stored to with nothing read back.
  Result<void> hold(NocCoord tile, uint64_t address);
  Result<void> post(uint32_t value);

  void close();

 private:
  struct Aim {
    NocCoord tile;
    uint64_t base = 0;
    bool operator==(const Aim&) const = default;
  };

  Result<void> open_window();
  // The address's offset in the window, once that covers it.
  Result<uint64_t> reach(NocCoord tile, uint64_t address);
  Result<void> load(uint64_t offset, std::span<std::byte> out);
  Result<void> read_back();

  Connection& connection_;
  WindowKind kind_;
  std::mutex mutex_;
  std::unique_ptr<Window> window_;
  std::optional<Aim> aim_;
  std::optional<uint64_t> unsettled_offset_;  // A word to read back.
  std::optional<uint64_t> held_offset_;
};

}  // namespace fttt::noc
