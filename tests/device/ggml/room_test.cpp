// Weights that stay staged, and a card that is full.
#include "tests/device/ggml/rig.hpp"

namespace fttt::test {
namespace {

using plugin::Role;

constexpr uint64_t weight_bytes = 256 * 256 * 2;

// A small card that keeps its DRAM. Each run is a process that loads one model and multiplies by its weights.
class Restarts {
 protected:
  // Leaves room for that many weights, beside what the plug-in keeps free.
  void start(uint32_t room) {
    ballast.clear();
    rig.reset();
    rig.emplace(cards);
    const uint64_t spare = rig->engine.memory().free_bytes - room * weight_bytes - weight_bytes / 4;
    const auto free = [&] { return static_cast<int64_t>(ok(device().info()).dram_free_bytes); };
    const int64_t left = free() - static_cast<int64_t>(spare);
    // Caches are quick to make, since nothing is written to them. A position of these takes 2 KiB.
    for (const uint32_t positions : {8192, 512, 32}) {
      while (free() - left > int64_t{positions} * 2048)
        ballast.push_back(ok(ft_tt::make_cache(device(), {0, 1, 16, 32, positions})));
    }
  }

  std::vector<plugin::Tensor> load(uint32_t seed, size_t count) {
    rig->random.seed(seed);
    PluginRig::Space& space = rig->space(2 * count * weight_bytes);
    std::vector<plugin::Tensor> weights;
    while (weights.size() < count) weights.push_back(rig->leaf(space, Role::model, {256, 256, 1, 1}));
    return weights;
  }

  std::string multiply(const std::vector<plugin::Tensor>& weights) {
    rig->new_graph();
    Node x = rig->input({256, 1, 1, 1}, rig->random_floats(256));
    for (const plugin::Tensor& weight : weights) x = rig->product(weight, x);
    rig->run();
    CHECK(rig->error_of(*x) < 0.01);
    const std::string summary = rig->engine.summary();
    return summary.substr(0, summary.find(';'));
  }

  std::string run(uint32_t room, uint32_t seed, size_t count = 2) {
    start(room);
    return multiply(load(seed, count));
  }

  const ft_tt::Device& device() { return rig->engine.card().device; }

  static constexpr const char* uploads = "2 weights uploaded, 0 already staged, 0 on the CPU";
  static constexpr const char* finds = "0 weights uploaded, 2 already staged, 0 on the CPU";
  Scratch scratch;
  std::string cards = "fake:dram=128M,state=" + scratch / "card.dram";
  std::optional<PluginRig> rig;
  std::vector<ft_tt::Tensor> ballast;
};

}  // namespace

TEST_CASE_FIXTURE(Restarts, "the least recently used model makes room, and a restart uploads nothing" *
                                only_on_fake()) {
  CHECK(run(4, 1) == uploads);
  CHECK(run(4, 2) == uploads);
  CHECK(run(4, 1) == finds);
  CHECK(ok(device().counters()).uploaded_bytes == 0);
  CHECK(run(4, 3) == uploads);
  CHECK(run(4, 1) == finds);
  CHECK(run(4, 2) == uploads);
  CHECK(ok(ft_tt::Model::list(device())).size() == 4);
}

TEST_CASE_FIXTURE(Restarts,
                  "no other model is evicted, and what does not fit runs on the CPU" * only_on_fake()) {
  start(4);
  const std::vector<std::string> others{"ggml/mine", "llama"};
  for (const std::string& name : others)
    ok(ft_tt::make_weight(device(), {0, FT_TT_FORMAT_BF16, 256, 256, 1, 0, name.c_str()},
                          rig->random_floats(size_t{256} * 256)));
  CHECK(run(2, 1, 4) == "2 weights uploaded, 0 already staged, 2 on the CPU");
  CHECK(rig->cpu_operations() == 2);
  REQUIRE(rig->warnings.size() == 1);
  CHECK(contains(rig->warnings[0], "the card is full"));
  CHECK(ok(device().info()).dram_free_bytes > ok(device().info()).dram_bytes / 16);
  CHECK(run(2, 1, 4) == "0 weights uploaded, 2 already staged, 2 on the CPU");
  // With a larger cache, as it may be, the model gives up some of its own weights.
  CHECK(run(1, 1, 4) == "0 weights uploaded, 1 already staged, 3 on the CPU");
  for (const std::string& name : others) CHECK(ft_tt::Model::attach(device(), name));
}

TEST_CASE_FIXTURE(Restarts, "a cache that can never fit evicts nothing, and leaves its room to the weights" *
                                only_on_fake()) {
  CHECK(run(4, 1) == uploads);
  start(4);
  PluginRig::Space& space = rig->space(16 * weight_bytes);
  const auto half = [&] { return rig->leaf(space, Role::constant, {32, 16384, 1, 1}, plugin::Type::f16); };
  const std::array halves{half(), half()};
  space.buffer.make_cache({halves[0], halves[1]}, 32);
  CHECK(space.buffer.cache_at(halves[0].memory()) == nullptr);
  CHECK(ok(ft_tt::Model::list(device())).size() == 2);

  const std::vector<plugin::Tensor> weights = load(2, 1);
  rig->new_graph();
  const Node cache = rig->use(halves[0]), row = rig->input({32, 1, 1, 1}, rig->random_floats(32));
  rig->node_into(cache, plugin::Op::set_rows, {row, rig->input({1, 1, 1, 1}, {0}, plugin::Type::i64), cache});
  rig->product(weights[0], rig->input({256, 1, 1, 1}, rig->random_floats(256)));
  rig->run();
  CHECK(rig->engine.card().tally.uploaded == 1);
}

TEST_CASE_FIXTURE(Restarts,
                  "a model in use is not evicted for another in the same process" * only_on_fake()) {
  start(3);
  const std::vector<plugin::Tensor> first = load(1, 2);
  CHECK(multiply(first) == uploads);
  rig->client++;
  CHECK(multiply(load(2, 2)) == "3 weights uploaded, 0 already staged, 1 on the CPU");
  rig->client--;
  multiply(first);
  CHECK(rig->cpu_operations() == 1);
}

TEST_CASE_FIXTURE(Restarts,
                  "weights that release 0.1.0 staged are used, or else evicted first" * only_on_fake()) {
  CHECK(run(5, 1) == uploads);
  CHECK(run(5, 2) == uploads);
  for (const std::string& name : ok(ft_tt::Model::list(device())))
    ok(ft_tt::Model::rename(device(), name, "ggml/" + name.substr(name.size() - 32)));
  CHECK(run(5, 1) == finds);
  CHECK(run(5, 3) == uploads);
  CHECK(run(5, 1) == finds);
  CHECK(ok(ft_tt::Model::list(device())).size() == 4);
}

TEST_CASE_FIXTURE(Restarts, "what a card staged alone is evicted for a list, and the other way round" *
                                only_on_fake()) {
  const std::string alone = cards, list = alone + ";fake:dram=128M,state=" + scratch / "other.dram";
  for (const uint32_t seed : {1, 2, 3}) {
    cards = seed == 2 ? list : alone;
    CHECK(run(2, seed) == uploads);
    CHECK(ok(ft_tt::Model::list(device())).size() == 2);
    CHECK(run(2, seed) == finds);
  }
}

TEST_CASE_FIXTURE(Restarts, "the fullest card of a list keeps its room for scratch" * only_on_fake()) {
  const std::string large = "fake:dram=256M,state=" + scratch / "large.dram";
  uint32_t small = 0;
  SUBCASE("it is the first") { cards += ";" + large; }
  SUBCASE("it is the second") {
    cards = large + ";" + cards;
    small = 1;
  }
  CHECK(run(2, 1, 4) == "2 weights uploaded, 0 already staged, 2 on the CPU");
  const ft_tt_device_info full = ok(device().card_info(small));
  CHECK(full.dram_free_bytes > full.dram_bytes / 16);
  CHECK(full.dram_free_bytes < full.dram_bytes / 16 + (1 << 20));
  CHECK(run(2, 2) == uploads);
  CHECK(ok(ft_tt::Model::list(device())).size() == 2);
}

TEST_CASE_FIXTURE(Restarts,
                  "a list reports as free what its cards can share by their banks" * only_on_fake()) {
  const std::string alone = cards, list = "fake;" + alone + ",board=p100a";
  rig.emplace(list);
  const ft_tt_device_info small = ok(device().card_info(1));
  const uint64_t free_bytes = rig->engine.memory().free_bytes;
  CHECK(free_bytes == (small.dram_bytes - small.dram_bytes / 16) * 15 / 7 - (1 << 20));
  // What the small card staged alone all comes back to that card, but for its padding to seven banks.
  cards = alone + ",board=p100a";
  CHECK(run(2, 1) == uploads);
  ballast.clear();
  rig.reset();
  rig.emplace(list);
  CHECK(free_bytes - rig->engine.memory().free_bytes < weight_bytes / 2);
}

TEST_CASE_FIXTURE(Restarts, "staged weights count as free until a buffer holds them" * only_on_fake()) {
  start(4);
  const plugin::Engine::Memory empty = rig->engine.memory();
  CHECK(empty.total_bytes == ok(device().info()).dram_bytes);
  CHECK(empty.free_bytes == empty.total_bytes - empty.total_bytes / 16 - (1 << 20));
  const std::vector<plugin::Tensor> weights = load(1, 2);
  multiply(weights);
  CHECK(rig->engine.memory().free_bytes == empty.free_bytes - weights[0].buffer->memory().size());
  rig->engine.free(*weights[0].buffer);
  CHECK(rig->engine.memory().free_bytes == empty.free_bytes);
  start(4);
  CHECK(rig->engine.memory().free_bytes == empty.free_bytes);
}

TEST_CASE("a router and an adapter are not quantised, and only a model's weights are staged" *
          only_on_fake()) {
  PluginRig rig{"fake", "bfp4_b"};
  PluginRig::Space& space = rig.space(1 << 20);
  plugin::Tensor router = rig.leaf(space, Role::model, {64, 8, 1, 1});
  router.name = "blk.0.ffn_gate_inp.weight";
  const plugin::Tensor adapter = rig.leaf(space, Role::constant, {64, 8, 1, 1});
  rig.write(adapter, rig.random_floats(adapter.elements()));
  const Node x = rig.input({64, 2, 1, 1}, rig.random_floats(128));
  const std::array products{rig.product(router, x), rig.product(adapter, x),
                            rig.product(rig.leaf(space, Role::model, {64, 8, 1, 1}), x)};
  rig.run();
  CHECK(rig.error_of(*products[0]) < 1e-3);
  CHECK(rig.error_of(*products[1]) < 1e-3);
  CHECK(rig.error_of(*products[2]) > 0.03);
  CHECK(rig.error_of(*products[2]) < 0.3);
  CHECK(ok(ft_tt::Model::list(rig.engine.card().device)).size() == 2);
}

}  // namespace fttt::test
