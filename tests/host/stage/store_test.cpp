#include <set>
#include <thread>

#include "loader/stage/weight.hpp"
#include "tests/host/stage/memory.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

Result<Tensor> stage_one_tile(Store& store, const std::string& name, float value = 1) {
  return stage::make_weight(store, {.inputs = 1, .outputs = 1, .name = name}, std::span{&value, 1});
}

std::set<std::string> names_in(const Store& store) {
  std::set<std::string> names;
  for (const auto& model : store.models()) names.insert(model->name);
  return names;
}

}  // namespace

TEST_CASE("a blank card has no models, and opening it writes nothing") {
  Banks banks;
  const auto store = banks.open();
  must(store->health());
  CHECK(error_of(store->find("llama")).code == Errc::not_found);
  CHECK(error_of(store->remove("llama")).code == Errc::not_found);
  must(store->allocate(64));
  CHECK(banks.bytes_written == 0);
}

TEST_CASE("an unloaded model keeps its DRAM while a tensor is held, and then the space is reused") {
  Banks banks;
  const auto store = banks.open();
  std::optional<Tensor> held = must(stage_one_tile(*store, "a"));
  const uint32_t address = held->address;
  must(store->remove("a"));
  CHECK(must(store->allocate(64)).address != address);
  held.reset();
  CHECK(store->free_bytes() == store->total_bytes());
  CHECK(must(stage_one_tile(*store, "b")).address == address);
}

TEST_CASE("a later process allocates around staged models, and transient DRAM is free again") {
  Banks banks{8, 4096};
  {
    const auto store = banks.open();
    const DramAllocation transient = must(store->allocate(1024));
    must(stage_one_tile(*store, "a"));
  }
  const auto store = banks.open();
  CHECK(store->free_bytes() == 8 * (4096 - 1088));
  const Error error = error_of(store->allocate(2048));
  CHECK(error.code == Errc::no_memory);
  CHECK(contains(error.message, "3008 are free, at most 1984 in one run"));
}

TEST_CASE("bad model names are refused before any write") {
  Banks banks;
  const auto store = banks.open();
  for (const std::string& name : {std::string{}, std::string(256, 'x'), std::string{"a\nb"}}) {
    CHECK(error_of(stage_one_tile(*store, name)).code == Errc::invalid);
  }
  CHECK(banks.bytes_written == 0);
  must(stage_one_tile(*store, std::string(255, 'x')));
  must(banks.open()->find(std::string(255, 'x')));
}

TEST_CASE("thousands of single commits each write little, and churn does not make opening read more") {
  Banks banks;
  auto store = banks.open();
  const StoredTensor stored{.name = "weight",
                            .tensor = must(store->allocate(TensorShape{.rows = 1, .columns = 1}))};
  for (int index = 0; index < 2000; ++index)
    must(store->commit({fmt::format("ggml/{:032}", index), 0, {stored}}));
  CHECK(banks.bytes_written < 2000 * 200);
  for (int index = 10; index < 2000; ++index) must(store->remove(fmt::format("ggml/{:032}", index)));
  CHECK(banks.bytes_written < 4000 * 200);

  const auto names = names_in(*store);
  banks.bytes_read = 0;
  CHECK(names_in(*banks.open()) == names);
  CHECK(names.size() == 10);
  CHECK(banks.bytes_read < 32 << 10);
}

TEST_CASE("a full directory refuses a model, and still lets one be removed") {
  Banks banks;
  const auto store = banks.open();
  const StoredTensor stored{.name = std::string(252, 'n'),
                            .tensor = must(store->allocate(TensorShape{.rows = 1, .columns = 1}))};
  const std::vector<StoredTensor> half(7182, stored);  // Of 292 bytes each: two leave 8 of the 4 MiB.
  must(store->commit({"a", 0, {half.begin(), half.end() - 1}}));
  must(store->commit({"b", 0, half}));
  CHECK(error_of(store->commit({"c", 0, {stored}})).code == Errc::no_memory);
  must(store->remove("a"));
  must(store->commit({"c", 0, {stored}}));
  CHECK(names_in(*banks.open()) == std::set<std::string>{"b", "c"});
}

TEST_CASE("the first commit on a blank card, cut anywhere, is never taken for damage") {
  check_property(200, [] {
    Banks banks{3};
    const auto store = banks.open();
    const uint32_t writes = pick(0U, 13);
    banks.cut_after(writes, *any_bits());
    static_cast<void>(stage_one_tile(*store, "a"));
    RC_ASSERT(banks.open()->health().has_value());
  });
}

TEST_CASE("random commits and removals, cut anywhere, leave the models before or the models after") {
  const auto any_step = rc::gen::tuple(between('a', 'd'), between(0, 1), between(0U, 13), any_bits());
  int cuts = 0;
  check_property(8, [&] {
    Banks banks{3};
    std::set<std::string> names;
    using Steps = std::vector<std::tuple<char, int, uint32_t, uint32_t>>;
    for (const auto& [letter, remove, writes, seed] :
         *rc::gen::resize(200, rc::gen::container<Steps>(any_step))) {
      // Long names make the log outgrow its slack, so that cuts also fall in its rewrites.
      const std::string name(250, letter);
      const bool removing = names.contains(name) && remove == 1;
      std::set<std::string> after = names;
      removing ? void(after.erase(name)) : void(after.insert(name));

      auto store = banks.open();
      banks.cut_after(writes, seed);
      const bool done =
          removing ? store->remove(name).has_value() : stage_one_tile(*store, name, seed % 1000).has_value();
      cuts += done ? 0 : 1;
      store = banks.open();
      RC_ASSERT(store->health().has_value());
      if (done || names_in(*store) != names) RC_ASSERT(names_in(*store) == after);
      for (const auto& model : store->models()) RC_ASSERT(banks.verify(*store, *model).has_value());
      names = names_in(*store);
    }
  });
  CHECK(cuts > 150);
}

TEST_CASE("after a failed commit nothing more is allocated, as the card may have taken it") {
  Banks banks;
  const auto store = banks.open();
  banks.cut_after(1, 0);
  error_of(store->commit({"a", 0, {}}));
  CHECK(contains(error_of(store->allocate(64)).message, "open it again"));
}

TEST_CASE("rebuilding a lost directory never revives its models, wherever it is cut") {
  for (uint32_t steps = 0; steps < 30; ++steps) {
    Banks banks{4};
    must(stage_one_tile(*banks.open(), "lost"));
    banks.flip_bit(1, 0x1'0000);
    const auto store = banks.open();
    banks.cut_after(steps, steps);
    const bool done = stage_one_tile(*store, "new").has_value();
    CHECK_FALSE(banks.open()->find("lost"));
    if (done) must(banks.open()->find("new"));
  }
}

TEST_CASE("threads stage, find and unload at once" * doctest::test_suite("threads")) {
  Banks banks;
  const auto store = banks.open();
  std::atomic<int> failures = 0;
  {
    std::vector<std::jthread> threads(4);
    for (size_t thread = 0; thread < threads.size(); ++thread) {
      threads[thread] = std::jthread{[&, thread] {
        for (int index = 0; index < 40; ++index) {
          const std::string name = fmt::format("{}.{}", thread, index);
          if (!stage_one_tile(*store, name, index) || !store->find(name)) ++failures;
          if (index % 2 == 0 && !store->remove(name)) ++failures;
        }
      }};
    }
  }
  CHECK(failures == 0);
  const auto reopened = banks.open();
  CHECK(reopened->models().size() == 80);
  for (const auto& model : reopened->models()) must(banks.verify(*reopened, *model));
}

}  // namespace fttt::test
