#include "loader/stage/read_ahead.hpp"

#include <dlfcn.h>
#include <liburing.h>

#include <climits>
#include <functional>

#include "runtime/base/file.hpp"
#include "tests/support/support.hpp"

namespace {
std::function<int()> submit_error;  // 0 lets a submission through.
}

// Takes the place of liburing's in this program.
extern "C" int io_uring_submit(io_uring* ring) {
  if (const int error = submit_error ? submit_error() : 0) return -error;
  return reinterpret_cast<decltype(&io_uring_submit)>(dlsym(RTLD_NEXT, "io_uring_submit"))(ring);
}

namespace fttt::test {

TEST_CASE("a ring that is short of room for a while, or for good, still gives every byte") {
  const Scratch scratch;
  std::string text;
  for (int number = 0; text.size() < 50'000; ++number) text += std::to_string(number);
  write_text(scratch / "numbers", text);
  const auto file = must(InputFile::open(scratch / "numbers"));

  for (const int error : {EAGAIN, EBUSY}) {
    for (const auto& [first, end] : {std::pair{0, 5}, {3, 60}, {0, INT_MAX}, {7, INT_MAX}}) {
      submit_error = [=, first = first, end = end, calls = -1]() mutable {
        return ++calls >= first && calls < end ? error : 0;
      };
      const auto reader = must(stage::ReadAhead::open(file.fd(), file.path(), {{0, text.size(), 1000}}, {}));
      const bool had_ring = reader->uses_io_uring();
      std::string read;
      for (auto piece = must(reader->next()); !piece.empty(); piece = must(reader->next()))
        read.append(reinterpret_cast<const char*>(piece.data()), piece.size());
      CHECK((read == text));
      CHECK(reader->uses_io_uring() == (had_ring && end != INT_MAX));
    }
  }
  submit_error = nullptr;
}

}  // namespace fttt::test
