// ft-load as users run it, on a fake whose DRAM is a file.
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "loader/artifact/writer.hpp"
#include "loader/npy/npy.hpp"
#include "runtime/device/store/store.hpp"
#include "tests/support/card.hpp"
#include "tests/support/process.hpp"

namespace fttt::test {
namespace {

using Words = std::vector<std::string>;

// Small integers, which every format holds exactly.
fttw::Matrix integers(const std::string& name, uint64_t inputs, uint64_t outputs, uint32_t seed) {
  std::minstd_rand random{seed};
  fttw::Matrix matrix{name, {inputs, outputs}, std::vector<float>(inputs * outputs)};
  for (float& value : matrix.values) value = static_cast<float>(random() % 7) - 3;
  return matrix;
}

class StateFile {
 protected:
  std::string artifact(const std::string& name, uint32_t up_seed, uint32_t down_seed) const {
    std::string path = scratch / (name + ".fttw");
    must(fttw::write(
        path, std::array{integers("ffn_up", 64, 40, up_seed), integers("ffn_down", 40, 64, down_seed)}));
    return path;
  }

  Words ft_load(Words words) const {
    words.insert(words.begin(), {"ft-load", "--device", device});
    return words;
  }
  std::string json_of(Words words) const {
    words.emplace_back("--json");
    return run_ok(ft_load(std::move(words)));
  }

  Scratch scratch;
  std::string device = "fake:state=" + scratch / "card.dram";
};

}  // namespace

TEST_CASE("--list needs no device, and names what is wrong with a file") {
  const std::string json =
      run_ok({"ft-load", "--list", data_path("fttw/valid/v3-experts.fttw"), "--json"}, {"FTTT_DEVICE=none"});
  CHECK(json_size(json, "/tensors") == 4);
  CHECK(json_at(json, "/tensors/1/dims") == "[71,64,3]");
  CHECK(contains(run_ok({"ft-load", "--list", data_path("fttw/valid/v3-experts.fttw")}), "71 x 64 x 3"));
  CHECK(contains(run_failing(1, {"ft-load", "--list", data_path("fttw/damaged/gguf-by-mistake.fttw")}),
                 "ft-convert"));
  CHECK(contains(run_failing(1, {"ft-load", data_path("fttw/damaged/git-lfs-pointer.fttw")}), "LFS"));
}

TEST_CASE("wrong usage is status 2") {
  for (const Words& words :
       {Words{"ft-load"}, Words{"ft-load", "--list"}, Words{"ft-load", "a.fttw", "--status"},
        Words{"ft-load", "--unload", "a", "--hold"}, Words{"ft-load", "--name", "a"},
        Words{"ft-load", "a.fttw", "--name", ""},
        Words{"ft-load", "--unload", "a", "--unload-matching", "b"}}) {
    CHECK(run(words).status == 2);
  }
}

TEST_CASE_FIXTURE(StateFile, "one process stages, the file is deleted, and another multiplies by name") {
  const Outcome staged = run(ft_load({artifact("m", 1, 2), "--verify"}));
  CHECK(staged.status == 0);
  CHECK(contains(staged.out, "bank 7"));
  CHECK(contains(staged.err, "use --hold"));
  REQUIRE(unlink((scratch / "m.fttw").c_str()) == 0);

  const fttw::Matrix weight = integers("", 64, 40, 1);
  const fttw::Matrix x = integers("", 64, 1, 5);
  std::vector<float> expected(40);
  for (size_t at = 0; at < weight.values.size(); ++at)
    expected[at / 64] += weight.values[at] * x.values[at % 64];
  must(npy::write_floats(scratch / "x.npy", std::array<uint64_t, 2>{1, 64}, x.values));
  run_ok({"ft-matmul", "m", "ffn_up", "-x", scratch / "x.npy", "-o", scratch / "y.npy", "--device", device});
  CHECK(must(npy::read_floats(scratch / "y.npy")).values == expected);
}

TEST_CASE_FIXTURE(StateFile, "models coexist, reload only what changed, and give their space back") {
  const double empty = json_number(json_of({"--status"}), "/free_bytes");
  CHECK(json_number(json_of({artifact("m", 1, 2)}), "/uploaded_bytes") == 8 * 1088);
  CHECK(json_number(json_of({artifact("m", 1, 2)}), "/uploaded_bytes") == 0);
  CHECK(json_number(json_of({artifact("m", 1, 3)}), "/uploaded_bytes") == 4 * 1088);
  json_of({artifact("other", 4, 5), "--name", "a \"b\"/1"});
  json_of({artifact("other", 6, 7), "--name", "a \"b\"/2"});

  const std::string status = json_of({"--status"});
  CHECK(json_size(status, "/models") == 3);
  CHECK(json_at(status, "/models/0/name") == "a \"b\"/1");
  CHECK(json_number(status, "/free_bytes") == empty - 6 * 8 * 1088);
  CHECK(contains(run_failing(1, ft_load({"--unload", "n"})), "'m'"));
  CHECK(json_size(json_of({"--unload-matching", "a*"}), "/unloaded") == 2);
  CHECK(json_number(json_of({"--unload", "m"}), "/free_bytes") == empty);
}

TEST_CASE_FIXTURE(StateFile, "a name is never taken for a pattern, nor a pattern for a name") {
  json_of({artifact("m[1]", 1, 2)});
  json_of({artifact("m1", 1, 2)});
  CHECK(json_at(json_of({"--unload", "m[1]"}), "/unloaded") == R"(["m[1]"])");
  CHECK(contains(run_failing(1, ft_load({"--unload", "m[1]"})), "the card has 'm1'"));
  CHECK(contains(run_failing(1, ft_load({"m[1]", "--verify"})), "the card has 'm1'"));
  json_of({artifact("m[1]", 1, 2)});
  CHECK(json_at(json_of({"--unload-matching", "m[1]"}), "/unloaded") == R"(["m1"])");
  CHECK(contains(run_failing(1, ft_load({"--unload-matching", "m[1]"})), "no staged model matches"));
}

TEST_CASE_FIXTURE(StateFile, "--verify takes a name that has a slash, or that a folder also has") {
  for (const std::string name : {"org/m", "."}) {
    json_of({artifact("m", 1, 2), "--name", name});
    CHECK(json_at(json_of({name, "--verify"}), "/verified/0") == name);
  }
}

TEST_CASE_FIXTURE(StateFile, "a JSON key has the same type in every mode") {
  const std::string staged = json_of({artifact("m", 1, 2)});
  CHECK(json_at(staged, "/verified") == "[]");
  CHECK(json_at(json_of({artifact("m", 1, 2), "--verify"}), "/verified") == R"(["m"])");
  CHECK(json_at(json_of({"--verify"}), "/verified") == R"(["m"])");

  const std::string status = json_of({"--status"});
  CHECK(json_number(staged, "/tensor_count") == 2);
  CHECK(json_number(status, "/models/0/tensor_count") == 2);
  CHECK_FALSE(contains(staged + status, "\"tensors\""));
  const std::string listed = json_of({"--list", artifact("m", 1, 2)});
  CHECK(json_at(listed, "/tensors/0/name") == "ffn_up");
  CHECK_FALSE(contains(listed, "\"version\""));  // That is --version's string.
}

TEST_CASE_FIXTURE(StateFile, "any change of working banks is stale, with its cause, until the next load") {
  const auto check_change = [&](const std::string& before, const std::string& after) {
    INFO(before, " to ", after);
    run_ok({"ft-load", artifact("m", 1, 2), "--device", device + before + ",power-down=on"});
    const auto card = open_card(device + after);
    const Error error = error_of(must(Store::open(*card))->find("m"));
    CHECK(error.code == Errc::stale);
    CHECK_MESSAGE(contains(error.message, "banks"), error.message);
  };
  for (const char* other : {",board=p100a", ",missing-bank=0", ",missing-bank=5", ",untrained-bank=0"}) {
    check_change("", other);
    check_change(other, "");
  }
  check_change(",untrained-bank=0", ",untrained-bank=1");
  CHECK(contains(json_at(json_of({"--status"}), "/damage"), "working DRAM banks has changed"));
  CHECK(
      contains(run(ft_load({artifact("m", 1, 2), "--verify"})).err, "a new directory replaces the old one"));
  CHECK(json_at(json_of({"--status"}), "/damage") == "null");
}

TEST_CASE_FIXTURE(StateFile, "--verify names a bad tensor, and loading again repairs it") {
  json_of({artifact("m", 1, 2)});
  CHECK(json_at(json_of({"m", "--verify"}), "/verified/0") == "m");
  {
    const auto card = open_card(device);
    const uint32_t address = must(must(Store::open(*card))->find("m"))->tensors[1].tensor.address;
    must(card->write(card->topology().banks[2].noc0, address + 100, std::array{std::byte{0x55}}));
  }
  CHECK(contains(run_failing(1, ft_load({artifact("m", 1, 2), "--verify"})), "tensor 'ffn_down'"));
  CHECK(contains(run_ok(ft_load({"--status"})), "damaged"));
  CHECK(json_number(json_of({artifact("m", 1, 2), "--verify"}), "/uploaded_tensors") == 1);
}

TEST_CASE_FIXTURE(StateFile, "a load whose verification fails replaces nothing") {
  json_of({artifact("m", 1, 2)});
  const auto hash_of_up = [&] {
    return must(must(Store::open(*open_card(device)))->find("m"))->tensors[0].content_hash;
  };
  const uint64_t old_hash = hash_of_up();
  {
    const auto card = open_card(device);
    const uint32_t address = must(must(Store::open(*card))->find("m"))->tensors[1].tensor.address;
    must(card->write(card->topology().banks[2].noc0, address + 100, std::array{std::byte{0x55}}));
  }
  CHECK(contains(run_failing(1, ft_load({artifact("m", 3, 2), "--verify"})), "tensor 'ffn_down'"));
  CHECK(hash_of_up() == old_hash);
}

TEST_CASE_FIXTURE(StateFile,
                  "a command that only looks for models names a missing state file, and makes none") {
  for (const std::string& spec : {device, device + ",board=p100a", "fake:board=p100a," + device.substr(5)}) {
    const Outcome status = run({"ft-load", "--status", "--json", "--device", spec});
    const Outcome info = run({"ft-info", "--json"}, {"FTTT_DEVICE=" + spec});
    for (const Outcome& outcome : {status, info}) {
      CHECK(outcome.status == 0);
      CHECK(contains(outcome.err, "card.dram' does not exist"));
    }
    CHECK(json_size(status.out, "/models") == 0);
    CHECK(json_number(status.out, "/banks") == (spec == device ? 8 : 7));
    CHECK(json_at(info.out, "/cards/0/device") == spec);
  }
  for (const Words& words : {ft_load({"--unload", "m"}), ft_load({"--verify"}), ft_load({"m", "--verify"}),
                             Words{"ft-matmul", "m", "ffn_up", "--rows", "1", "--device", device}}) {
    CHECK(contains(run_failing(1, words), "card.dram' does not exist"));
  }
  CHECK(std::filesystem::is_empty(scratch.path()));
}

TEST_CASE_FIXTURE(StateFile, "a state file that was cut short is refused, and left as it is") {
  json_of({artifact("m", 1, 2)});
  const std::string path = scratch / "card.dram";
  const uint64_t whole = std::filesystem::file_size(path);
  for (const uint64_t bytes : {whole - 1, whole / 2, uint64_t{4096}, uint64_t{25}}) {
    std::filesystem::resize_file(path, bytes);
    CHECK(contains(run_failing(1, {"ft-matmul", "m", "ffn_up", "--rows", "1", "--device", device}),
                   "cut short"));
    CHECK(contains(run_failing(1, ft_load({"--status"})), "cut short"));
    CHECK(std::filesystem::file_size(path) == bytes);
  }
}

TEST_CASE_FIXTURE(StateFile, "a state file that records no size opens whole") {
  json_of({artifact("m", 1, 2)});
  const std::string path = scratch / "card.dram";
  must(write_exactly(must(Descriptor::open(path, O_WRONLY)).get(), 24, std::array<std::byte, 8>{}, path));
  CHECK(json_at(json_of({"m", "--verify"}), "/verified/0") == "m");
}

TEST_CASE_FIXTURE(StateFile, "after a power-down, using a model says to stage it again") {
  json_of({artifact("m", 1, 2)});
  CHECK(contains(run_failing(1, {"ft-load", "m", "--verify", "--device", device + ",power-down=on"}),
                 "stage it again"));
  CHECK(json_size(json_of({"--status"}), "/models") == 0);
  CHECK(json_number(json_of({artifact("m", 1, 2), "--verify"}), "/uploaded_tensors") == 2);
}

TEST_CASE_FIXTURE(StateFile, "--hold tells systemd when it is ready, blocks nobody and ends cleanly") {
  const Descriptor manager{socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  (scratch / "notify").copy(address.sun_path, sizeof address.sun_path - 1);
  REQUIRE(bind(manager.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) == 0);

  Process holder{ft_load({artifact("m", 1, 2), "--hold"}), {"NOTIFY_SOCKET=" + scratch / "notify"}};
  holder.wait_for_output("Holding");
  json_of({artifact("other", 3, 4)});
  holder.signal(SIGTERM);
  const Outcome held = holder.wait();
  CHECK(held.status == 0);
  CHECK_FALSE(contains(held.err, "use --hold"));
  CHECK(contains(held.err, "others may use it"));
  std::array<char, 16> message{};
  CHECK(recv(manager.get(), message.data(), message.size() - 1, MSG_DONTWAIT) == 7);
  CHECK(message.data() == std::string{"READY=1"});
}

TEST_CASE("--hold says that a fake without a state file is of no use to others") {
  Process holder{{"env", "-u", "NOTIFY_SOCKET", build_path("bin/ft-load"), "--hold", "--device", "fake"}};
  holder.wait_for_output("Holding");
  holder.signal(SIGTERM);
  CHECK(contains(holder.wait().err, "no other process can reach it"));
}

TEST_CASE_FIXTURE(StateFile, "while another process owns the card, staging is refused and --status works") {
  json_of({artifact("m", 1, 2)});
  const auto owner = open_card(device);
  CHECK(contains(run_failing(1, ft_load({artifact("other", 3, 4)})), std::to_string(getpid())));
  CHECK(json_size(json_of({"--status"}), "/models") == 1);
}

}  // namespace fttt::test
