// The device, and who gets its DRAM.
#pragma once

#include <fttt/graph.hpp>
#include <set>

#include "integrations/ggml/core/failure.hpp"
#include "integrations/ggml/core/settings.hpp"
#include "integrations/ggml/core/shelf.hpp"

namespace fttt::plugin {

using CardPlan = std::shared_ptr<const ft_tt::Plan>;

// Not thread-safe.
class Card {
 public:
  struct Tally {
    uint64_t uploaded = 0, found = 0, left_on_cpu = 0;  // Of models' weights.
    uint64_t cpu_operations = 0;
  };
  using PlanKey = std::pair<uint64_t, uint64_t>;

  // `opened` is the device that the settings name.
  Card(ft_tt::Device opened, Settings settings, Host host);
  Card(const Card&) = delete;
  Card& operator=(const Card&) = delete;

  // What ggml may still plan to use, in bytes. Staged weights that no buffer holds count as free.
  uint64_t free_bytes() const;
  uint64_t total_bytes() const { return total_bytes_; }
  // Buffers count these as they come and go. The second leaves out weights, and caches that are on the card.
  int64_t claimed_bytes = 0, awaited_bytes = 0;

  ft_tt_tensor_format format_for(const Tensor& weight) const;

  // Calls `make` again after each eviction, for as long as it lacks room.
  template <class Make>
  auto evicting(const Make& make) {
    for (;;) {
      auto made = make();
      if (made || made.error().code != FT_TT_ENOMEM || !shelf.evict(model_in_use)) return made;
    }
  }

  // Evicts until so many bytes are free, besides the room for scratch and for what buffers await. If that
  // cannot be done, it evicts nothing and gives false.
  bool make_room(uint64_t bytes) { return make_awaited_room(bytes + awaited_bytes); }
  // The same for some of what buffers await.
  bool make_awaited_room(int64_t wanted);

  // Null, with a warning, if it must stay on the CPU. With no model, the copy is not staged.
  CardTensor upload(const Tensor& weight, const Shelf::Model* model, const std::string& content);

  // A plan or a refusal is made once for each key.
  CardPlan plan(const PlanKey& key, const std::function<ft_tt::Result<ft_tt::Plan>()>& make);
  // A cache that is filled before each launch. Those with different numbers are different.
  CardTensor spare_cache(const ft_tt_cache_options& shape, uint32_t number);
  // Call when a tensor goes that plans may hold, so that its DRAM is freed.
  void forget_plans();
  uint64_t generation() const { return generation_; }  // Goes up with that.
  uint64_t plans_made() const { return plans_made_; }

  // Only the first message on each topic is shown.
  void warn_once(const std::string& topic, const std::string& message);

  const Settings settings;
  const Host host;
  const ft_tt::Device device;
  Shelf shelf;
  std::string model_in_use;  // It is evicted last.
  Tally tally;

 private:
  // For weights and caches, once `evicted` has gone. Negative if a card lacks its room for scratch.
  int64_t room_bytes(const Shelf::Evictable& evicted = {}) const;

  uint64_t total_bytes_ = 0;
  int64_t usable_bytes_ = 0;
  std::map<PlanKey, ft_tt::Result<CardPlan>> plans_;
  std::map<std::array<uint32_t, 5>, CardTensor> spare_caches_;
  uint64_t plan_bytes_ = 0, plans_made_ = 0, generation_ = 0;
  std::set<std::string> topics_;
};

// What a matrix takes on the card.
uint64_t card_bytes(const Counts& counts, ft_tt_tensor_format format);

}  // namespace fttt::plugin
