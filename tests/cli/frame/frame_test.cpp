#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <cstdlib>

#include "runtime/base/log.hpp"
#include "runtime/cli/common/command.hpp"
#include "runtime/cli/common/interrupt.hpp"
#include "runtime/cli/common/json.hpp"
#include "runtime/cli/common/progress.hpp"
#include "tests/support/process.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

// Runs `body` as a process of its own, since the frame owns signals and the standard streams.
Outcome in_child(const std::function<int()>& body) {
  const Scratch scratch;
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    dup2(creat((scratch / "out").c_str(), 0600), STDOUT_FILENO);
    dup2(creat((scratch / "err").c_str(), 0600), STDERR_FILENO);
    for (const int number : {SIGINT, SIGTERM}) std::signal(number, SIG_DFL);
    const int status = body();
    std::fflush(nullptr);
    _exit(status);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), read_text(scratch / "out"),
          read_text(scratch / "err")};
}

int sample_command(std::vector<std::string> words) {
  std::string input;
  std::string device;
  std::string mode = "fast";
  std::optional<uint32_t> count;
  bool list = false;
  cli::Command command{"ft-sample", "Try things."};
  command.example("ft-sample x", "Try x.");
  command.add_option("INPUT", input, "What to try")->required();
  command.add_option("--mode", mode, "How")->check(CLI::IsMember({"fast", "exact"}));
  command.add_flag("--list", list, "Only list")
      ->excludes(command.add_option("--count", count, "How often")
                     ->type_name("N")
                     ->transform(cli::decimal())
                     ->check(CLI::Range(uint64_t{1}, uint64_t{99})));
  cli::add_device_option(command, device);
  command.add_option("--tag")
      ->description("Add a tag")
      ->type_name("TAG")
      ->take_all()
      ->each([](const std::string& tag) { fmt::print("[{}]", tag); });
  double seconds = 1;
  command.add_option("--wait", seconds, "How long")->type_name("SECONDS")->check(cli::finite_positive());

  words.insert(words.begin(), "ft-sample");
  std::vector<char*> argv(words.size());
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  return command.run(static_cast<int>(argv.size()), argv.data(), [&]() -> Result<void> {
    if (input == "fail") return fail(Errc::io, "two\nlines");
    if (input == "throw") throw std::bad_alloc{};
    if (input == "warn") warn("careful");
    if (input == "full") dup2(open("/dev/full", O_WRONLY), STDOUT_FILENO);
    fmt::print("{} {} {} {} {}", input, mode, count.value_or(0), device, command.json());
    return {};
  });
}

Outcome sample(const std::vector<std::string>& words, const char* device_variable = "") {
  return in_child([&] {
    setenv("FTTT_DEVICE", device_variable, 1);
    return sample_command(words);
  });
}

TEST_CASE("arguments reach their targets, and numbers are decimal") {
  CHECK(sample({"x"}).out == "x fast 0 card:0 false");
  CHECK(sample({"x"}, "fake").out == "x fast 0 fake false");
  CHECK(sample({"--count=010", "x", "--mode", "exact", "--json", "--device", "card:1"}, "fake").out ==
        "x exact 10 card:1 true");
}

TEST_CASE("a repeated option gives each value in order; any other gives its last") {
  CHECK(sample({"--tag", "b", "--count", "1", "--tag", "a", "x", "--count", "2"}).out ==
        "[b][a]x fast 2 card:0 false");
  CHECK(sample({"x", "--count", "0", "--device", "", "--count", "2", "--device", "a"}).out ==
        "x fast 2 a false");
}

TEST_CASE("help and version need no other argument") {
  const Outcome help = sample({"--help"});
  CHECK(help.status == 0);
  CHECK(contains(help.out, "--mode fast|exact"));
  CHECK(contains(help.out, "Examples:\n  ft-sample x\n"));
  CHECK(sample({"--version"}).out == "ft-sample " FTTT_VERSION "\n");
  for (const Outcome& version : {sample({"--version", "--json"}), sample({"--json", "--version"})}) {
    CHECK(version.status == 0);
    CHECK(json_at(version.out, "") == R"({"command":"ft-sample","version":")" FTTT_VERSION R"("})");
  }
}

TEST_CASE("wrong usage exits with 2 and one line that names it") {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{}, "INPUT is required"},
      {{"x", "y"}, "not expected: y"},
      {{"x", "--count", "-1"}, "'-1' is not a whole number"},
      {{"x", "--count", "100"}, "100 not in range 1 to 99"},
      {{"x", "--count", "0x10"}, "'0x10' is not"},
      {{"x", "--wait", "nan"}, "'nan' is not a number above zero"},
      {{"x", "--count", "3x"}, "'3x' is not"},
      {{"x", "--mode", "a\nb"}, "a\\nb not in {fast,exact}"},
      {{"x", "--device", ""}, "--device: the value is empty"},
      {{"x", "--list", "--count", "2"}, "excludes"},
  };
  for (const auto& [words, cause] : cases) {
    const Outcome outcome = sample(words);
    CHECK(outcome.status == 2);
    CHECK_MESSAGE(contains(outcome.err, cause), outcome.err);
    CHECK(outcome.err.find('\n') == outcome.err.size() - 1);
  }
}

TEST_CASE("a failure exits with 1 and one line; a warning does not fail") {
  for (const auto& [input, line] : {std::pair{"fail", "two\\nlines"},
                                    {"throw", "out of host memory"},
                                    {"full", "cannot write standard output: No space left on device"}}) {
    const Outcome outcome = sample({input});
    CHECK(outcome.status == 1);
    CHECK(outcome.err == fmt::format("ft-sample: {}\n", line));
  }
  const Outcome warned = sample({"warn"});
  CHECK(warned.status == 0);
  CHECK(warned.err == "ft-sample: warning: careful\n");
}

TEST_CASE("JSON holds any text and any number") {
  const cli::Json json = {{"a\"b", "caf\xe9,\n\u009b"},
                          {"list", std::vector<int>{1, -2}},
                          {"big", UINT64_MAX},
                          {"nan", std::nan("")},
                          {"none", std::optional<bool>{}},
                          {"some", std::optional<bool>{true}},
                          {"nested", {cli::Json::object(), 1350.0, 0.5, 1e300}}};
  CHECK(cli::json_line(json) ==
        "{\"a\\\"b\": \"caf\ufffd,\\n\\u009b\", \"list\": [1, -2], \"big\": 18446744073709551615, \"nan\": "
        "null, "
        "\"none\": null, \"some\": true, \"nested\": [{}, 1350, 0.5, 1e+300]}\n");
}

TEST_CASE("a signal sets the flag and calls the hook; a second Ctrl-C ends the process") {
  const auto after = [](int first, int second) {
    return in_child([=] {
      int calls = 0;
      const cli::InterruptScope scope{[](void* user) { ++*static_cast<int*>(user); }, &calls};
      if (interrupted()) return 100;
      raise(first);
      raise(second);
      cli::wait_for_interrupt();
      return check_interrupt() ? 101 : calls;
    });
  };
  CHECK(after(SIGTERM, SIGTERM).status == 1);
  CHECK(after(SIGINT, SIGTERM).status == 1);
  CHECK(after(SIGINT, SIGINT).status == 128 + SIGINT);
}

TEST_CASE("progress gives rate and time left, and draws on a terminal only") {
  const cli::Progress progress{"upload"};
  CHECK(progress.line(1 << 20, 4 << 20, 2, 80) ==
        "upload [#####               ]  25%  512 KiB/s  6.00 s left");
  CHECK(progress.line(1, 4, 2, 20).size() == 19);

  const auto draw = [] {
    cli::Progress{"upload"}.update(1, 2);
    return 0;
  };
  CHECK(in_child(draw).err.empty());

  const Descriptor terminal{posix_openpt(O_RDWR | O_NOCTTY)};
  REQUIRE(unlockpt(terminal.get()) == 0);
  const auto screen = must(Descriptor::open(ptsname(terminal.get()), O_WRONLY | O_NOCTTY));
  in_child([&] {
    dup2(screen.get(), STDERR_FILENO);
    draw();
    return std::fputs("$", stderr);
  });
  std::string shown;
  for (char letter = 0; read(terminal.get(), &letter, 1) == 1 && letter != '$';) shown += letter;
  CHECK(shown.starts_with("\rupload [##########  "));
  CHECK(shown.ends_with("\r\033[K"));
}

}  // namespace
}  // namespace fttt::test
