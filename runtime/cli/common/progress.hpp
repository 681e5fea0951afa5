// A progress bar with the time left, and for bytes the rate. It draws on standard error, and only if that is
// a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <mutex>
#include <string>

namespace fttt::cli {

class Progress {
 public:
  enum class Counts : uint8_t { bytes, items };

  explicit Progress(std::string label, Counts counts = Counts::bytes);
  ~Progress();  // Erases the bar.

  // Thread-safe and cheap: it redraws ten times a second at most. Reaching `total` erases the bar.
  void update(uint64_t done, uint64_t total);

  // What update() draws, in fewer than `columns` characters.
  std::string line(uint64_t done, uint64_t total, double elapsed_seconds, size_t columns) const;

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  Counts counts_;
  bool on_terminal_;
  std::mutex mutex_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point next_draw_ = start_;
};

// Makes room for a message; the bar returns at its next update.
void erase_progress();

}  // namespace fttt::cli
