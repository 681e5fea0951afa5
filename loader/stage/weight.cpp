#include "loader/stage/weight.hpp"

#include <cmath>
#include <deque>

#include "loader/stage/upload.hpp"
#include "runtime/device/store/placement.hpp"
#include "runtime/tensor/cut.hpp"
#include "runtime/tile/codec.hpp"

namespace fttt::stage {
namespace {

Result<TensorShape> shape_of_weight(const WeightSpec& spec) {
  if (spec.format != tile::Format::bf16 && spec.format != tile::Format::bfp8 &&
      spec.format != tile::Format::bfp4) {
    return fail(Errc::invalid, "a weight's format is BF16 (1), BFP8_B (2) or BFP4_B (3), not {}",
                static_cast<uint32_t>(spec.format));
  }
  if (spec.inputs == 0 || spec.outputs == 0 || spec.experts == 0) {
    return fail(Errc::invalid, "a weight of {} inputs, {} outputs and {} experts is empty", spec.inputs,
                spec.outputs, spec.experts);
  }
  return TensorShape{.kind = TensorShape::Kind::weight,
                     .format = spec.format,
                     .rows = spec.inputs,
                     .columns = spec.outputs,
                     .experts = spec.experts};
}

Failure not_finite(std::span<const float> strip, uint32_t inputs, uint32_t expert, uint32_t first_row) {
  const auto is_bad = [](float value) { return !std::isfinite(tile::from_bf16(tile::to_bf16(value))); };
  const size_t at = std::min<size_t>(std::ranges::find_if(strip, is_bad) - strip.begin(), strip.size() - 1);
  return fail(Errc::invalid,
              "the weight from input {} to output {} of expert {} is {}, which is not finite in bf16",
              at % inputs, first_row + at / inputs, expert, strip[at]);
}

Result<Tensor> place_weight(Store& store, const TensorShape& shape, bool is_staged) {
  const auto bytes = checked_mul(checked_bytes_per_bank(shape, store.banks()), store.banks());
  if (is_staged) FT_TRY(store.make_room_to_stage(bytes.value_or(UINT64_MAX)));
  return store.allocate(shape);
}

// One tile column at a time, so memory does not grow with N.
Result<void> pack_and_upload(const WeightSpec& spec, const RowSource& source, const Edges& edges,
                             std::deque<Upload>& uploads) {
  std::vector<float> strip(size_t{std::min(tile::side, spec.outputs)} * spec.inputs);
  std::vector<std::byte> tiles(tile::packed_bytes(spec.format, tile::side, spec.inputs));
  for (uint32_t expert = 0; expert < spec.experts; ++expert) {
    for (uint64_t row = 0; row < spec.outputs; row += tile::side) {
      const uint32_t rows = std::min<uint64_t>(tile::side, spec.outputs - row);
      FT_TRY(source(uint64_t{expert} * spec.outputs + row, rows, strip.data()));
      const tile::MatrixView<const float> view{strip.data(), rows, spec.inputs, spec.inputs};
      if (tile::pack(spec.format, tile::Layout::n_major, view, tiles.data()).non_finite) {
        return not_finite(std::span{strip}.first(size_t{rows} * spec.inputs), spec.inputs, expert, row);
      }
      FT_TRY(uploads[std::ranges::upper_bound(edges, row) - edges.begin() - 1].append(tiles));
    }
  }
  return {};
}

}  // namespace

Result<Tensor> make_weight(const Stores& stores, const WeightSpec& spec, const RowSource& source) {
  const TensorShape shape = FT_TRY(shape_of_weight(spec));
  std::vector<StoredModel> parts(stores.size(),
                                 {.name = spec.name.value_or(""), .flags = 0, .tensors = {StoredTensor{}}});
  for (StoredModel& part : parts) part.tensors.front().name = weight_tensor_name;
  if (spec.name) FT_TRY(stores.check_record(parts));

  std::vector<Tensor> tensors(stores.size());
  std::deque<Upload> uploads;
  for (uint32_t card = 0; card < stores.size(); card++) {
    const TensorShape own = part_of(shape, stores.banks(), card);
    if (own.tiles() != 0)
      tensors[card] = FT_TRY(stores.on(card, place_weight(stores[card], own, spec.name.has_value())));
    uploads.emplace_back(stores[card], tensors[card]);
  }
  Result<void> uploaded = pack_and_upload(spec, source, edges_of(shape, stores.banks()), uploads);
  for (uint32_t card = 0; card < stores.size(); card++) uploaded = flush_after(stores[card], uploaded);
  FT_TRY(uploaded);

  for (uint32_t card = 0; card < stores.size(); card++) {
    StoredTensor& stored = parts[card].tensors.front();
    stored.tensor = tensors[card];
    stored.source_hash = stored.content_hash = uploads[card].content_hash();
    if (!stored.tensor.keep) parts[card].tensors.clear();
  }
  return FT_TRY(spec.name ? stores.commit(std::move(parts)) : stores.join(std::move(parts)))
      .model->tensors.front()
      .tensor;
}

Result<Tensor> make_weight(const Stores& stores, const WeightSpec& spec, std::span<const float> values) {
  FT_TRY(shape_of_weight(spec));
  if (checked_mul(uint64_t{spec.experts} * spec.outputs, spec.inputs) != values.size()) {
    return fail(Errc::invalid, "{} values were given for {} experts of {} outputs by {} inputs",
                values.size(), spec.experts, spec.outputs, spec.inputs);
  }
  return make_weight(stores, spec, [&](uint64_t first, uint32_t rows, float* out) -> Result<void> {
    std::ranges::copy(values.subspan(first * spec.inputs, size_t{rows} * spec.inputs), out);
    return {};
  });
}

}  // namespace fttt::stage
