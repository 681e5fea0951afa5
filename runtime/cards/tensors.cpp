// Tensors on a list of cards: each call goes to the cards that hold what it wants.
#include "runtime/exec/tensors.hpp"

#include "runtime/cards/device.hpp"
#include "runtime/exec/weight_values.hpp"
#include "runtime/tensor/cache.hpp"
#include "runtime/tensor/cut.hpp"

namespace fttt::cards {
namespace {

// One card's heads of the keys or the values that a caller gives. Null stays null.
class HeadsOfCard {
 public:
  HeadsOfCard(const List& list, const TensorShape& cache, uint32_t card, uint32_t positions, bool is_wanted)
      : width_{size_t{cache.heads} * CacheLayout{cache}.head_size}, is_wanted_{is_wanted} {
    const Edges edges = edges_of(cache, list.banks());
    first_ = width_ / cache.heads * edges[card];
    columns_ = width_ / cache.heads * (edges[card + 1] - edges[card]);
    values_.resize(positions * columns_);
  }

  size_t count() const { return values_.size(); }
  float* data() { return is_wanted_ ? values_.data() : nullptr; }

  const float* take_from(const float* all) {
    for (size_t row = 0; is_wanted_ && row * columns_ < count(); row++)
      std::copy_n(all + row * width_ + first_, columns_, &values_[row * columns_]);
    return data();
  }

  void give_to(float* all) const {
    for (size_t row = 0; is_wanted_ && row * columns_ < count(); row++)
      std::copy_n(&values_[row * columns_], columns_, all + row * width_ + first_);
  }

 private:
  size_t width_, first_ = 0, columns_ = 0;
  bool is_wanted_;
  std::vector<float> values_;
};

}  // namespace

Result<void> read_dram(Device& device, uint32_t card, uint32_t bank, uint32_t address,
                       std::span<std::byte> out) {
  List* list = List::of(device);
  if (list == nullptr) return device.read_dram(bank, address, out);
  return list->on_each([&](uint32_t index, Device& each) {
    return index == card ? each.read_dram(bank, address, out) : Result<void>{};
  });
}

Result<Tensor> create_tensor(Device& device, uint32_t rows, uint32_t columns, tile::Format format) {
  List* list = List::of(device);
  if (list == nullptr) return exec::create_tensor(device, rows, columns, format);
  std::vector<Tensor> parts;
  FT_TRY(list->on_each([&](uint32_t /*card*/, Device& each) -> Result<void> {
    parts.push_back(FT_TRY(exec::create_tensor(each, rows, columns, format)));
    return {};
  }));
  const TensorShape shape = parts.front().shape;
  return join_parts(shape, std::move(parts));
}

Result<Tensor> create_cache(Device& device, uint32_t slots, uint32_t heads, uint32_t head_size,
                            uint32_t context) {
  const List* list = List::of(device);
  if (list == nullptr) return exec::create_cache(device, slots, heads, head_size, context);
  const TensorShape shape = FT_TRY(CacheLayout::shape_for(slots, heads, head_size, context));
  std::vector<Tensor> parts(list->cards().size());
  for (uint32_t card = 0; card < parts.size(); card++) {
    const uint32_t own_heads = part_of(shape, list->banks(), card).heads;
    if (own_heads == 0) continue;
    Result<Tensor> part = exec::create_cache(*list->cards()[card], slots, own_heads, head_size, context);
    if (!part) return in_context(list->name_of(card), part.error());
    parts[card] = std::move(*part);
  }
  return join_parts(shape, std::move(parts));
}

Result<void> write_tensor(Device& device, const Tensor& tensor, std::span<const float> values) {
  List* list = List::of(device);
  if (list == nullptr) return exec::write_tensor(device, tensor, values);
  FT_TRY(exec::check_writable(tensor, values.size()));
  return list->on_each(
      [&](uint32_t card, Device& each) { return exec::write_tensor(each, (*tensor.parts)[card], values); });
}

Result<void> read_tensor(Device& device, const Tensor& tensor, std::span<float> out) {
  List* list = List::of(device);
  if (list == nullptr) return exec::read_tensor(device, tensor, out);
  FT_TRY(exec::check_values(tensor.shape, out.size()));
  return list->on_each([&](uint32_t card, Device& each) {
    return card == 0 ? exec::read_tensor(each, tensor.parts->front(), out) : Result<void>{};
  });
}

Result<void> read_weight_rows(Device& device, const Tensor& weight, uint64_t first, uint32_t rows,
                              std::span<float> out) {
  List* list = List::of(device);
  if (list == nullptr) return exec::read_weight_rows(device, weight, first, rows, out);
  const TensorShape& shape = weight.shape;
  FT_TRY(exec::check_weight_rows(shape, first, rows, out.size()));
  const Edges edges = edges_of(shape, list->banks());
  return list->on_each([&](uint32_t card, Device& each) -> Result<void> {
    const Tensor& part = (*weight.parts)[card];
    for (uint64_t expert = first / shape.columns; expert * shape.columns < first + rows; expert++) {
      const uint64_t corner = expert * shape.columns + edges[card];
      const uint64_t begin = std::max(first, corner);
      const uint64_t end = std::min(first + rows, expert * shape.columns + edges[card + 1]);
      if (begin >= end) continue;
      FT_TRY(exec::read_weight_rows(each, part, expert * part.shape.columns + begin - corner, end - begin,
                                    out.subspan((begin - first) * shape.rows, (end - begin) * shape.rows)));
    }
    return {};
  });
}

Result<void> read_cache(Device& device, const Tensor& cache, const exec::CacheRange& range, float* keys,
                        float* values, size_t count) {
  List* list = List::of(device);
  if (list == nullptr) return exec::read_cache(device, cache, range, keys, values, count);
  FT_TRY(exec::check_cache_range(cache.shape, range, count));
  return list->on_each([&](uint32_t card, Device& each) -> Result<void> {
    HeadsOfCard own_keys{*list, cache.shape, card, range.positions, keys != nullptr};
    HeadsOfCard own_values{*list, cache.shape, card, range.positions, values != nullptr};
    if (own_keys.count() == 0) return {};
    FT_TRY(exec::read_cache(each, (*cache.parts)[card], range, own_keys.data(), own_values.data(),
                            own_keys.count()));
    own_keys.give_to(keys);
    own_values.give_to(values);
    return {};
  });
}

Result<void> write_cache(Device& device, const Tensor& cache, const exec::CacheRange& range,
                         const float* keys, const float* values, size_t count) {
  List* list = List::of(device);
  if (list == nullptr) return exec::write_cache(device, cache, range, keys, values, count);
  FT_TRY(exec::check_cache_range(cache.shape, range, count));
  return list->on_each([&](uint32_t card, Device& each) -> Result<void> {
    HeadsOfCard own_keys{*list, cache.shape, card, range.positions, keys != nullptr};
    HeadsOfCard own_values{*list, cache.shape, card, range.positions, values != nullptr};
    if (own_keys.count() == 0) return {};
    return exec::write_cache(each, (*cache.parts)[card], range, own_keys.take_from(keys),
                             own_values.take_from(values), own_keys.count());
  });
}

}  // namespace fttt::cards
