// A real SIGKILL after each write and flush of a load, on a fake whose DRAM is a file.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "loader/stage/load.hpp"
#include "tests/support/card.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

class DoomedDram final : public Dram {
 public:
  DoomedDram(Card& card, int steps) : dram_{dram_of(card)}, steps_{steps} {}

  uint32_t banks() const override { return dram_->banks(); }
  uint64_t bank_bytes() const override { return dram_->bank_bytes(); }
  Result<void> read(uint32_t bank, uint32_t address, std::span<std::byte> out) override {
    return dram_->read(bank, address, out);
  }
  Result<void> write(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) override {
    return step(dram_->write(bank, address, bytes));
  }
  Result<void> flush() override { return step(dram_->flush()); }

 private:
  Result<void> step(Result<void> result) {
    if (steps_-- == 0) raise(SIGKILL);
    return result;
  }

  std::unique_ptr<Dram> dram_;
  int steps_;
};

// Whether the load ran to its end.
bool load_in_doomed_process(const std::string& device, const std::string& path, int steps) {
  const pid_t child = fork();
  REQUIRE(child >= 0);
  if (child == 0) {
    const auto load = [&]() -> Result<void> {
      const auto card = FT_TRY(Card::open(device));
      const auto store = FT_TRY(Store::open(std::make_unique<DoomedDram>(*card, steps)));
      FT_TRY(stage::load_artifact(*store, path));
      return {};
    };
    _exit(load() ? 0 : 1);
  }
  int status = 0;
  REQUIRE(waitpid(child, &status, 0) == child);
  REQUIRE((status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL)));
  return status == 0;
}

}  // namespace

TEST_CASE("kill -9 at each step of a load leaves the earlier model whole, and a rerun succeeds") {
  const Scratch scratch;
  const std::string path = data_path("fttw/valid/v2-small.fttw");
  int absent = 0;
  bool finished = false;
  for (int steps = 0; !finished; ++steps) {
    // A new card each time, or the last round's bytes would hide a missing write.
    const std::string device = "fake:state=" + scratch / std::to_string(steps);
    run_ok({"ft-load", data_path("fttw/valid/v2-flags-1.fttw"), "--device", device});
    finished = load_in_doomed_process(device, path, steps);

    const std::string survivors = run_ok({"ft-load", "--verify", "--json", "--device", device});
    CHECK(json_at(survivors, "/verified/0") == "v2-flags-1");
    const bool committed = json_size(survivors, "/verified") == 2;
    CHECK((committed || !finished));
    absent += committed ? 0 : 1;
    const std::string rerun = run_ok({"ft-load", path, "--verify", "--json", "--device", device});
    CHECK(json_number(rerun, "/uploaded_tensors") == (committed ? 0 : 3));
  }
  CHECK(absent > 8);
}

}  // namespace fttt::test
