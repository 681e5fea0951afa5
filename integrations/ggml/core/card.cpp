#include "integrations/ggml/core/card.hpp"

#include <algorithm>

#include "integrations/ggml/core/operations.hpp"

namespace fttt::plugin {
namespace {

// Prompts and routed experts come in many lengths, so plans would otherwise pile up without end.
constexpr uint64_t max_plan_bytes = 16 << 20, max_plans = 4096;

// For plans, and for what a launch needs beyond ggml's own estimate, which is its compute buffer. Each card
// of a list needs its own, since each has a copy of the activations.
int64_t scratch_bytes(const ft_tt_device_info& card) {
  return std::min<int64_t>(256 << 20, card.dram_bytes / 16);
}

}  // namespace

uint64_t card_bytes(const Counts& counts, ft_tt_tensor_format format) {
  // A block float has a byte of exponent for every 16 values.
  const uint64_t sixteenths = format == FT_TT_FORMAT_BF16 ? 32 : format == FT_TT_FORMAT_BFP8_B ? 17 : 9;
  return round_up(counts[0], tile_side) * round_up(counts[1], tile_side) / 16 * sixteenths * counts[2] *
         counts[3];
}

Card::Card(ft_tt::Device opened, Settings given_settings, Host given_host)
    : settings{std::move(given_settings)},
      host{std::move(given_host)},
      device{std::move(opened)},
      shelf{device} {
  total_bytes_ = or_throw(device.info()).dram_bytes;
  usable_bytes_ = room_bytes(shelf.evictable());
}

// Weights and caches are cut in proportion to the cards' banks, so the fullest card limits the whole list.
int64_t Card::room_bytes(const Shelf::Evictable& evicted) const {
  const ft_tt_device_info list = or_throw(device.info());
  int64_t least = INT64_MAX, sum = list.dram_free_bytes + evicted.cut_bytes + evicted.stray_bytes;
  for (uint32_t index = 0, banks = 0; banks < list.banks; index++) {
    const ft_tt_device_info card = or_throw(device.card_info(index));
    const uint64_t freed = evicted.cut_bytes * card.banks / list.banks + evicted.stray_bytes;
    const int64_t free = std::min(card.dram_free_bytes + freed, card.dram_bytes);
    least = std::min(least, (free - scratch_bytes(card)) * list.banks / card.banks);
    sum -= scratch_bytes(card);
    banks += card.banks;
  }
  return std::min(least, sum);
}

uint64_t Card::free_bytes() const { return std::max<int64_t>(usable_bytes_ - claimed_bytes, 0); }

ft_tt_tensor_format Card::format_for(const Tensor& weight) const {
  // A router's small error can send a token to another expert.
  const bool is_router = weight.name.find("ffn_gate_inp") != std::string_view::npos;
  return weight.role != Role::model || is_router ? FT_TT_FORMAT_BF16 : settings.format;
}

bool Card::make_awaited_room(int64_t wanted) {
  if (room_bytes() >= wanted) return true;
  if (room_bytes(shelf.evictable()) < wanted) return false;
  while (room_bytes() < wanted) {
    if (!shelf.evict(model_in_use)) return false;
  }
  return true;
}

CardTensor Card::upload(const Tensor& weight, const Shelf::Model* model, const std::string& content) {
  const std::string name = model != nullptr ? Shelf::name_for(*model, content) : "";
  ft_tt_weight_options options{};
  options.format = format_for(weight);
  options.inputs = weight.counts[0];
  options.outputs = weight.counts[1];
  options.experts = weight.counts[2];
  options.name = model != nullptr ? name.c_str() : nullptr;
  const auto decode = [&](uint64_t first, uint32_t rows, float* out) {
    for (size_t row = 0; row < rows; ++row)
      host.decode(weight.encoding, weight.row(first + row), {out + row * options.inputs, options.inputs});
    return true;
  };
  ft_tt::Result<ft_tt::Tensor> made = tl::make_unexpected(ft_tt::Error{
      FT_TT_ENOMEM, "the card is full, apart from the room that is kept for the cache and for scratch"});
  if (make_room(card_bytes(weight.counts, format_for(weight))))
    made = evicting([&] { return ft_tt::make_weight_from_rows(device, options, decode); });
  if (!made && is_refusal(made.error())) {
    tally.left_on_cpu += model != nullptr ? 1 : 0;
    warn_once(
        fmt::format("weight {}", made.error().code),
        fmt::format("{} stays on the CPU, as will others like it: {}", weight.name, made.error().message));
    return nullptr;
  }
  auto tensor = std::make_shared<const ft_tt::Tensor>(or_throw(std::move(made)));
  if (model != nullptr) {
    shelf.add(*model, content, tensor);
    ++tally.uploaded;
  }
  return tensor;
}

CardPlan Card::plan(const PlanKey& key, const std::function<ft_tt::Result<ft_tt::Plan>()>& make) {
  if (const auto found = plans_.find(key); found != plans_.end()) return or_throw(found->second);
  if (plan_bytes_ > max_plan_bytes || plans_.size() >= max_plans) forget_plans();
  auto made = evicting(make).map([&](ft_tt::Plan plan) {
    plan_bytes_ += or_throw(plan.info()).bytes;
    ++plans_made_;
    return std::make_shared<const ft_tt::Plan>(std::move(plan));
  });
  if (made || made.error().code == FT_TT_ENOTSUP) plans_.emplace(key, made);
  return or_throw(std::move(made));
}

CardTensor Card::spare_cache(const ft_tt_cache_options& shape, uint32_t number) {
  CardTensor& cache = spare_caches_[{shape.slots, shape.heads, shape.head_size, shape.context, number}];
  if (cache) return cache;
  auto made = evicting([&] { return ft_tt::make_cache(device, shape); });
  if (!made && is_refusal(made.error())) return nullptr;
  return cache = std::make_shared<const ft_tt::Tensor>(or_throw(std::move(made)));
}

void Card::forget_plans() {
  plans_.clear();
  spare_caches_.clear();
  plan_bytes_ = 0;
  ++generation_;
}

void Card::warn_once(const std::string& topic, const std::string& message) {
  if (topics_.insert(topic).second) host.warn(message);
}

}  // namespace fttt::plugin
