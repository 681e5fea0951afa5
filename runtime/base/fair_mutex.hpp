// A mutex that its holder cannot take again while another thread is waiting for it.
#pragma once

#include <mutex>

namespace fttt {

// With a plain mutex, a thread that runs a simulated chip in a loop can keep any other out for minutes.
class FairMutex {
 public:
  void lock() {
    const std::lock_guard next_in_line{turnstile_};
    mutex_.lock();
  }
  void unlock() { mutex_.unlock(); }

 private:
  std::mutex turnstile_, mutex_;
};

}  // namespace fttt
