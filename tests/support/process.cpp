#include "tests/support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

constexpr std::chrono::minutes process_patience{2};
constexpr useconds_t process_poll_us = 1000;

std::string captured(const Descriptor& stream) {
  return read_text(fmt::format("/proc/self/fd/{}", stream.get()));
}

std::vector<char*> null_terminated(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& string : strings) pointers.push_back(string.data());
  pointers.push_back(nullptr);
  return pointers;
}

// The first entry of a name wins.
std::vector<std::string> with_inherited(std::vector<std::string> entries) {
  const auto add = [&](std::string_view entry) {
    const std::string_view name = entry.substr(0, entry.find('=') + 1);
    const auto has_name = [&](const std::string& other) { return other.starts_with(name); };
    if (std::none_of(entries.begin(), entries.end(), has_name)) entries.emplace_back(entry);
  };
  add("FTTT_DEVICE=fake");
  for (char** entry = environ; *entry != nullptr; ++entry) add(*entry);
  return entries;
}

template <class Condition>
bool eventually(Condition condition) {
  const auto deadline = std::chrono::steady_clock::now() + process_patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    usleep(process_poll_us);
  }
  return true;
}

nlohmann::json value_at(const std::string& json, const std::string& pointer) {
  INFO("looking for ", pointer, " in ", json.substr(0, 2000));
  return nlohmann::json::parse(json).at(nlohmann::json::json_pointer{pointer});
}

}  // namespace

Process::Process(const std::vector<std::string>& arguments, const std::vector<std::string>& environment)
    : out_{memfd_create("out", MFD_CLOEXEC)}, err_{memfd_create("err", MFD_CLOEXEC)} {
  std::vector<std::string> words = arguments;
  if (words.at(0).starts_with("ft-")) words[0] = build_path("bin/" + words[0]);
  std::vector<std::string> variables = with_inherited(environment);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, out_.get(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, err_.get(), STDERR_FILENO);
  const int error = posix_spawnp(&pid_, words[0].c_str(), &actions, nullptr, null_terminated(words).data(),
                                 null_terminated(variables).data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) FAIL("cannot run ", words[0], ": ", describe_errno(error));
}

Process::~Process() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

void Process::signal(int number) const {
  REQUIRE(pid_ != 0);
  REQUIRE(kill(pid_, number) == 0);
}

bool Process::has_ended() const {
  siginfo_t info{};
  return waitid(P_PID, pid_, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

void Process::wait_for_output(std::string_view text) const {
  const auto printed = [&] { return contains(captured(out_), text) || contains(captured(err_), text); };
  eventually([&] { return has_ended() || printed(); });
  if (!printed()) FAIL("never saw '", text, "' in: ", captured(out_), captured(err_));
}

Outcome Process::wait() {
  REQUIRE(pid_ != 0);
  if (!eventually([&] { return has_ended(); })) FAIL("still running: ", captured(out_), captured(err_));
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status), captured(out_), captured(err_)};
}

Outcome run(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  return Process{arguments, environment}.wait();
}

std::string run_ok(const std::vector<std::string>& arguments, const std::vector<std::string>& environment) {
  const Outcome outcome = run(arguments, environment);
  REQUIRE_MESSAGE(outcome.status == 0, outcome.err);
  return outcome.out;
}

std::string run_failing(int status, const std::vector<std::string>& arguments,
                        const std::vector<std::string>& environment) {
  const Outcome outcome = run(arguments, environment);
  CHECK_MESSAGE(outcome.status == status, outcome.err);
  CHECK_MESSAGE(std::count(outcome.err.begin(), outcome.err.end(), '\n') == 1, outcome.err);
  return outcome.err;
}

std::string json_at(const std::string& json, const std::string& pointer) {
  const nlohmann::json value = value_at(json, pointer);
  return value.is_string() ? value.get<std::string>() : value.dump();
}

double json_number(const std::string& json, const std::string& pointer) {
  return value_at(json, pointer).get<double>();
}

size_t json_size(const std::string& json, const std::string& pointer) {
  return value_at(json, pointer).size();
}

}  // namespace fttt::test
