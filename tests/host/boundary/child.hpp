// Runs part of a test in a child process.
#pragma once

#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "runtime/base/file.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {

// What `body` returns: a list of what went wrong, since a child cannot use the test's own checks.
template <class Body>
std::string complaints_of_child(Body body, pid_t (*make_child)() = fork) {
  constexpr unsigned deadlock_seconds = 120;
  const Scratch scratch;
  const pid_t child = make_child();
  REQUIRE(child >= 0);
  if (child == 0) {
    alarm(deadlock_seconds);
    _exit(write_whole_file(scratch / "complaints", body()) ? 0 : 1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  if (status != 0) return fmt::format("the child ended with status {:#x}", status);
  return read_text(scratch / "complaints");
}

}  // namespace fttt::test
