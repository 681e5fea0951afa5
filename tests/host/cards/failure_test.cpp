// Opening a list, and what happens when one of its cards or its owner fails.
#include <thread>

#include "runtime/capi/handles.hpp"
#include "runtime/fake/chip.hpp"
#include "tests/host/cards/rig.hpp"
#include "tests/support/probes.hpp"
#include "tests/support/tripwire.hpp"

namespace fttt::test {
namespace {

// A launch that has one exchange.
struct TwoMatmuls {
  explicit TwoMatmuls(const ft_tt::Device& device) : plan{make(device)} {}

  static ft_tt::Plan make(const ft_tt::Device& device) {
    ft_tt::Graph graph{device};
    const ft_tt::Value weight = graph.bind(normal_weight(device, 64, 64));
    graph.output(graph.matmul(graph.matmul(graph.input(1, 64), weight), weight));
    return ok(graph.plan());
  }
  ft_tt::Ticket launch() {
    std::ranges::fill(y, 0);
    return ok(plan.launch({ft_tt::in(normal_values(64, 1)), ft_tt::out(y)}));
  }

  ft_tt::Plan plan;
  Floats y = Floats(64);
};

TEST_CASE("a list is opened as users type it, or refused with the cause") {
  const ft_tt::Device device = ok(ft_tt::Device::open(" fake ; fake:board=p100a;"));
  CHECK(ok(device.info()).banks == 15);
  CHECK(std::string{ok(device.info()).board} == "2 unlike cards");
  CHECK(ok(device.card_info(0)).banks == 8);
  CHECK(std::string{ok(device.card_info(1)).board} == "p100a");
  CHECK(ok(device.card_info(1)).dram_free_bytes == ok(device.info()).dram_free_bytes / 15 * 7);
  CHECK(device.card_info(2).error().code == FT_TT_ENOTFOUND);
  CHECK(ok(ok(ft_tt::Device::open("fake;")).info()).banks == 8);

  const Scratch scratch;
  const std::string kept = "fake:state=" + scratch / "card";
  for (const auto& [list, cause] : std::vector<std::pair<std::string, std::string>>{
           {";", "names 0 devices"},
           {"fake;fake;fake;fake;fake;fake;fake;fake;fake", "1 to 8"},
           {"fake;fak", "'fak'"},
           {fmt::format("{0};fake;{0}", kept), "in the list twice"}}) {
    const ft_tt::Error error = refusal_of(ft_tt::Device::open(list.c_str()));
    CHECK(error.code == FT_TT_EINVAL);
    CHECK_MESSAGE(contains(error.message, cause), error.message);
  }

  ft_tt_noc_access access{};
  uint32_t address = 0;
  CHECK(ft_tt_device_get_noc_access(device.get(), &access) == FT_TT_ENOTSUP);
  CHECK(ft_tt_dram_reserve(device.get(), 64, &address) == FT_TT_ENOTSUP);
  CHECK(contains(ft_tt_last_error(), "is for one chip"));
}

TEST_CASE("a list that overlaps an open one is refused at once, and keeps none of its cards") {
  const Scratch scratch;
  const auto spec = [&](const char* name) { return "fake:state=" + scratch / name; };
  const ft_tt::Device owner = ok(ft_tt::Device::open((spec("c") + ";" + spec("b")).c_str()));
  const ft_tt::Error error = refusal_of(ft_tt::Device::open((spec("b") + ";" + spec("a")).c_str()));
  CHECK(error.code == FT_TT_EBUSY);
  CHECK(contains(error.message, spec("b")));
  CHECK(ft_tt::Device::open(spec("a").c_str()).has_value());
}

TEST_CASE("without host memory a list multiplies, and says why it cannot exchange") {
  const CaughtWarnings warnings;
  const ft_tt::Device device{open_handle("fake;fake:host-memory=off")};
  const ft_tt::Tensor weight = normal_weight(device, 64, 64);
  Floats x(64), y(64), row(64);
  x[5] = 1;
  ok(device.wait(
      ok(ok(ft_tt::Plan::matmul(weight, 1)).launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(y)}))));
  ok(ft_tt::read_weight_rows(weight, 63, 1, row));
  CHECK(y[63] == row[5]);

  ft_tt::Graph graph{device};
  graph.output(graph.arg_max(graph.matmul(graph.input(1, 64), graph.bind(weight))));
  CHECK(contains(refusal_of(graph.plan()).message, "the second card (fake:host-memory=off) cannot reach"));
}

TEST_CASE("a card that stalls is named, and the others go on when it does, or are aborted") {
  const CaughtWarnings warnings;
  for (const uint32_t stalled : {0, 2}) {
    const ft_tt::Device device{open_handle("fake;fake;fake")};
    TwoMatmuls work{device};
    ok(device.wait(work.launch()));
    const Floats wanted = work.y;
    const ft_tt::Fake fake = ok(ft_tt::Fake::from(device, stalled));
    const NocCoord core = work.plan.get()->plan->executables()[stalled]->cores.front();

    for (const bool aborts : {false, true}) {
      ok(fake.stall_core({core.x, core.y}));
      const ft_tt::Ticket ticket = work.launch();
      REQUIRE(ft_tt_wait(device.get(), ticket, 20) == FT_TT_ETIMEDOUT);
      const std::string message = ft_tt_last_error();
      CHECK_MESSAGE(
          contains(message, stalled == 0 ? "because of the first card" : "because of the third card"),
          message);
      CHECK(contains(message, to_string(core)));
      ok(fake.stall_core({core.x, core.y}, false));
      if (aborts) {
        ok(device.abort());
        CHECK(refusal_of(device.wait(ticket)).code == FT_TT_ECANCELED);
      }
      ok(device.wait(aborts ? work.launch() : ticket));
      CHECK(same_bits(work.y, wanted));
    }
  }
}

TEST_CASE("a card that is lost ends the others' launches long before the deadline, and is named") {
  const CaughtWarnings warnings;
  for (const uint32_t lost : {0, 1}) {
    const ft_tt::Device device{open_handle("fake;fake")};
    TwoMatmuls work{device};
    const ft_tt::Fake other = ok(ft_tt::Fake::from(device, 1 - lost));
    const ft_tt::Ticket ticket = work.launch();
    ok(ok(ft_tt::Fake::from(device, lost)).lose_card());
    const uint64_t before = ok(other.counters()).cycles;
    const ft_tt::Error error = refusal_of(device.wait(ticket));
    CHECK(error.code == FT_TT_ENODEV);
    CHECK_MESSAGE(contains(error.message, lost == 0 ? "the first card" : "the second card"), error.message);
    CHECK(ok(other.counters()).cycles - before < 100 * 1'350'000);
    CHECK(cards::cards_of(*device.get()->device)[1 - lost]->holdup().value() == "it has been stopped");
  }
}

TEST_CASE("threads share a list, and an abort cancels a launch or leaves it right" *
          doctest::test_suite("threads")) {
  const ft_tt::Device device{open_handle("fake;fake")};
  std::array work{TwoMatmuls{device}, TwoMatmuls{device}};
  ok(device.wait(work[0].launch()));
  const Floats wanted = work[0].y, x = normal_values(64, 1);
  std::atomic<uint32_t> right = 0, wrong = 0;
  const auto run = [&](TwoMatmuls& own, bool aborts) {
    for (uint32_t turn = 0; turn < 8; turn++) {
      std::ranges::fill(own.y, 0);
      const auto ticket = own.plan.launch({ft_tt::in(x), ft_tt::out(own.y)});
      if (aborts && turn == 3 && !device.abort()) wrong++;
      const ft_tt::Result<void> waited = ticket ? device.wait(*ticket) : tl::make_unexpected(ticket.error());
      if (waited || waited.error().code != FT_TT_ECANCELED)
        (waited && same_bits(own.y, wanted) ? right : wrong)++;
    }
  };
  std::thread other{run, std::ref(work[1]), false};
  run(work[0], true);
  other.join();
  CHECK(wrong == 0);
  CHECK(right >= 12);
}

// An owner of two cards, each of which can be cut off, with a decoder that has read one token.
struct ListOwner {
  ListOwner(const std::vector<std::shared_ptr<Slot>>& chips, const std::string& artifact)
      : wires{std::make_shared<Tripwire>(chips[0]), std::make_shared<Tripwire>(chips[1])},
        device{new ft_tt_device{must(cards::open(std::vector<std::shared_ptr<Slot>>{wires[0], wires[1]}))}},
        model{ok(artifact.empty() ? ft_tt::Model::attach(device, "listed")
                                  : ft_tt::Model::load(device, artifact))},
        decoder{ok(ft_tt::Decoder::open(model, {.context = 32}))} {
    ok(decoder.feed({.tokens = Tokens{3}}));
  }

  // The logits of the next token; none if it was cut short.
  Floats token() {
    Floats logits(listed_shape.vocabulary);
    ok(decoder.truncate(0, 1));
    // Each has its own clock, and one that is behind would take more steps.
    const uint64_t cycle = std::max(wires[0]->chip()->cycle(), wires[1]->chip()->cycle());
    for (const auto& wire : wires) must(wire->chip()->pass_time(cycle - wire->chip()->cycle()));
    const uint64_t before = wires[0]->steps();
    if (!decoder.feed({.tokens = Tokens{140}, .logits = logits})) logits.clear();
    steps = wires[0]->steps() - before;
    return logits;
  }

  // In the `point`-th of that many equal parts of a token.
  void call_at(uint32_t point, uint32_t points, uint64_t token_steps, std::function<void()> action) {
    wires[0]->call_after((token_steps * point + random() % token_steps) / points, std::move(action));
  }

  std::array<std::shared_ptr<Tripwire>, 2> wires;
  ft_tt::Device device;
  ft_tt::Model model;
  ft_tt::Decoder decoder;
  uint64_t steps = 0;  // Of the last token.
  static inline std::mt19937 random{5};
};

TEST_CASE("after an interrupt at any point of a two-card token, the same token gives the same bits") {
  const Scratch scratch;
  ListOwner owner{{slot_of("fake"), slot_of("fake")}, write_model(scratch)};
  owner.token();
  const Floats wanted = owner.token();
  const uint64_t steps = owner.steps;
  const uint32_t points = repeats(10, 200);
  for (uint32_t point = 0; point < points; point++) {
    CAPTURE(point);
    owner.call_at(point, points, steps * 9 / 10, [&] { ft_tt_interrupt(owner.device.get()); });
    CHECK(owner.token().empty());
    REQUIRE(same_bits(owner.token(), wanted));
  }
  CHECK(hazards_of(owner.device) == "");
}

TEST_CASE(
    "an owner that dies at any point of a two-card token loses nothing, and no card writes to freed memory") {
  const Scratch scratch;
  const CaughtWarnings warnings;
  const std::vector chips{slot_of("fake"), slot_of("fake")};
  const uint32_t points = repeats(3, 220);
  Floats wanted;
  uint64_t steps = 0;
  uint32_t cut_short = 0;
  for (uint32_t point = 0; point <= points; point++) {
    CAPTURE(point);
    ListOwner owner{chips, point == 0 ? write_model(scratch) : ""};
    const Floats logits = owner.token();
    if (point == 0) {
      wanted = owner.token();  // A plan's first launch takes longer.
      steps = owner.steps;
    }
    REQUIRE_FALSE(logits.empty());
    REQUIRE(same_bits(logits, wanted));
    CHECK(ok(owner.device.info()).usable_cores == 2 * 119);
    ok(owner.model.verify());
    REQUIRE(hazards_of(owner.device) == "");
    if (point == points) break;
    owner.call_at(point, points, steps, [&] {
      for (const auto& wire : owner.wires) wire->trip_after(0);
    });
    if (owner.token().empty()) cut_short++;
  }
  CHECK(cut_short >= points * 9 / 10);  // The last few points may come too late.
  CHECK(warnings.lines.empty());
}

}  // namespace
}  // namespace fttt::test
