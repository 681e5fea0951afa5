// The commands at either end of a pipe, also one that has stalled.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "loader/npy/npy.hpp"
#include "tests/support/card.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

// Linux names the function in which a process sleeps, and each of these has "pipe" or "partner" in its name.
// Where it names none, the signal may come early, which must end the command all the same.
void wait_until_blocked(const Process& process) {
  for (int tries = 0; tries < 1000; ++tries, usleep(10'000)) {
    const std::string place = read_whole_file(fmt::format("/proc/{}/wchan", process.pid()), 256).value_or("");
    if (contains(place, "pipe") || contains(place, "partner")) return;
  }
}

struct Pipes {
  Pipes() { REQUIRE(mkfifo(pipe.c_str(), 0600) == 0); }

  // Gives the pipe a reader that never reads, and fills it.
  Descriptor stall() const {
    Descriptor both_ends = must(Descriptor::open(pipe, O_RDWR | O_NONBLOCK));
    const std::string filler(4096, 'x');
    while (write(both_ends.get(), filler.data(), filler.size()) > 0) {
    }
    return both_ends;
  }

  // In a script, $bin holds the commands, $wide is an artifact and $pipe is the named pipe.
  std::vector<std::string> variables() const {
    return {"bin=" + build_path("bin"),
            "wide=" + data_path("fttw/valid/v2-wide.fttw"),
            "gguf=" + data_path("fttw/convert/tiny-llama.gguf"),
            "pipe=" + pipe,
            "here=" + scratch.path(),
            "FTTT_DEVICE=" + device};
  }

  void check_stops(const std::string& command, int signal, bool card_is_free) const {
    INFO(command);
    Process process{{"sh", "-c", "exec $bin/" + command}, variables()};
    wait_until_blocked(process);
    if (card_is_free) CHECK(Card::open(device).has_value());
    process.signal(signal);
    const Outcome outcome = process.wait();
    CHECK(outcome.status == 1);
    CHECK(outcome.err.ends_with(": interrupted\n"));
  }

  Scratch scratch;
  std::string pipe = scratch / "pipe.svg";
  std::string device = "fake:state=" + scratch / "card";
  std::string matmul = "ft-matmul $wide blk.0.ffn_gate.weight --group 1x1 ";
};

}  // namespace

TEST_CASE_FIXTURE(Pipes, "one signal ends a command that waits for a pipe's reader") {
  check_stops(matmul + "--rows 1 -o $pipe", SIGTERM, true);
  check_stops(matmul + "--rows 1 -o $here/y.npy --trace $pipe", SIGINT, true);
  check_stops("ft-convert $gguf -o $pipe", SIGINT, false);
  CHECK(run_ok({"ls", "-A", scratch.path()}) == "card\npipe.svg\n");
}

TEST_CASE_FIXTURE(Pipes, "one signal ends a command whose output has stalled") {
  const Descriptor reader = stall();
  check_stops(matmul + "--rows 1 -o /dev/stdout >$pipe", SIGINT, true);
  check_stops("ft-convert $gguf -o $pipe", SIGTERM, false);
  check_stops("ft-load $wide >$pipe", SIGTERM, false);
}

TEST_CASE_FIXTURE(Pipes, "ft-matmul takes a batch of one from a pipe, whose writer may use the same card") {
  const auto x = must(npy::read_floats(data_path("fttw/matmul/wide.x.npy")));
  must(npy::write_floats(scratch / "x.npy", x.shape, x.values));
  must(
      npy::write_floats(scratch / "batch.npy", std::array<uint64_t, 3>{1, x.shape[0], x.shape[1]}, x.values));
  const auto shell = [&](const std::string& script) { return run({"sh", "-c", script}, variables()); };
  const std::string multiply = "$bin/" + matmul + "-o /dev/stdout ";

  const std::string y = shell(multiply + "-x $here/x.npy").out;
  const auto once = must(npy::parse_floats(std::as_bytes(std::span{y})));
  CHECK(shell("cat $here/batch.npy | " + multiply + "-x /dev/stdin").out == y);

  const Outcome chained =
      shell(multiply + "-x $here/x.npy | " + multiply + "-x $here/x.npy --accumulate /dev/stdin");
  const auto twice = must(npy::parse_floats(std::as_bytes(std::span{chained.out})));
  REQUIRE(twice.shape == once.shape);
  for (const size_t index : {size_t{0}, once.values.size() - 1})
    CHECK(twice.values[index] == doctest::Approx(2 * once.values[index]).epsilon(0.01));

  must(npy::write_floats(scratch / "two.npy", std::array<uint64_t, 3>{2, 1, 128}, std::vector<float>(256)));
  CHECK(contains(shell(multiply + "-x $here/two.npy").err, "has shape (2, 1, 128)"));
  CHECK(contains(shell("head -c 200 $here/x.npy | " + multiply + "-x /dev/stdin").err, "truncated"));
  CHECK(contains(shell(multiply + "-x /dev/zero").err, "not a .npy file"));
}

}  // namespace fttt::test
