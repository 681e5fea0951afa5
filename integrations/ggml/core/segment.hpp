// A run of ggml's nodes that is one launch, with the host's work before and after it.
#pragma once

#include "integrations/ggml/core/meter.hpp"
#include "integrations/ggml/core/recipe.hpp"

namespace fttt::plugin {

class Launch;

struct Segment {
  struct Delivery {
    size_t output;  // Of the recipe.
    // If it is not null, the launch writes here. Otherwise `store` gets the values.
    float* target;
    std::function<void(const float* values)> store;
  };

  Recipe recipe;
  // They give the launch its inputs and scalars, and change none of ggml's memory. So until the launch has
  // begun, the same nodes can still be run in another way.
  std::vector<std::function<void(Launch&)>> feeds;
  std::vector<Delivery> deliveries;
  // Masks that later nodes need as F16, with the tensors that are to hold them.
  std::vector<std::pair<Layout, Layout>> casts;
  std::vector<CardTensor> kept;  // Whatever the recipe binds that no buffer keeps.
};

// The host memory of a segment's launch. One serves every segment in turn, and so seldom allocates.
class Launch {
 public:
  void run(Segment& segment, Card& card, Meter& meter);

  // For feeds.
  Recipe& recipe() const { return *recipe_; }
  // Room for the input's first `rows` rows. The others are zero.
  float* input(Value value, size_t rows);
  void lend(Value input, const float* values);
  // They start as zeros.
  std::span<uint32_t> scalars(Value value);

 private:
  struct Slot {
    std::vector<float> room;
    const float* values = nullptr;
  };

  size_t elements(Value value) const { return size_t{recipe()[value].rows} * recipe()[value].columns; }
  void launch(const Segment& segment, Card& card, Meter& meter);

  Recipe* recipe_ = nullptr;
  std::vector<Slot> inputs_;
  std::vector<std::vector<uint32_t>> scalar_arrays_;
  std::vector<std::vector<float>> outputs_, casts_;
  std::vector<ft_tt_operand> operands_;
  std::vector<uint32_t> scalars_;
};

}  // namespace fttt::plugin
