#include "integrations/ggml/core/cache.hpp"

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

constexpr uint32_t positions_per_transfer = 512;

}  // namespace

ft_tt_cache_options Cache::options_for(const Halves& halves, size_t head_size) {
  const Counts& counts = halves[0].counts;
  ft_tt_cache_options options{};
  options.slots = counts[2];
  options.heads = counts[0] / head_size;
  options.head_size = round_up(head_size, tile_side);
  options.context = counts[1];
  return options;
}

Cache::Cache(ft_tt::Tensor tensor, const Halves& halves, size_t head_size)
    : tensor_{std::move(tensor)},
      halves_{halves},
      head_size_{head_size},
      heads_{halves[0].counts[0] / head_size},
      padded_head_size_{round_up(head_size, tile_side)},
      written_(halves[0].counts[2]) {}

bool Cache::overlaps(Bytes bytes) const {
  return !shared_part(bytes, memory(0)).empty() || !shared_part(bytes, memory(1)).empty();
}

Bytes Cache::whole_positions(size_t half, Bytes bytes) const {
  const Bytes part = shared_part(bytes, memory(half));
  if (part.empty()) return {};
  const size_t offset = part.data() - halves_[half].data, begin = offset / row_bytes() * row_bytes();
  return memory(half).subspan(begin, round_up(offset + part.size(), row_bytes()) - begin);
}

// Calls body(half, range) for runs that stay within a slot, and are short enough to convert at once.
template <class Body>
void Cache::for_each_run(Bytes bytes, Body body) const {
  for (size_t half = 0; half < halves_.size(); half++) {
    const Bytes part = whole_positions(half, bytes);
    if (part.empty()) continue;
    size_t row = (part.data() - halves_[half].data) / row_bytes();
    for (const size_t end = row + part.size() / row_bytes(); row < end;) {
      const auto slot = static_cast<uint32_t>(row / positions()),
                 first = static_cast<uint32_t>(row % positions());
      const auto count = static_cast<uint32_t>(std::min<size_t>(
          {end - row, positions() - first, positions_per_transfer - first % positions_per_transfer}));
      body(half, ft_tt::CacheRange{slot, first, count});
      row += count;
    }
  }
}

void Cache::download(Bytes bytes) const {
  std::vector<float> floats;
  for_each_run(bytes, [&](size_t half, ft_tt::CacheRange range) {
    const uint32_t written = written_[range.slot][half];
    if (range.first >= written) return;
    range.positions = std::min(range.positions, written - range.first);
    floats.resize(range.positions * heads_ * padded_head_size_);
    std::array<std::span<float>, 2> targets{};
    targets[half] = floats;
    or_throw(ft_tt::read_cache(tensor_, range, targets[0], targets[1]));
    std::byte* const to = halves_[half].at(0, range.first, range.slot);
    for (size_t head = 0; head < range.positions * heads_; head++) {
      write_floats({&floats[head * padded_head_size_], head_size_}, halves_[half].type,
                   to + head * head_size_ * sizeof(uint16_t), sizeof(uint16_t));
    }
  });
}

void Cache::upload(Bytes bytes) {
  std::vector<float> floats;
  for_each_run(bytes, [&](size_t half, ft_tt::CacheRange range) {
    uint32_t& written = written_[range.slot][half];
    const std::byte* const from = halves_[half].at(0, range.first, range.slot);
    while (range.positions != 0 && range.first + range.positions > written &&
           is_all_zero({from + (range.positions - 1) * row_bytes(), row_bytes()}))
      range.positions--;
    if (range.positions == 0) return;
    write_zeros(half, range.slot, range.first);
    floats.resize(range.positions * heads_ * padded_head_size_);
    for (size_t head = 0; head < range.positions * heads_; head++) {
      read_floats(halves_[half].type, from + head * head_size_ * sizeof(uint16_t), sizeof(uint16_t),
                  {&floats[head * padded_head_size_], head_size_});
    }
    std::array<std::span<const float>, 2> sources{};
    sources[half] = floats;
    or_throw(ft_tt::write_cache(tensor_, range, sources[0], sources[1]));
    written = std::max(written, range.first + range.positions);
  });
}

void Cache::write_zeros(size_t half, uint32_t slot, uint32_t end) {
  for (uint32_t& written = written_[slot][half]; written < end;) {
    const uint32_t count = std::min(end - written, positions_per_transfer);
    const std::vector<float> zeros(count * heads_ * padded_head_size_);
    std::array<std::span<const float>, 2> sources{};
    sources[half] = zeros;
    or_throw(ft_tt::write_cache(tensor_, {slot, written, count}, sources[0], sources[1]));
    written += count;
  }
}

void Cache::clear() { written_.assign(written_.size(), {}); }

void Cache::define(uint32_t slot, uint32_t end) {
  for (size_t half = 0; half < halves_.size(); half++) write_zeros(half, slot, end);
}

void Cache::note_append(uint32_t slot, uint32_t begin, uint32_t end) {
  define(slot, begin);
  for (uint32_t& written : written_[slot]) written = std::max(written, end);
}

}  // namespace fttt::plugin
