#include "runtime/base/file.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <thread>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

int entries_in(const Scratch& scratch) {
  DIR* directory = opendir(scratch.path().c_str());
  int count = -2;  // For "." and "..".
  while (readdir(directory) != nullptr) ++count;
  closedir(directory);
  return count;
}

mode_t mode_of(const std::string& path) {
  struct stat status {};
  REQUIRE(lstat(path.c_str(), &status) == 0);
  return status.st_mode;
}

TEST_CASE("reads are exact, and a short file is called truncated") {
  const Scratch scratch;
  write_text(scratch / "digits", "0123456789");
  const auto file = must(InputFile::open(scratch / "digits"));
  std::string part(4, ' ');
  must(file.read_at(6, std::as_writable_bytes(std::span{part})));
  CHECK(part == "6789");
  CHECK(contains(error_of(file.read_at(7, std::as_writable_bytes(std::span{part}))).message, "truncated"));
}

TEST_CASE("what is not a regular file is refused by name, without waiting") {
  const Scratch scratch;
  REQUIRE(mkfifo((scratch / "pipe").c_str(), 0600) == 0);
  CHECK(contains(error_of(InputFile::open(scratch / "pipe")).message, "a pipe or a device"));
  CHECK(contains(error_of(InputFile::open(scratch.path())).message, "Is a directory"));
  CHECK(contains(error_of(InputFile::open(scratch / "no\nfile")).message, "no\\nfile: No such file"));
  CHECK(contains(error_of(read_whole_file("/dev/zero", 1 << 20)).message, "limit of 1.00 MiB"));
}

TEST_CASE("output replaces its target only on commit, and keeps its permissions") {
  const Scratch scratch;
  const std::string path = scratch / "out";
  write_text(path, "old");
  REQUIRE(chmod(path.c_str(), 0640) == 0);
  {
    auto abandoned = must(OutputFile::create(path));
    must(abandoned.write("lost"));
  }
  auto output = must(OutputFile::create(path));
  must(output.write("ne"));
  must(output.write("w"));
  must(output.write_at(4, std::as_bytes(std::span{"!", 1})));
  CHECK(read_text(path) == "old");
  must(output.commit());
  CHECK(read_text(path) == std::string{"new\0!", 5});
  CHECK((mode_of(path) & 0777) == 0640);
  CHECK(entries_in(scratch) == 1);
}

TEST_CASE("a killed writer leaves no file under the target's name") {
  const Scratch scratch;
  const pid_t child = fork();
  if (child == 0) {
    auto output = OutputFile::create(scratch / "out");
    if (output && output->write("half")) raise(SIGKILL);
    _exit(1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  CHECK(WIFSIGNALED(status));
  CHECK(access((scratch / "out").c_str(), F_OK) != 0);
  CHECK(read_text(scratch / fmt::format("fttt-{}-0.part", child)) == "half");
}

TEST_CASE("a new output gets the usual permissions, and passes over a temporary name that is taken") {
  const Scratch scratch;
  const std::string taken = scratch / fmt::format("fttt-{}-0.part", getpid());
  write_text(taken, "not ours");
  must(write_whole_file(scratch / "out", "new"));
  CHECK(read_text(scratch / "out") == "new");
  CHECK(read_text(taken) == "not ours");
  CHECK(mode_of(scratch / "out") == mode_of(taken));
  CHECK(entries_in(scratch) == 2);
}

TEST_CASE("output through symbolic links keeps them, even if their target is new") {
  const Scratch scratch;
  REQUIRE(mkdir((scratch / "sub").c_str(), 0700) == 0);
  REQUIRE(symlink("sub/second", (scratch / "first").c_str()) == 0);
  REQUIRE(symlink("../real", (scratch / "sub/second").c_str()) == 0);
  for (const char* contents : {"made", "replaced"}) {
    must(write_whole_file(scratch / "first", contents));
    CHECK(read_text(scratch / "real") == contents);
    CHECK(S_ISLNK(mode_of(scratch / "first")));
  }
  CHECK(same_file(scratch / "first", scratch / "real"));
  CHECK_FALSE(same_file(scratch / "sub", scratch / "real"));
}

TEST_CASE("a pipe stays a pipe, and gets what was written out of order" * doctest::test_suite("threads")) {
  const Scratch scratch;
  const std::string path = scratch / "pipe";
  REQUIRE(mkfifo(path.c_str(), 0600) == 0);
  std::string received;
  const std::string body(200'000, 'b');  // More than a pipe holds.
  {
    const std::jthread reader{[&] { received = read_whole_file(path, 1 << 20).value_or("failed"); }};
    auto output = must(OutputFile::create(path));
    must(output.write_at(4, std::as_bytes(std::span{body})));
    must(output.write("head"));
    must(output.commit());
  }
  CHECK(received == "head" + body);
  CHECK(S_ISFIFO(mode_of(path)));
}

TEST_CASE("output that cannot be made says why") {
  const Scratch scratch;
  REQUIRE(symlink("loop", (scratch / "loop").c_str()) == 0);
  CHECK(contains(error_of(write_whole_file("/dev/full", "x")).message, "No space left"));
  CHECK(
      contains(error_of(write_whole_file(scratch / "absent/out", "x")).message, "absent/out: No such file"));
  CHECK(contains(error_of(write_whole_file(scratch.path(), "x")).message, "Is a directory"));
  CHECK(contains(error_of(write_whole_file(scratch / "loop", "x")).message, "symbolic links"));
  CHECK(entries_in(scratch) == 1);
}

}  // namespace
}  // namespace fttt::test
