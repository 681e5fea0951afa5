#include "loader/npy/npy.hpp"

#include <numeric>

#include "tests/support/support.hpp"

namespace fttt::npy {
namespace {

using Shape = std::vector<uint64_t>;

std::string saved_by_numpy(const std::string& name) { return test::data_path("npy/" + name); }

template <class Value>
void check_counts_up(const Array<Value>& array, const Shape& shape) {
  std::vector<Value> expected(std::accumulate(shape.begin(), shape.end(), 1, std::multiplies{}));
  std::iota(expected.begin(), expected.end(), 0);
  CHECK(array.shape == shape);
  CHECK(array.values == expected);
}

Result<Array<float>> parse_with_header(const std::string& dictionary) {
  std::string file = std::string{"\x93NUMPY\x01\x00", 8} + static_cast<char>(dictionary.size()) + '\0';
  file += dictionary + std::string(4, '\0');
  return parse_floats(std::as_bytes(std::span{file}));
}

TEST_CASE("every way that NumPy saves a float matrix reads the same") {
  for (const std::string name : {"little-f2", "little-f4", "little-f8", "big-f2", "big-f4", "big-f8",
                                 "fortran", "version-2", "version-3"}) {
    INFO(name);
    check_counts_up(test::must(read_floats(saved_by_numpy(name + ".npy"))), {2, 3});
  }
}

TEST_CASE("other ranks, and integers") {
  check_counts_up(test::must(read_floats(saved_by_numpy("vector.npy"))), {5});
  check_counts_up(test::must(read_floats(saved_by_numpy("scalar.npy"))), {});
  check_counts_up(test::must(read_floats(saved_by_numpy("no-rows.npy"))), {0, 3});
  check_counts_up(test::must(read_int64(saved_by_numpy("int64.npy"))), {2, 3, 4});
  check_counts_up(test::must(read_int64(saved_by_numpy("int64-big-fortran.npy"))), {2, 3, 4});
}

TEST_CASE("written files have NumPy's own bytes") {
  const test::Scratch scratch;
  for (const std::string name : {"little-f4.npy", "vector.npy", "scalar.npy", "no-rows.npy"}) {
    const auto array = test::must(read_floats(saved_by_numpy(name)));
    test::must(write_floats(scratch / name, array.shape, array.values));
    CHECK(test::read_file(scratch / name) == test::read_file(saved_by_numpy(name)));
  }
  const auto cube = test::must(read_int64(saved_by_numpy("int64.npy")));
  test::must(write_int64(scratch / "cube", cube.shape, cube.values));
  CHECK(test::read_file(scratch / "cube") == test::read_file(saved_by_numpy("int64.npy")));
  CHECK_FALSE(write_int64(scratch / "cube", Shape{5}, cube.values).has_value());
}

TEST_CASE("the wrong kind of file is named") {
  for (const auto& [name, cause] : {std::pair{"archive.npz", "an .npz archive"},
                                    {"objects.npy", "pickled Python objects"},
                                    {"structured.npy", "a structured array"},
                                    {"int64.npy", "integers of dtype '<i8'"},
                                    {"make.py", "not a .npy file"}}) {
    CHECK(test::contains(test::error_of(read_floats(saved_by_numpy(name))).message, cause));
  }
  CHECK(test::contains(test::error_of(read_int64(saved_by_numpy("vector.npy"))).message, "not int64"));
}

TEST_CASE("a file cut at any byte is refused") {
  const std::vector<std::byte> file = test::read_file(saved_by_numpy("version-2.npy"));
  for (size_t size = 6; size < file.size(); ++size) {
    const std::vector<std::byte> cut(file.begin(), file.begin() + size);
    REQUIRE(test::contains(test::error_of(parse_floats(cut)).message, "truncated"));
  }
}

TEST_CASE("headers from other writers are read, and impossible ones refused") {
  check_counts_up(test::must(parse_with_header(R"({"shape":(1L,1L),"fortran_order":True,"descr":"f4"})")),
                  {1, 1});
  const std::string start = "{'descr': '<f4', 'fortran_order': False";
  for (const auto& [rest, cause] : {std::pair{"}", "lacks"},
                                    {", 'shape': (-1,)}", "expected a length"},
                                    {", 'shape': (1,", "expected a length"},
                                    {", 'shape': (4294967296, 4294967296)}", "too few"}}) {
    CHECK(test::contains(test::error_of(parse_with_header(start + rest)).message, cause));
  }
}

}  // namespace
}  // namespace fttt::npy
