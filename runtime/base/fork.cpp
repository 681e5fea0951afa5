#include "runtime/base/fork.hpp"

#include <pthread.h>
#include <sys/mman.h>

#include <atomic>
#include <new>

namespace fttt {
namespace {

// A child goes on counting from its parent's count, so its number differs from every ancestor's. A process
// id would take a system call to read, and can be used again.
std::atomic<uint64_t> processes_numbered = 0;

// This process's number, or 0 while it has none, as in a new child.
std::atomic<uint64_t> spare_process_number = 0;
std::atomic<uint64_t>* process_number = &spare_process_number;

// The kernel zeroes the page even for _Fork() and clone(), which run no handlers. The handler serves
// kernels before 4.14.
void watch_for_forks() {
  void* page =
      mmap(nullptr, sizeof *process_number, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (page != MAP_FAILED) {
    madvise(page, sizeof *process_number, MADV_WIPEONFORK);
    process_number = new (page) std::atomic<uint64_t>{0};
  }
  pthread_atfork(nullptr, nullptr, [] { process_number->store(0); });
}

uint64_t number_this_process() {
  // Unlike a static's guard, this does not leave a child waiting for a thread that it lacks.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  uint64_t none = 0;
  if (*process_number == 0) process_number->compare_exchange_strong(none, ++processes_numbered);
  return *process_number;
}

struct KeptObject {
  const void* object;
  const KeptObject* next;
};
std::atomic<const KeptObject*> kept_objects = nullptr;

}  // namespace

ProcessTag::ProcessTag() : process_{number_this_process()} {}

bool ProcessTag::inherited() const noexcept {
  return process_ != process_number->load(std::memory_order_relaxed);
}

Result<void> ProcessTag::check() const {
  if (!inherited()) return {};
  return fail(Errc::permission,
              "this handle was inherited through fork(), and only the process that opened the device may use "
              "it; open the device after forking");
}

void keep_until_exit(const void* object) noexcept {
  if (auto* kept = new (std::nothrow) KeptObject{object, nullptr}) kept->next = kept_objects.exchange(kept);
}

}  // namespace fttt
