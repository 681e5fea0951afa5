#include "runtime/exec/cache_values.hpp"

#include "firmware/abi/cache.hpp"
#include "firmware/abi/command.hpp"
#include "runtime/tensor/cache.hpp"

namespace fttt::exec {
namespace {

// The pages of one head that hold the part of a range that lies in one span. They are adjacent in one bank.
class CachePages {
 public:
  CachePages(const Tensor& cache, const CacheRange& range, uint32_t head, uint32_t span)
      : layout_{cache.shape},
        range_{range},
        head_{head},
        begin_{std::max(range.first, span * abi::span_positions)},
        end_{std::min(range.first + range.positions, (span + 1) * abi::span_positions)},
        page_elements_{size_t{layout_.page_tiles()} * tile::elements},
        bits_((ceil_div(end_, abi::page_positions) - begin_ / abi::page_positions) * page_elements_) {
    abi::TensorPlace place{};
    place.address = cache.address;
    place.shard_tiles = cache.stripe_tiles();
    place.tile_bytes = cache.shape.tile_bytes();
    place.rotation = layout_.rotation_spans(cache.banks);
    place.banks = cache.banks;
    const uint32_t first_page =
        (range.slot * layout_.heads + head) * (layout_.positions / abi::page_positions) +
        begin_ / abi::page_positions;
    start_ = abi::stripe_at(place, first_page * layout_.page_tiles(), 1);
  }

  Result<void> read(Device& device) {
    return device.read_dram(start_.bank, start_.address, std::as_writable_bytes(std::span{bits_}));
  }

  Result<void> write(Device& device) const {
    Device::Session session{device};
    FT_TRY(session.finish(0));
    FT_TRY(device.card().write_unsettled(device.topology().banks[start_.bank].noc0, start_.address,
                                         std::as_bytes(std::span{bits_})));
    return device.card().settle();
  }

  bool fills_its_pages() const {
    return begin_ % abi::page_positions == 0 && end_ % abi::page_positions == 0;
  }

  // Calls visit(stored, given) for each element of the keys, or of the values.
  template <class Float, class Visit>
  void for_each(bool is_value, Float* given, Visit visit) {
    if (given == nullptr) return;
    constexpr size_t side = tile::face_side, face = side * side;
    const size_t across = is_value ? face : 2 * face, down = 3 * face - across;
    for (uint32_t position = begin_; position < end_; position++) {
      const size_t page = position / abi::page_positions - begin_ / abi::page_positions;
      uint16_t* const row = &bits_[page * page_elements_ + (is_value ? page_elements_ / 2 : 0) +
                                   position / side % 2 * down + position % side * side];
      Float* const head =
          given + (size_t{position - range_.first} * layout_.heads + head_) * layout_.head_size;
      for (size_t column = 0; column < layout_.head_size; column += side) {
        uint16_t* const run = row + column / tile::side * tile::elements + column / side % 2 * across;
        for (size_t index = 0; index < side; index++) visit(run[index], head[column + index]);
      }
    }
  }

 private:
  CacheLayout layout_;
  CacheRange range_;
  uint32_t head_, begin_, end_;
  size_t page_elements_;
  std::vector<uint16_t> bits_;
  abi::Shard start_{};
};

template <class Body>
Result<void> for_each_run_of_pages(const Tensor& cache, const CacheRange& range, size_t count, Body body) {
  FT_TRY(check_cache_range(cache.shape, range, count));
  if (range.positions == 0) return {};
  const uint32_t end_span = ceil_div(range.first + range.positions, abi::span_positions);
  for (uint32_t head = 0; head < cache.shape.heads; head++) {
    for (uint32_t span = range.first / abi::span_positions; span < end_span; span++)
      FT_TRY(body(CachePages{cache, range, head, span}));
  }
  return {};
}

}  // namespace

Result<void> check_cache_range(const TensorShape& shape, const CacheRange& range, size_t count) {
  if (shape.kind != TensorShape::Kind::cache)
    return fail(Errc::invalid, "this is {}, not a cache", describe(shape));
  const CacheLayout layout{shape};
  if (range.slot >= layout.slots || !fits_within(range.first, range.positions, layout.positions)) {
    return fail(Errc::invalid, "asked for {} positions from position {} of slot {} in {}", range.positions,
                range.first, range.slot, describe(shape));
  }
  const uint64_t width = uint64_t{layout.heads} * layout.head_size;
  if (count != range.positions * width) {
    return fail(Errc::invalid, "{} positions of {} values need a count of {}, not {}", range.positions, width,
                range.positions * width, count);
  }
  return {};
}

Result<void> read_cache(Device& device, const Tensor& cache, const CacheRange& range, float* keys,
                        float* values, size_t count) {
  const auto widen = [](uint16_t stored, float& given) { given = tile::from_bf16(stored); };
  return for_each_run_of_pages(cache, range, count, [&](CachePages pages) -> Result<void> {
    FT_TRY(pages.read(device));
    pages.for_each(false, keys, widen);
    pages.for_each(true, values, widen);
    return {};
  });
}

Result<void> write_cache(Device& device, const Tensor& cache, const CacheRange& range, const float* keys,
                         const float* values, size_t count) {
  const auto narrow = [](uint16_t& stored, float given) { stored = tile::to_bf16(given); };
  return for_each_run_of_pages(cache, range, count, [&](CachePages pages) -> Result<void> {
    if (keys == nullptr || values == nullptr || !pages.fills_its_pages()) FT_TRY(pages.read(device));
    pages.for_each(false, keys, narrow);
    pages.for_each(true, values, narrow);
    return pages.write(device);
  });
}

}  // namespace fttt::exec
