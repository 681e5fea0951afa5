#include "integrations/ggml/core/feeds.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

// A plan is compiled for each width of mask, so widths are powers of two from this one on.
constexpr uint32_t narrowest_mask = 256;

// ggml's CPU code would end the process at such an index, so this is no refusal.
uint32_t checked_index(int64_t index, size_t count) {
  if (index < 0 || static_cast<size_t>(index) >= count)
    raise(FT_TT_ERROR, "an index is {}, but its tensor has {} rows", index, count);
  return index;
}

// The positions up to the last one that a row of the mask does not hide.
template <class Bits>
size_t visible_length(const std::byte* row, size_t positions, Bits minus_infinity) {
  while (positions != 0 &&
         std::memcmp(row + (positions - 1) * sizeof(Bits), &minus_infinity, sizeof(Bits)) == 0)
    positions--;
  return positions;
}

void copy_to_cache(const AttentionFeed::Copied& copied, uint32_t slot, uint32_t positions) {
  const size_t head_size = copied.keys.counts[0], heads = copied.keys.counts[2];
  const size_t padded = round_up(head_size, tile_side);
  const auto floats_of = [&](const Layout& half) {
    std::vector<float> floats(positions * heads * padded);
    for (size_t head = 0; head < positions * heads; head++) {
      read_floats(half.type, half.at(0, head / heads, head % heads, slot), half.stride_bytes[0],
                  {&floats[head * padded], head_size});
    }
    return floats;
  };
  or_throw(ft_tt::write_cache(*copied.cache, {slot, 0, positions}, floats_of(copied.keys),
                              floats_of(copied.values)));
}

}  // namespace

// In FP32, and with each angle taken from the one before, since that is how ggml rounds them. At large
// positions exact angles would differ from those by more than the card's own error.
void AnglesFeed::operator()(Launch& launch) const {
  const size_t width = launch.recipe()[input].columns, partner = rope.halves ? width / 2 : 1;
  const float ratio = std::pow(rope.base, -2.0F / static_cast<float>(rope.turning));
  const float ramp_length = std::max(0.001F, rope.ramp_end - rope.ramp_begin);
  const float magnitude =
      rope.magnitude * (rope.extrapolation != 0 ? 1 + 0.1F * std::log(1 / rope.position_scale) : 1);
  float* const table = launch.input(input, rows);
  for (size_t row = 0; row < rows; row++) {
    auto unscaled = static_cast<float>(positions.index_at(row % tokens));
    for (size_t pair = 0; pair < width / 2; pair++, unscaled *= ratio) {
      float* const first = table + row * width + (rope.halves ? pair : 2 * pair);
      first[0] = 1;
      first[partner] = 0;
      if (pair >= rope.turning / 2) continue;
      float divisor = 1;
      if (divisors) std::memcpy(&divisor, divisors->at(pair), sizeof divisor);
      const float along_ramp =
          std::clamp((static_cast<float>(pair) - rope.ramp_begin) / ramp_length, 0.0F, 1.0F);
      const float share = rope.extrapolation * (1 - along_ramp), own = unscaled / divisor;
      const float angle = rope.position_scale * own * (1 - share) + own * share;
      first[0] = magnitude * std::cos(angle);
      first[partner] = magnitude * std::sin(angle);
    }
  }
}

void PickFeed::operator()(Launch& launch) const {
  for (size_t row = 0; row < indices.counts[0]; row++) {
    const uint32_t index = checked_index(indices.index_at(row), table_rows);
    if (scalars != 0) launch.scalars(scalars)[row] = index;
  }
}

void AppendFeed::operator()(Launch& launch) const {
  const std::span<uint32_t> row_slots = launch.scalars(slots), row_lengths = launch.scalars(lengths);
  const size_t rows = key_cells.counts[0];
  for (size_t row = 0; row < rows; row++) {
    const uint32_t cell = checked_index(key_cells.index_at(row), cells);
    if (checked_index(value_cells.index_at(row), cells) != cell)
      raise(FT_TT_ENOTSUP, "a token's key and value go to different cells of the cache");
    row_slots[row] = cell / positions;
    row_lengths[row] = cell % positions + 1;
  }
  for (size_t first = 0, end = 1; first < rows; first = end++) {
    while (end < rows && row_slots[end] == row_slots[first] && row_lengths[end] == row_lengths[end - 1] + 1)
      end++;
    for (Cache* cache : caches)
      cache->note_append(row_slots[first], row_lengths[first] - 1, row_lengths[end - 1]);
  }
}

const std::byte* AttentionFeed::mask_row(size_t row) const {
  return mask->at(0, row % tokens, 0, row / tokens % mask->counts[3]);
}

// True if the lengths say all that the mask does.
bool AttentionFeed::find_lengths(std::span<uint32_t> found) const {
  if (!mask) {
    std::ranges::fill(found, positions);
    return true;
  }
  bool suffice = true;
  for (size_t row = 0; row < found.size(); row++) {
    const std::byte* const values = mask_row(row);
    const size_t length = mask->type == Type::f32 ? visible_length<uint32_t>(values, positions, 0xFF80'0000)
                                                  : visible_length<uint16_t>(values, positions, 0xFC00);
    // A row that sees nothing gives zeros, which only a mask can say.
    found[row] = std::max<size_t>(length, 1);
    suffice = suffice && is_all_zero({values, found[row] * size_of(mask->type)});
  }
  return suffice;
}

void AttentionFeed::send_mask(Launch& launch, std::span<const uint32_t> found) const {
  const uint32_t columns = std::bit_ceil(std::max(narrowest_mask, std::ranges::max(found)));
  launch.recipe().set_columns(mask_input, columns);
  float* const values = launch.input(mask_input, found.size());
  for (size_t row = 0; row < found.size(); row++) {
    const std::span<float> to{values + row * columns, columns};
    read_floats(mask->type, mask_row(row), size_of(mask->type), to.first(found[row]));
    std::ranges::fill(to.subspan(found[row]), -INFINITY);
  }
}

void AttentionFeed::operator()(Launch& launch) const {
  const std::span<uint32_t> found = launch.scalars(lengths).first(sequences * tokens);
  if (find_lengths(found)) {
    launch.recipe().set_columns(mask_input, 0);
  } else {
    send_mask(launch, found);
  }
  for (size_t sequence = 0; sequence < sequences; sequence++) {
    const uint32_t slot = first_slot + sequence;
    const uint32_t longest = std::ranges::max(found.subspan(sequence * tokens, tokens));
    std::ranges::fill(launch.scalars(slots).subspan(sequence * tokens, tokens), slot);
    for (Cache* cache : caches) cache->define(slot, longest);
    for (const Copied& each : copied) copy_to_cache(each, slot, longest);
  }
  for (const auto& [own, earlier] : {std::pair{slots, append_slots}, std::pair{lengths, append_lengths}}) {
    const bool equal = earlier != 0 && std::ranges::equal(launch.scalars(own), launch.scalars(earlier));
    launch.recipe().set_same_as(own, equal ? earlier : 0);
  }
}

void store_rows(const float* values, const Layout& source, const Layout& indices, const Layout& target) {
  const Counts& counts = source.counts;
  for (size_t row = 0; row < source.rows(); row++) {
    const size_t j = row / counts[1] % counts[2], k = row / counts[1] / counts[2];
    const int64_t index = indices.index_at(row % counts[1], j % indices.counts[1], k % indices.counts[2]);
    write_floats({values + row * counts[0], counts[0]}, target.type,
                 target.at(0, checked_index(index, target.counts[1]), j, k), target.stride_bytes[0]);
  }
}

}  // namespace fttt::plugin
