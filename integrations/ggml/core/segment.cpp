#include "integrations/ggml/core/segment.hpp"

#include <algorithm>

namespace fttt::plugin {
namespace {

template <class Item>
void grow(std::vector<Item>& items, size_t count) {
  if (items.size() < count) items.resize(count);
}

}  // namespace

float* Launch::input(Value value, size_t rows) {
  Slot& slot = inputs_[recipe()[value].place];
  grow(slot.room, elements(value));
  std::fill(slot.room.data() + rows * recipe()[value].columns, slot.room.data() + elements(value), 0.0F);
  slot.values = slot.room.data();
  return slot.room.data();
}

void Launch::lend(Value input, const float* values) { inputs_[recipe()[input].place].values = values; }

std::span<uint32_t> Launch::scalars(Value value) { return scalar_arrays_[recipe()[value].place]; }

void Launch::run(Segment& segment, Card& card, Meter& meter) {
  recipe_ = &segment.recipe;
  grow(inputs_, recipe().inputs().size());
  grow(scalar_arrays_, recipe().scalar_arrays().size());
  grow(outputs_, segment.deliveries.size());
  grow(casts_, segment.casts.size());
  // Results may overwrite a mask, and its F16 form may lie over an input.
  for (size_t index = 0; index < segment.casts.size(); index++) {
    grow(casts_[index], segment.casts[index].first.elements());
    gather(segment.casts[index].first, casts_[index].data());
  }
  if (recipe().has_effect()) launch(segment, card, meter);
  for (size_t index = 0; index < segment.casts.size(); index++)
    scatter(casts_[index].data(), segment.casts[index].second);
  for (const Segment::Delivery& delivery : segment.deliveries) {
    if (delivery.target == nullptr) delivery.store(outputs_[delivery.output].data());
  }
}

void Launch::launch(const Segment& segment, Card& card, Meter& meter) {
  for (const Value array : recipe().scalar_arrays())
    scalar_arrays_[recipe()[array].place].assign(recipe()[array].rows, 0);
  for (const auto& feed : segment.feeds) feed(*this);

  operands_.clear();
  for (const Value input : recipe().inputs()) {
    if (elements(input) != 0)
      operands_.push_back(ft_tt::in({inputs_[recipe()[input].place].values, elements(input)}));
  }
  for (const Segment::Delivery& delivery : segment.deliveries) {
    const size_t count = elements(recipe().outputs()[delivery.output].value);
    if (delivery.target == nullptr) grow(outputs_[delivery.output], count);
    operands_.push_back(
        ft_tt::out({delivery.target != nullptr ? delivery.target : outputs_[delivery.output].data(), count}));
  }
  scalars_.clear();
  for (const Value array : recipe().scalar_arrays()) {
    const std::span<const uint32_t> values = scalars(array);
    if (recipe()[array].same_as == 0) scalars_.insert(scalars_.end(), values.begin(), values.end());
  }
  meter.run(recipe().plan(card), operands_, scalars_);
}

}  // namespace fttt::plugin
