// A safetensors file: a 64-bit length, that much JSON describing each tensor, then the tensors.
#include <algorithm>
#include <utility>

#include "loader/convert/container.hpp"
#include "loader/convert/json_tree.hpp"
#include "loader/convert/safetensors_types.hpp"
#include "runtime/base/arithmetic.hpp"
#include "runtime/base/text.hpp"

namespace fttt::convert {
namespace {

std::optional<std::vector<uint64_t>> naturals(const JsonTree& array) {
  if (array.kind != JsonTree::Kind::array) return std::nullopt;
  std::vector<uint64_t> numbers;
  for (const JsonTree& item : array.items) {
    if (item.kind != JsonTree::Kind::natural) return std::nullopt;
    numbers.push_back(item.number);
  }
  return numbers;
}

struct ByteRange {
  uint64_t start, end;  // From the end of the header.
  std::string_view tensor;
};

Result<SourceTensor> described_tensor(const JsonTree& record, size_t file_index, uint64_t data_start) {
  const std::string& name = record.key;
  if (name.size() > limits::name_bytes) {
    return fail(Errc::invalid, "a tensor's name has {} bytes; the limit is {}", name.size(),
                limits::name_bytes);
  }
  const std::string& dtype = record["dtype"].text;
  const auto shape = naturals(record["shape"]), offsets = naturals(record["data_offsets"]);
  if (dtype.empty() || !shape || !offsets || offsets->size() != 2 ||
      !checked_add(data_start, offsets->front())) {
    return fail(Errc::invalid, "damaged: tensor {} lacks a valid dtype, shape or data_offsets", quote(name));
  }
  if (shape->size() > limits::rank) {
    return fail(Errc::invalid, "tensor {} has {} dimensions; the limit is {}", quote(name), shape->size(),
                limits::rank);
  }
  const ElementType* type = &safetensors_type(dtype);
  const uint64_t start = offsets->front(), end = offsets->back();
  SourceTensor tensor{name, name, type, {shape->rbegin(), shape->rend()}, {{file_index, data_start + start}}};
  if (shape->empty()) tensor.dims = {1};
  const uint64_t bytes = FT_TRY(stored_bytes(tensor));
  if (type->block_bytes == 0 ? end < start : checked_add(start, bytes) != end) {
    return fail(Errc::invalid, "damaged: tensor {} lies from {} to {}, but its shape needs {} bytes",
                quote(name), start, end, bytes);
  }
  if (type->decode == nullptr)
    tensor.fault = fmt::format("tensor {} has the unsupported type {}", quote(name), quote(dtype));
  return tensor;
}

// The format has no checksum. That the tensors fill the file exactly is the only sign that none has shifted.
Result<void> check_coverage(std::vector<ByteRange> ranges, uint64_t data_start, uint64_t file_bytes) {
  std::ranges::sort(ranges, {}, [](const ByteRange& range) { return std::pair{range.start, range.end}; });
  const uint64_t data_bytes = file_bytes - data_start;
  ByteRange previous{};
  for (const ByteRange& range : ranges) {
    if (range.end > data_bytes) {
      return fail(Errc::invalid,
                  "truncated: it has {} bytes, but tensor {} needs {} from offset {}; download it again",
                  file_bytes, quote(range.tensor), range.end - range.start, data_start + range.start);
    }
    if (range.start == range.end) continue;
    if (range.start < previous.end) {
      return fail(Errc::invalid, "damaged: tensors {} and {} overlap", quote(previous.tensor),
                  quote(range.tensor));
    }
    if (range.start > previous.end) {
      return fail(Errc::invalid,
                  "damaged: the {} bytes before tensor {} belong to no tensor; download it again",
                  range.start - previous.end, quote(range.tensor));
    }
    previous = range;
  }
  if (previous.end == data_bytes) return {};
  return fail(
      Errc::invalid,
      "damaged: it is {} bytes too long for its tensors, as after a badly resumed download; delete it and "
      "download it again",
      data_bytes - previous.end);
}

}  // namespace

Result<std::vector<SourceTensor>> read_safetensors(const InputFile& file, size_t file_index) {
  uint64_t header_bytes = 0;
  FT_TRY(file.read_at(0, std::as_writable_bytes(std::span{&header_bytes, 1})));
  if (header_bytes > limits::json_bytes) {
    return fail(Errc::invalid, "it claims a header of {} bytes; the limit is {}", header_bytes,
                limits::json_bytes);
  }
  const uint64_t data_start = sizeof header_bytes + header_bytes;
  if (data_start > file.size()) {
    return fail(Errc::invalid, "truncated: it has {} bytes, but its header alone needs {}; download it again",
                file.size(), data_start);
  }
  std::string text(header_bytes, '\0');
  FT_TRY(file.read_at(sizeof header_bytes, std::as_writable_bytes(std::span{text})));
  JsonTree header = FT_TRY(parse_json_object(std::exchange(text, {})));

  std::vector<SourceTensor> tensors;
  std::vector<ByteRange> ranges;
  tensors.reserve(std::min<uint64_t>(header.items.size(), limits::tensors));
  for (JsonTree& record : header.items) {
    if (record.key == "__metadata__") continue;
    tensors.push_back(FT_TRY(described_tensor(record, file_index, data_start)));
    const auto& offsets = record["data_offsets"].items;
    ranges.push_back({offsets[0].number, offsets[1].number, record.key});
    record.items = std::vector<JsonTree>{};  // The tensors reuse this memory.
  }
  std::stable_sort(tensors.begin(), tensors.end(),
                   [](auto& a, auto& b) { return a.pieces[0].offset < b.pieces[0].offset; });
  FT_TRY(check_coverage(std::move(ranges), data_start, file.size()));
  return tensors;
}

}  // namespace fttt::convert
