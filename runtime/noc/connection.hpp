// What a card's windows share: the back end, and whether it may still be used.
#pragma once

#include <atomic>
#include <mutex>

#include "runtime/backend/arc.hpp"
#include "runtime/backend/backend.hpp"

namespace fttt::noc {

// Thread-safe.
class Connection {
 public:
  explicit Connection(std::unique_ptr<Backend> backend) : backend_{std::move(backend)} {}
  ~Connection();

  Backend& backend() { return *backend_; }

  // Runs `action(Backend&)`, alone, unless the connection has ended.
  template <class Action>
  auto exclusively(Action action) -> decltype(action(std::declval<Backend&>())) {
    const std::lock_guard lock{mutex_};
    FT_TRY(usable());
    return noting_loss(action(*backend_));
  }

  // Ends the connection if the result says that the card is gone.
  template <class T>
  Result<T> noting_loss(Result<T> result) {
    if (!result && result.error().code == Errc::no_device) end(result.error(), /*lost=*/true);
    return result;
  }

  Result<void> usable();
  Result<Telemetry> read_telemetry();
  Result<void> check_alive();
  // After refuse_access(), the lanes close their windows, and then abandon() lets go of the chip.
  void refuse_access();
  void abandon();

  std::atomic<uint64_t> bytes_read = 0, bytes_written = 0, aims = 0, read_backs = 0;

 private:
  void end(const Error& cause, bool lost);
  Result<Arc*> arc();

  std::unique_ptr<Backend> backend_;  // Destroyed last.
  std::mutex mutex_;
  std::optional<Arc> arc_;
  std::once_flag ending_;
  std::atomic<bool> ended_ = false;
  Error cause_{};  // These two are written once, before ended_.
  bool lost_ = false;
};

}  // namespace fttt::noc
