// Staging one model across several cards.
#include "loader/stage/load.hpp"
#include "runtime/tensor/cut.hpp"
#include "tests/host/stage/memory.hpp"
#include "tests/support/property.hpp"

namespace fttt::test {
namespace {

// One process's view of some cards, which are called by their numbers of banks.
struct OpenList {
  explicit OpenList(const std::vector<Banks*>& cards) : cards{cards}, stores{open()} {}

  std::vector<stage::Stores::Member> open() {
    std::vector<stage::Stores::Member> members;
    members.reserve(cards.size());
    for (Banks* card : cards)
      members.push_back({owned.emplace_back(card->open()).get(), fmt::format("card {}", card->count)});
    return members;
  }

  // Each tensor's tiles, as one card would hold them.
  std::vector<std::vector<std::byte>> tiles_of(const std::string& name) const {
    std::vector<std::vector<std::byte>> all;
    const stage::Staged staged = must(stores.find(name));
    for (const StoredTensor& stored : staged.model->tensors) {
      const Tensor& tensor = stored.tensor;
      std::vector<std::byte>& tiles =
          all.emplace_back(cards[0]->tiles_of(tensor.parts ? tensor.parts->front() : tensor));
      if (!tensor.parts || tensor.shape.kind != TensorShape::Kind::weight) continue;
      tiles.clear();
      for (uint32_t expert = 0; expert < tensor.shape.experts; expert++) {
        for (size_t card = 0; card < cards.size(); card++) {
          const Tensor& part = (*tensor.parts)[card];
          if (part.keep)
            std::copy_n(&cards[card]->tiles_of(part)[expert * part.shape.bytes()], part.shape.bytes(),
                        std::back_inserter(tiles));
        }
      }
    }
    return all;
  }

  std::vector<Banks*> cards;
  std::vector<std::unique_ptr<Store>> owned;
  stage::Stores stores;
};

std::vector<std::vector<std::byte>> tiles_on_one_card(const std::string& path) {
  Banks card;
  const OpenList one{{&card}};
  return one.tiles_of(must(stage::load_artifact(one.stores, path)).model->name);
}

TEST_CASE("a cut covers a weight in whole tiles, in proportion to the banks") {
  check_property(200, [] {
    std::vector<uint32_t> banks(pick(1U, 8));
    for (uint32_t& count : banks) count = pick(1U, 8);
    const TensorShape shape{TensorShape::Kind::weight, tile::Format::bf16, 32, pick(1U, 5000)};
    const Edges edges = edges_of(shape, banks);
    RC_ASSERT(edges.front() == 0U && edges[1] != 0U && edges.back() == shape.columns &&
              std::ranges::is_sorted(edges));
    for (size_t card = 0; card < banks.size(); card++) {
      const double fair = 1.0 * shape.columns * banks[card] / std::reduce(banks.begin(), banks.end());
      RC_ASSERT(edges[card] % 32 == 0U || edges[card] == shape.columns);
      RC_ASSERT(std::abs(edges[card + 1] - edges[card] - fair) < 64);
    }
  });
}

TEST_CASE("the parts of every kind of tensor make up what one card holds") {
  for (const char* name : {"v1", "v2", "v2-ragged", "v2-wide", "v3-experts"}) {
    CAPTURE(name);
    const std::string path = data_path(fmt::format("fttw/valid/{}.fttw", name));
    Banks first{7}, second{8}, third{8};
    must(stage::load_artifact(OpenList{{&first, &second, &third}}.stores, path));
    const OpenList list{{&first, &second, &third}};
    CHECK(list.tiles_of(name) == tiles_on_one_card(path));
    CHECK(must(stage::load_artifact(list.stores, path)).uploaded_bytes == 0);
  }
}

TEST_CASE("another order, another card or a shorter list gets a message that names the card") {
  Banks first{3}, second{4}, third{5}, stranger{6};
  const std::string path = data_path("fttw/valid/v2-wide.fttw");
  must(stage::load_artifact(OpenList{{&first, &second, &third}}.stores, path));
  const auto refusal = [](const std::vector<Banks*>& cards) {
    return error_of(OpenList{cards}.stores.find("v2-wide")).message;
  };
  CHECK(contains(refusal({&first, &third, &second}), "card 5 has part 3 of 3"));
  CHECK(contains(refusal({&first, &stranger, &third}), "card 6 lacks its part"));
  CHECK(contains(refusal({&first, &second}), "card 3 has part 1 of 3"));
  CHECK(contains(refusal({&second}), "v2-wide (part 2 of 3"));
  CHECK(OpenList{{&first, &second}}.stores.models().at(0)->damaged());

  // Parts of two stagings never pass for one model.
  Banks other_first{2}, other_third{1};
  must(stage::load_artifact(OpenList{{&other_first, &stranger, &other_third}}.stores, path));
  CHECK(contains(refusal({&first, &stranger, &third}), "card 6 lacks its part"));
}

TEST_CASE("staging replaces a copy on one card; renaming and unloading reach every card") {
  Banks first{3}, second{4};
  const std::string path = data_path("fttw/valid/v2-wide.fttw");
  must(stage::load_artifact(*second.open(), path));
  const OpenList list{{&first, &second}};
  CHECK(contains(error_of(list.stores.find("v2-wide")).message, "card 4 alone"));
  must(stage::load_artifact(list.stores, path));
  must(list.stores.rename("v2-wide", "wide"));
  CHECK(list.tiles_of("wide") == tiles_on_one_card(path));
  CHECK(list.stores[1].models().size() == 1);
  must(list.stores.remove("wide"));
  CHECK(list.stores.sum(&Store::free_bytes) == list.stores.sum(&Store::total_bytes));
  CHECK(error_of(list.stores.remove("wide")).code == Errc::not_found);
}

TEST_CASE("a model that one card has no room for is refused before any write") {
  Banks first{3}, second{4, 1024};
  const OpenList list{{&first, &second}};
  const Error error = error_of(stage::load_artifact(list.stores, data_path("fttw/valid/v2-wide.fttw")));
  CHECK(error.code == Errc::no_memory);
  CHECK(error.message.starts_with("card 4: "));
  CHECK(first.bytes_written == 0);
}

TEST_CASE("a load cut at each step of either card leaves the old model or the new one, whole") {
  const Scratch scratch;
  const std::string earlier = scratch / "earlier.fttw", later = scratch / "later.fttw";
  must(fttw::write(earlier, std::vector{random_matrix("w", {40, 100}, 1)}));
  must(fttw::write(later, std::vector{random_matrix("w", {40, 100}, 2)}));
  const auto old_tiles = tiles_on_one_card(earlier), new_tiles = tiles_on_one_card(later);
  for (const std::string name : {"another", "earlier"}) {
    stage::LoadOptions options;
    options.name = name;
    for (const size_t cut : {0, 1}) {
      uint32_t olds = 0;
      // Past the commit, the old parts are still being removed.
      for (uint32_t steps = 0, news = 0; news < 12; steps++) {
        Banks first{2}, second{3};
        const std::vector cards{&first, &second};
        must(stage::load_artifact(OpenList{cards}.stores, earlier));
        bool done = false;
        {
          const OpenList dying{cards};
          cards[cut]->cut_after(steps, steps);
          done = stage::load_artifact(dying.stores, later, options).has_value();
        }
        const OpenList list{cards};
        const bool committed = list.stores.find(name) && list.tiles_of(name) == new_tiles;
        (committed ? news : olds)++;
        CHECK((committed || !done));
        CHECK(list.stores.models().size() == (committed && name == "another" ? 2 : 1));
        if (!committed || name == "another") CHECK(list.tiles_of("earlier") == old_tiles);
        must(list.stores.remove_leftovers("earlier"));
        if (name == "earlier") CHECK(list.stores[0].models().size() + list.stores[1].models().size() == 2);
        must(stage::load_artifact(list.stores, later, options));
        CHECK(list.tiles_of(name) == new_tiles);
        CHECK(list.stores[1].models().size() == list.stores.models().size());
      }
      CHECK(olds > 3);
    }
  }
}

}  // namespace
}  // namespace fttt::test
