#include "runtime/pto/tile_file.hpp"

#include "tests/support/support.hpp"

namespace fttt::pto::test {

TEST_CASE("a view's copy keeps undefined elements undefined, and discarding it leaves the parent as it was") {
  constexpr uint32_t rows = 20;
  constexpr uint32_t columns = 24;
  const auto word_at = [](uint32_t row, uint32_t column) {
    return (row + column) % 3 == 0 ? std::nullopt : std::optional{100 * row + column};
  };
  struct Case {
    Layout layout;
    uint32_t offset_cells, size_code, origin_row, origin_column, rows, columns;
  };
  const Operation& tmatmul = *decode({OperationClass::tile_matrix, 0});
  const Operation& tmov = *decode({OperationClass::tile_memory, code::tmov});

  for (const Case& wanted : {Case{Layout::m32, 3, 3, 0, 6, 20, 8}, Case{Layout::n8, 4, 9, 8, 8, 12, 8}}) {
    for (const Operation* operation : {&tmatmul, &tmov}) {
      TileFile tiles;
      const TileDescriptor whole =
          describe_result(Shape{wanted.layout, DType::bf16, rows, columns}, 5, 0).value();
      const Slot parent = tiles.allocate(3, whole).value();
      tiles.find(parent)->payload = Payload{whole};
      for (uint32_t index = 0; index < rows * columns; ++index) {
        tiles.find(parent)->payload.at(index / columns, index % columns) =
            word_at(index / columns, index % columns);
      }

      const Slot slot =
          tiles.materialise(parent, wanted.offset_cells, wanted.size_code, {*operation, 0, {}}).value();
      CHECK(slot == 49);
      Tile& copy = *tiles.find(slot);
      const Layout layout = operation == &tmov ? Layout::row_major : wanted.layout;
      REQUIRE(copy.descriptor.shape == Shape{layout, DType::bf16, wanted.rows, wanted.columns});
      for (uint32_t index = 0; index < wanted.rows * wanted.columns; ++index) {
        const uint32_t row = index / wanted.columns;
        const uint32_t column = index % wanted.columns;
        CHECK(copy.payload.at(row, column) ==
              word_at(wanted.origin_row + row, wanted.origin_column + column));
        copy.payload.at(row, column) = 0;
      }

      tiles.release(slot);
      CHECK(tiles.find(slot) == nullptr);
      CHECK(tiles.find(parent)->descriptor == whole);
      for (uint32_t index = 0; index < rows * columns; ++index) {
        CHECK(tiles.find(parent)->payload.at(index / columns, index % columns) ==
              word_at(index / columns, index % columns));
      }
    }
  }
}

}  // namespace fttt::pto::test
