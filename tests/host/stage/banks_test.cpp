// Models staged on one set of working banks, and a card that comes up with another.
#include <random>

#include "loader/stage/attach.hpp"
#include "loader/stage/weight.hpp"
#include "runtime/device/store/journal.hpp"
#include "tests/host/stage/memory.hpp"
#include "tests/support/support.hpp"

namespace fttt::test {
namespace {

using BankSet = std::vector<uint32_t>;  // Physical banks, in the order of their numbers.

// Four physical banks with room for 64 tiles each, of which any can be made to work in any order.
class Board {
 public:
  static constexpr uint32_t tile_bytes = 2048;
  static constexpr uint32_t heap_bytes = 64 * tile_bytes;

  // After `writes` writes, the store's process is dead.
  std::unique_ptr<Store> open(const BankSet& working, uint64_t writes = UINT64_MAX) {
    return must(Store::open(std::make_unique<View>(banks_, working, writes)));
  }

  // Whether the model can be attached. If so, every byte of it must be right.
  bool attaches(const BankSet& working, const std::string& name) {
    const auto store = open(working);
    const auto attached = stage::Attached::to(*store, name);
    if (!attached) return false;
    View view{banks_, working, 0};
    must(stage::verify(*store, attached->model(), std::bind_front(&View::read, &view), {}));
    return true;
  }

  // Takes that much of each bank, as a launch's scratch space does, and fills it.
  Result<DramAllocation> scribble(Store& store, const BankSet& working, uint32_t bytes) {
    DramAllocation allocation = FT_TRY(store.allocate(bytes));
    for (const uint32_t bank : working)
      banks_.poke(bank, allocation.address, std::vector(bytes, std::byte{0x5A}));
    return allocation;
  }

 private:
  class View final : public Dram {
   public:
    View(Banks& banks, BankSet working, uint64_t writes)
        : banks_{banks}, working_{std::move(working)}, writes_{writes} {}

    uint32_t banks() const override { return working_.size(); }
    uint64_t bank_bytes() const override { return Journal::end_address + heap_bytes; }
    Result<void> read(uint32_t bank, uint32_t address, std::span<std::byte> out) override {
      std::ranges::copy(banks_.peek(working_.at(bank), address, out.size()), out.begin());
      return {};
    }
    Result<void> write(uint32_t bank, uint32_t address, std::span<const std::byte> bytes) override {
      if (writes_ == 0) return fail(Errc::no_device, "cut");
      --writes_;
      banks_.poke(working_.at(bank), address, bytes);
      return {};
    }
    Result<void> flush() override { return {}; }

   private:
    Banks& banks_;
    BankSet working_;
    uint64_t writes_;
  };

  Banks banks_{4};
};

// That many tiles in each bank.
Result<Tensor> stage_tiles(Store& store, const std::string& name, uint32_t tiles, float value = 1) {
  const uint32_t inputs = tile::side * tiles;
  const uint32_t outputs = tile::side * store.banks();
  const std::vector<float> values(size_t{inputs} * outputs, value);
  return stage::make_weight(
      store, {.format = tile::Format::bf16, .inputs = inputs, .outputs = outputs, .name = name}, values);
}

const std::vector<BankSet> bank_sets{{0, 1, 2, 3}, {0, 1, 3}, {1, 2, 3}, {0, 2, 3}, {2, 3, 0}};

}  // namespace

TEST_CASE("a model survives transient use, and a load that is cut short, on every other set of banks") {
  for (const BankSet& home : bank_sets) {
    for (const BankSet& other : bank_sets) {
      if (home == other) continue;
      Board board;
      must(stage_tiles(*board.open(home), "m", 20));
      {
        const auto store = board.open(other);
        CHECK(error_of(store->find("m")).code == Errc::stale);
        must(board.scribble(*store, other, 44 * Board::tile_bytes));
        CHECK(error_of(stage_tiles(*store, "too large", 65)).code == Errc::no_memory);
      }
      const stage::RowSource failing = [](uint64_t first, uint32_t rows, float* out) -> Result<void> {
        if (first >= 96) return fail(Errc::canceled, "cut");
        std::fill_n(out, size_t{rows} * 256, 2.0F);
        return {};
      };
      const stage::WeightSpec cut{.format = tile::Format::bf16, .inputs = 256, .outputs = 128, .name = "cut"};
      CHECK(error_of(stage::make_weight(*board.open(other), cut, failing)).code == Errc::canceled);
      CHECK(board.attaches(home, "m"));
    }
  }
}

TEST_CASE("DRAM that is set aside goes to a model that needs it, and to nothing else") {
  Board board;
  must(stage_tiles(*board.open({0, 1, 2, 3}), "old", 40));
  const auto store = board.open({0, 1, 3});
  CHECK(store->set_aside_bytes() == 3 * 40 * Board::tile_bytes);
  CHECK(contains(error_of(store->allocate(25 * Board::tile_bytes)).message, "until a model is staged"));
  must(stage_tiles(*store, "new", 60, 2));
  CHECK(store->set_aside_bytes() == 0);
  CHECK(store->free_bytes() == 3 * 4 * Board::tile_bytes);
  CHECK(board.attaches({0, 1, 3}, "new"));
  CHECK_FALSE(board.attaches({0, 1, 2, 3}, "old"));
}

TEST_CASE("with the directory's own bank missing, just the models that were hit count as damaged, for good") {
  const BankSet all{0, 1, 2, 3};
  const BankSet rest{1, 2, 3};
  Board board;
  must(stage_tiles(*board.open(all), "low", 20));
  must(stage_tiles(*board.open(all), "high", 20));
  must(board.scribble(*board.open(rest), rest, 24 * Board::tile_bytes + 64));
  must(board.scribble(*board.open(rest), rest, 64));  // A later, smaller use does not hide it.
  CHECK(board.attaches(all, "low"));
  CHECK_FALSE(board.attaches(all, "high"));
  must(stage_tiles(*board.open(all), "top", 24));
  CHECK(board.attaches(all, "top"));
  CHECK_FALSE(board.attaches(all, "high"));
}

TEST_CASE("whatever happens on whichever banks, a model that attaches has its own bytes") {
  std::mt19937 random{12};
  int attached = 0;
  for (int card = 0; card < 30; ++card) {
    Board board;
    for (int step = 0; step < 10; ++step) {
      const BankSet& working = bank_sets[random() % bank_sets.size()];
      const auto store = board.open(working, random() % 2 == 0 ? random() % 24 : UINT64_MAX);
      const uint32_t tiles = 1 + random() % (random() % 2 == 0 ? 8 : 60);
      if (random() % 2 == 0) {
        static_cast<void>(board.scribble(*store, working, tiles * Board::tile_bytes));
      } else if (stage_tiles(*store, "m", tiles, static_cast<float>(step + 1))) {
        CHECK(board.attaches(working, "m"));
      }
      for (const BankSet& banks : bank_sets) attached += board.attaches(banks, "m") ? 1 : 0;
    }
  }
  CHECK(attached > 100);
}

}  // namespace fttt::test
