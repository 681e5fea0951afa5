// A list gives the bits of one card.
#include "tests/device/decoder/random_graph.hpp"
#include "tests/host/cards/rig.hpp"
#include "tests/support/probes.hpp"

namespace fttt::test {
namespace {

void append_to(Floats& all, std::span<const float> more) { all.insert(all.end(), more.begin(), more.end()); }

// A prompt, a single token, and then the ids of two sequences.
Floats decode(const ft_tt::Device& device, const std::string& artifact, const TinyShape& shape,
              uint32_t tokens) {
  const ft_tt::Decoder decoder =
      ok(ft_tt::Decoder::open(ok(ft_tt::Model::load(device, artifact)), {tokens + 1, 2}));
  Floats all = prompt_then_steps(decoder, random_tokens(tokens, shape.vocabulary), 1);
  Tokens ids(2);
  ok(decoder.feed({.tokens = Tokens{0, shape.vocabulary - 1}, .sequences = Tokens{1, 0}, .ids = ids}));
  all.insert(all.end(), ids.begin(), ids.end());
  return all;
}

TEST_CASE("logits have the same bits on two, three and four cards, on unlike boards, and on other seeds") {
  const Scratch scratch;
  const std::string artifact = write_model(scratch);
  std::vector<std::string> lists = {"fake;fake", "fake:seed=1;fake:seed=2;fake:seed=3", "fake;fake;fake;fake",
                                    "fake:board=p100a,seed=4;fake:seed=5"};
  if (const char* more = std::getenv("FTTT_TEST_LIST")) lists.emplace_back(more);
  check_against_one_card(
      lists, [&](const ft_tt::Device& device) { return decode(device, artifact, listed_shape, 6); });
}

TEST_CASE("so do those of models with awkward sizes, where some cards have no head") {
  for (const TinyShape& shape : tiny_shapes()) {
    if (repeats(0, 1) == 0 && shape.name != "biased") continue;
    CAPTURE(shape.name);
    const Scratch scratch;
    const std::string artifact = write_model(scratch, shape);
    std::vector<std::string> lists = {"fake:seed=1;fake:seed=2"};
    if (repeats(0, 1) != 0)
      lists.insert(lists.end(), {"fake;fake;fake", "fake;fake;fake;fake;fake;fake;fake;fake"});
    check_against_one_card(
        lists, [&](const ft_tt::Device& device) { return decode(device, artifact, shape, repeats(3, 100)); });
  }
}

TEST_CASE("random graphs give exact results on a list") {
  const ft_tt::Device device{open_handle("fake:seed=1;fake:board=p100a;fake")};
  for (uint32_t index = 0; index < repeats(6, 300); index++) {
    const uint32_t seed = 1000 * property_seed() + index;
    CAPTURE(seed);
    RandomGraph{device, seed}.run_and_check();
  }
  CHECK(hazards_of(device) == "");
}

TEST_CASE("a matmul's y may be on the host or a tensor, in place, and NaN goes where it does on one card") {
  const CaughtWarnings warnings;
  constexpr uint32_t k = 70, n = 150;
  check_against_one_card({"fake:seed=1;fake;fake"}, [&](const ft_tt::Device& device) {
    const ft_tt::Tensor weight = normal_weight(device, k, n, 2);
    Floats all;
    for (const uint32_t m : {1, 40}) {
      const ft_tt::Plan plan = ok(ft_tt::Plan::matmul(weight, m, {.accumulate = true}));
      Floats x = normal_values(size_t{m} * k, 1), y = normal_values(size_t{m} * n, 2), other(y.size());
      const ft_tt::Tensor sum = ok(device.tensor(m, n, FT_TT_FORMAT_FP32));
      ok(sum.write(y));
      if (m != 1) x[size_t{3} * k] = NAN;
      ok(plan.launch({ft_tt::in(x), ft_tt::on_card(weight, 1), ft_tt::out(y), ft_tt::in(y)}));
      ok(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::on_card(sum), ft_tt::on_card(sum)}));
      ok(device.wait(
          ok(plan.launch({ft_tt::in(x), ft_tt::on_card(weight), ft_tt::out(other), ft_tt::on_card(sum)}))));
      append_to(all, y);
      append_to(all, other);
      ok(sum.read(y));
      append_to(all, y);
    }
    return all;
  });
  CHECK(warnings.lines.size() == 2 * 3);
}

TEST_CASE(
    "operands too large for the ring, and an exchange of many rounds, in more launches than the queue "
    "holds") {
  constexpr uint32_t m = 96, k = 32, n = 2080;
  check_against_one_card({"fake:seed=3;fake:seed=4;fake:seed=5"}, [&](const ft_tt::Device& device) {
    const ft_tt::Tensor weight = normal_weight(device, k, n);
    const auto plan_for = [&](uint32_t rows) {
      ft_tt::Graph graph{device};
      graph.output(graph.rms_norm(graph.matmul(graph.input(rows, k), graph.bind(weight)), 0, 1e-5F));
      return ok(graph.plan());
    };
    const ft_tt::Plan large = plan_for(m), small = plan_for(2);
    Floats y(size_t{m + 2 * 10} * n);
    ft_tt::Ticket last = ok(large.launch(
        {ft_tt::in(normal_values(size_t{m} * k, 1)), ft_tt::out(std::span{y}.first(size_t{m} * n))}));
    for (size_t row = m; row * n < y.size(); row += 2)
      last = ok(small.launch(
          {ft_tt::in(normal_values(size_t{2} * k, row)), ft_tt::out({&y[row * n], size_t{2} * n})}));
    ok(device.wait(last));
    CHECK(ok(device.counters()).launches == 11);
    return y;
  });
}

TEST_CASE("the host reads a weight's rows and a cache across the cards") {
  check_against_one_card({"fake;fake;fake"}, [&](const ft_tt::Device& device) {
    Floats all(size_t{130} * 40);
    ok(ft_tt::read_weight_rows(normal_weight(device, 40, 100, 2), 50, 130, all));
    const ft_tt::Tensor cache = ok(ft_tt::make_cache(device, {0, 2, 2, 32, 64}));
    const Floats keys = normal_values(size_t{40} * 64, 1), values = normal_values(keys.size(), 2);
    ok(ft_tt::write_cache(cache, {1, 0, 40}, keys, values));
    Floats read(size_t{30} * 64);
    ok(ft_tt::read_cache(cache, {1, 5, 30}, {}, read));
    append_to(all, read);

    ft_tt::Graph graph{device};
    graph.output(
        graph.attention(graph.input(1, 64), {graph.bind(cache), graph.scalars(1), graph.scalars(1)}, 1));
    read.resize(64);
    ok(device.wait(ok(
        ok(graph.plan()).launch({ft_tt::in(std::span{keys}.first(64)), ft_tt::out(read)}, Tokens{1, 40}))));
    append_to(all, read);
    return all;
  });
}

}  // namespace
}  // namespace fttt::test
