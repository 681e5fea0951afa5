#include <unistd.h>

#include "tests/support/probes.hpp"

namespace fttt::test {
namespace {

TEST_CASE("a spec that names no device is refused, and says how to write one") {
  const std::pair<const char*, const char*> cases[] = {{"", "card:N"},
                                                       {"gpu:0", "card:N"},
                                                       {"ttsim", "ttsim:PATH"},
                                                       {"card", "card:0"},
                                                       {"card:-1", "card:0"},
                                                       {"card:0 ", "card:0"},
                                                       {"card:4294967296", "card:0"},
                                                       {"pci:", "lspci"},
                                                       {"pci:../../../kernel", "lspci"},
                                                       {"fake:host-memory=no", "on or off"},
                                                       {"fake:board=p1", "p100a"}};
  for (const auto& [spec, hint] : cases) {
    const Error error = error_of(find_slot(spec));
    CHECK(error.code == Errc::invalid);
    CHECK_MESSAGE(contains(error.message, hint), error.message);
  }
}

TEST_CASE("a PCI address may be written as lspci prints it") {
  CHECK(must(find_slot("pci:C1:00.0"))->name() == "pci:0000:c1:00.0");
  CHECK(must(find_slot("pci:10000:01:00.0"))->name() == "pci:10000:01:00.0");
}

TEST_CASE("a simulator that cannot be loaded is named") {
  const Scratch scratch;
  const Error error = error_of(find_slot("ttsim:" + scratch / "libttsim.so"));
  CHECK(error.code == Errc::no_device);
  CHECK(contains(error.message, "Blackhole libttsim.so"));
}

TEST_CASE("host-memory=off may stand anywhere among the fake's options") {
  for (const char* spec : {"fake:host-memory=off,board=p100a", "fake:board=p100a,host-memory=off",
                           "fake:seed=1,host-memory=off,board=p100a"}) {
    const auto card = open_card(spec);
    CHECK(card->topology().board == "p100a");
    CHECK_FALSE(must(card->host_memory(4096)));
  }
  CHECK(must(open_card("fake:host-memory=on")->host_memory(4096)));
}

TEST_CASE("chips that share a state file have one owner, and observers see its DRAM") {
  const Scratch scratch;
  const std::string spec = "fake:state=" + scratch / "dram";
  auto owner = open_card(spec);
  const Error busy = error_of(Card::open(spec));
  CHECK(busy.code == Errc::busy);
  CHECK(contains(busy.message, fmt::format("process {};", getpid())));

  const auto observer = open_card(spec, Access::observer);
  const NocCoord bank = owner->topology().banks[2].noc0;
  must(owner->write32(bank, 4096, 99));
  CHECK(must(observer->read32(bank, 4096)) == 99);

  const auto holder = must(Card::open(owner->slot(), Access::observer));
  owner.reset();
  CHECK(must(open_card(spec)->read32(bank, 4096)) == 99);
}

}  // namespace
}  // namespace fttt::test
