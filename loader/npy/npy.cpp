#include "loader/npy/npy.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cstring>

#include "loader/npy/header.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/file.hpp"
#include "runtime/base/text.hpp"
#include "runtime/tile/half.hpp"

namespace fttt::npy {
namespace {

std::optional<uint64_t> element_count(std::span<const uint64_t> shape) {
  std::optional<uint64_t> count = 1;
  for (const uint64_t extent : shape) count = checked_mul(count, extent);
  return count;
}

// The descriptor without its byte order, such as "f4".
std::string_view type_of(const Description& description) {
  const std::string_view descriptor = description.descriptor;
  return descriptor.substr(descriptor.find_first_of("<>|=") == 0 ? 1 : 0);
}

Failure wrong_type(const Description& description, std::string_view wanted, std::string_view remedy) {
  const std::string_view type = type_of(description);
  if (type.starts_with('O')) {
    return fail(Errc::invalid, "it holds pickled Python objects, not numbers; save an array of {}", wanted);
  }
  constexpr std::pair<char, std::string_view> kinds[] = {{'i', "integers"}, {'u', "unsigned integers"},
                                                         {'f', "floats"},   {'c', "complex numbers"},
                                                         {'b', "booleans"}, {'U', "text"},
                                                         {'S', "text"},     {'V', "raw bytes or bfloat16"}};
  std::string_view held = "values";
  for (const auto& [letter, name] : kinds) {
    if (type.starts_with(letter)) held = name;
  }
  return fail(Errc::invalid, "it holds {} of dtype {}, not {}; convert it with .astype(numpy.{})", held,
              quote(description.descriptor), wanted, remedy);
}

template <class Value>
std::vector<Value> fortran_to_c(const std::vector<Value>& values, std::vector<uint64_t> shape) {
  std::erase(shape, 1);
  std::vector<uint64_t> strides(shape.size(), 1), index(shape.size());
  for (size_t axis = shape.size(); axis > 1; --axis) strides[axis - 2] = strides[axis - 1] * shape[axis - 1];

  std::vector<Value> reordered(values.size());
  uint64_t at = 0;
  for (const Value value : values) {
    reordered[at] = value;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      at += strides[axis];
      if (++index[axis] < shape[axis]) break;
      at -= strides[axis] * std::exchange(index[axis], 0);
    }
  }
  return reordered;
}

template <class Stored, class Value, class Convert>
Result<Array<Value>> load(const Description& description, Convert convert) {
  const auto bytes = checked_mul(element_count(description.shape), sizeof(Stored));
  if (!bytes || *bytes > description.data.size()) {
    return fail(Errc::invalid, "truncated: {} bytes of data are too few for shape {} of {}",
                description.data.size(), to_string(description.shape), quote(description.descriptor));
  }
  const bool big_endian = description.descriptor.starts_with('>');
  Array<Value> array{description.shape, std::vector<Value>(*bytes / sizeof(Stored))};
  for (size_t i = 0; i < array.values.size(); ++i) {
    std::array<std::byte, sizeof(Stored)> stored;
    std::memcpy(stored.data(), &description.data[i * sizeof stored], sizeof stored);
    if (big_endian) std::reverse(stored.begin(), stored.end());
    array.values[i] = convert(std::bit_cast<Stored>(stored));
  }
  if (description.fortran_order) array.values = fortran_to_c(array.values, array.shape);
  return array;
}

// Reads on until there are `wanted` bytes, or the file ends. Memory follows what arrives, not what is
// claimed.
Result<void> read_up_to(uint64_t wanted, int fd, const std::string& path, std::string& bytes) {
  std::array<char, 65536> block;
  while (bytes.size() < wanted) {
    const ssize_t count = read(fd, block.data(), block.size());
    if (count == 0) break;
    if (count < 0 && errno != EINTR) return file_failure("read", path, errno);
    if (count > 0) bytes.append(block.data(), count);
  }
  return {};
}

// The start of a file or a pipe: its header and, if that describes numbers that can be read, their bytes.
Result<std::string> read_array_bytes(const std::string& path) {
  const Descriptor file = FT_TRY(Descriptor::open(path, O_RDONLY | O_NOCTTY));
  std::string bytes;
  FT_TRY(read_up_to(2 * max_header_bytes, file.get(), path, bytes));
  const auto description = parse_header(std::as_bytes(std::span{bytes}));
  if (!description) return bytes;
  constexpr std::array<std::string_view, 5> readable{"f2", "f4", "f8", "i8", "u8"};
  const std::string_view type = type_of(*description);
  if (std::ranges::count(readable, type) == 0) return bytes;
  const auto data_bytes = checked_mul(element_count(description->shape), type.back() - '0');
  const auto end = checked_add(data_bytes, bytes.size() - description->data.size());
  FT_TRY(read_up_to(end.value_or(0), file.get(), path, bytes));
  return bytes;
}

template <class Value>
Result<Array<Value>> read_with(const std::string& path,
                               Result<Array<Value>> parse(std::span<const std::byte>)) {
  const std::string bytes = FT_TRY(read_array_bytes(path));
  auto array = parse(std::as_bytes(std::span{bytes}));
  if (!array) return in_context(printable(path), array.error());
  return array;
}

template <class Value>
Result<void> save(const std::string& path, std::string_view descriptor, std::span<const uint64_t> shape,
                  std::span<const Value> values) {
  if (shape.size() > max_rank || element_count(shape) != values.size()) {
    return fail(Errc::invalid, "cannot write {} values with shape {}", values.size(), to_string(shape));
  }
  OutputFile file = FT_TRY(OutputFile::create(path));
  FT_TRY(file.write(header_for(descriptor, shape)));
  FT_TRY(file.write(std::as_bytes(values)));
  return file.commit();
}

}  // namespace

Result<Array<float>> parse_floats(std::span<const std::byte> file) {
  const Description description = FT_TRY(parse_header(file));
  const std::string_view type = type_of(description);
  const auto narrow = [](auto value) { return static_cast<float>(value); };
  if (type == "f2") return load<uint16_t, float>(description, tile::from_fp16);
  if (type == "f4") return load<float, float>(description, narrow);
  if (type == "f8") return load<double, float>(description, narrow);
  return wrong_type(description, "float16, float32 or float64", "float32");
}

Result<Array<int64_t>> parse_int64(std::span<const std::byte> file) {
  const Description description = FT_TRY(parse_header(file));
  const std::string_view type = type_of(description);
  if (type != "i8" && type != "u8") return wrong_type(description, "int64", "int64");
  return load<int64_t, int64_t>(description, [](int64_t value) { return value; });
}

Result<Array<float>> read_floats(const std::string& path) { return read_with(path, parse_floats); }

Result<Array<int64_t>> read_int64(const std::string& path) { return read_with(path, parse_int64); }

Result<void> write_floats(const std::string& path, std::span<const uint64_t> shape,
                          std::span<const float> values) {
  return save(path, "<f4", shape, values);
}

Result<void> write_int64(const std::string& path, std::span<const uint64_t> shape,
                         std::span<const int64_t> values) {
  return save(path, "<i8", shape, values);
}

}  // namespace fttt::npy
