// Runs the commands as a user would.
#pragma once

#include <sys/types.h>

#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/file.hpp"

namespace fttt::test {

struct Outcome {
  int status = 0;  // The exit status, or 128 plus the signal that ended it.
  std::string out, err;
};

// A running program. One whose name starts with "ft-" comes from the build, any other from $PATH.
// `environment` adds NAME=VALUE entries; FTTT_DEVICE is "fake" unless set there, so no test meets a card by
// accident. A wait that takes over two minutes fails the test.
class Process {
 public:
  explicit Process(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});
  ~Process();  // Kills it if it still runs.
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void signal(int number) const;
  void wait_for_output(std::string_view text) const;  // On either stream.
  Outcome wait();
  pid_t pid() const { return pid_; }

 private:
  bool has_ended() const;

  Descriptor out_, err_;
  pid_t pid_ = 0;
};

Outcome run(const std::vector<std::string>& arguments, const std::vector<std::string>& environment = {});

// The standard output of a run that must succeed.
std::string run_ok(const std::vector<std::string>& arguments,
                   const std::vector<std::string>& environment = {});

// The standard error of a run that must end with `status` and exactly one line there.
std::string run_failing(int status, const std::vector<std::string>& arguments,
                        const std::vector<std::string>& environment = {});

// The value at a JSON pointer such as "/cores" or "/tensors/0/name": a string's contents, or else its JSON.
// Text that is not JSON, or lacks the value, ends the test.
std::string json_at(const std::string& json, const std::string& pointer);
double json_number(const std::string& json, const std::string& pointer);
size_t json_size(const std::string& json, const std::string& pointer);  // Of an array or an object.

}  // namespace fttt::test
