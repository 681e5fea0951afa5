#include <fcntl.h>
#include <fttt/fttt.h>
#include <sys/stat.h>
#include <sys/time.h>

#include <cerrno>

#include "runtime/backend/system.hpp"
#include "runtime/base/standard_streams.hpp"
#include "tests/host/boundary/child.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

// Bit n stands for descriptor n.
void close_streams(unsigned mask) {
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if ((mask >> fd & 1) != 0) close(fd);
  }
}

std::string streams_taken(unsigned mask, std::string_view when) {
  std::string complaints;
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) {
    if ((mask >> fd & 1) != 0 && fcntl(fd, F_GETFD) >= 0)
      complaints += fmt::format("{} is open {}\n", fd, when);
  }
  return complaints;
}

}  // namespace

TEST_CASE("closed standard descriptors stay closed while a device, an artifact and outputs are open") {
  for (const unsigned mask : {1, 2, 4, 7}) {
    const Scratch scratch;
    CHECK(complaints_of_child([&]() -> std::string {
            close_streams(mask);
            struct Watch {
              unsigned mask;
              std::string complaints;
            } watch{mask, ""};
            ft_tt_load_options options{};
            options.size = sizeof options;
            options.user = &watch;
            options.progress = [](void* user, uint32_t, uint64_t, uint64_t) {
              auto& seen = *static_cast<Watch*>(user);
              seen.complaints += streams_taken(seen.mask, "during the load");
              return 0;
            };
            const std::string path = data_path("fttw/valid/v2-small.fttw");
            ft_tt_device* device = nullptr;
            ft_tt_fttw artifact{};
            if (ft_tt_device_open(("fake:state=" + scratch / "card").c_str(), &device) != FT_TT_OK ||
                ft_tt_model_load(device, path.c_str(), &options, nullptr) != FT_TT_OK ||
                ft_tt_fttw_open(path.c_str(), &artifact) != FT_TT_OK) {
              return ft_tt_last_error();
            }
            const std::string fifo = scratch / "fifo";
            mkfifo(fifo.c_str(), 0600);
            const auto reader = Descriptor::open(fifo, O_RDONLY | O_NONBLOCK);
            const std::array outputs{OutputFile::create(scratch / "out"), OutputFile::create(fifo),
                                     OutputFile::create("/dev/null")};
            for (const auto& output : outputs) {
              if (!output) return output.error().message;
            }
            return watch.complaints + streams_taken(mask, "afterwards");
          }) == "");
  }
}

TEST_CASE("what is printed to a closed stream at any moment never reaches a file that is being opened") {
  const Scratch scratch;
  const std::string path = scratch / "file";
  write_text(path, "whole");
  CHECK(complaints_of_child([&]() -> std::string {
          // A signal stands for another thread, and needs no second core.
          close(STDERR_FILENO);
          static volatile sig_atomic_t prints = 0;
          std::signal(SIGPROF, [](int) {
            const int cause = errno;
            if (write(STDERR_FILENO, "x", 1) < 0) prints = prints + 1;
            errno = cause;
          });
          const itimerval often{{0, 100}, {0, 100}};
          setitimer(ITIMER_PROF, &often, nullptr);
          const auto system = linux_system();
          while (prints < 40) {
            if (!Descriptor::open(path, O_RDWR) || !SystemFile::open(*system, path, O_RDWR)) return "no file";
          }
          const itimerval never{};
          setitimer(ITIMER_PROF, &never, nullptr);
          return "";
        }) == "");
  CHECK(read_text(path) == "whole");
}

TEST_CASE("a stream that the program opens meanwhile is left open") {
  CHECK(complaints_of_child([]() -> std::string {
          close(STDIN_FILENO);
          above_standard_streams([] { return dup2(STDERR_FILENO, STDIN_FILENO); });
          return fcntl(STDIN_FILENO, F_GETFD) >= 0 ? "" : "it was closed";
        }) == "");
}

TEST_CASE("ft-load with closed streams keeps every staged model") {
  const Scratch scratch;
  const std::string device = "fake:state=" + scratch / "card";
  const std::string path = data_path("fttw/valid/v2-small.fttw");
  run_ok({"ft-load", path, "--name", "first", "--device", device});
  size_t staged = 1;
  for (const std::string closing : {"2>&-", ">&-", "<&-", "<&- >&- 2>&-", ">&- 2>&-"}) {
    CAPTURE(closing);
    const Outcome outcome = run({"sh", "-c", "\"$@\" " + closing, "sh", build_path("bin/ft-load"), path,
                                 "--name", std::to_string(staged++), "--device", device});
    // A report that cannot be printed is a failure, as with other commands.
    CHECK(outcome.status == (closing == "2>&-" || closing == "<&-" ? 0 : 1));
    CHECK(json_size(run_ok({"ft-load", "--verify", "--json", "--device", device}), "/verified") == staged);
  }
}

}  // namespace fttt::test
