#include "runtime/cli/common/progress.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>

#include "runtime/base/text.hpp"

namespace fttt::cli {
namespace {

constexpr std::chrono::milliseconds redraw_interval{100};
constexpr size_t bar_columns = 20;
constexpr size_t default_columns = 80;

std::atomic<bool> bar_is_drawn = false;

size_t terminal_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col != 0 ? size.ws_col : default_columns;
}

}  // namespace

void erase_progress() {
  if (bar_is_drawn.exchange(false)) std::fputs("\r\033[K", stderr);
}

Progress::Progress(std::string label, Counts counts)
    : label_{std::move(label)}, counts_{counts}, on_terminal_{isatty(STDERR_FILENO) != 0} {}

Progress::~Progress() { erase_progress(); }

std::string Progress::line(uint64_t done, uint64_t total, double elapsed_seconds, size_t columns) const {
  const double share = done >= total ? 1 : static_cast<double>(done) / static_cast<double>(total);
  const std::string bar(static_cast<size_t>(share * bar_columns), '#');
  std::string text = fmt::format("{} [{:<{}}] {:3}%", printable(label_), bar, bar_columns, int(share * 100));
  if (done != 0 && elapsed_seconds > 0) {
    const double rate = static_cast<double>(done) / elapsed_seconds;
    if (counts_ == Counts::bytes) text += fmt::format("  {}/s", format_bytes(uint64_t(rate)));
    text += fmt::format("  {} left", format_seconds(elapsed_seconds * (1 - share) / share));
  }
  return text.substr(0, columns - 1);  // A line that wraps cannot be redrawn.
}

void Progress::update(uint64_t done, uint64_t total) {
  if (!on_terminal_) return;
  const std::lock_guard lock{mutex_};
  if (done >= total) return erase_progress();
  const Clock::time_point now = Clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + redraw_interval;
  const std::chrono::duration<double> elapsed = now - start_;
  std::fprintf(stderr, "\r%s\033[K", line(done, total, elapsed.count(), terminal_columns()).c_str());
  bar_is_drawn = true;
}

}  // namespace fttt::cli
