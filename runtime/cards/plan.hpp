// A plan on any device: one card's own, or a plan for each card of a list, which are launched together.
#pragma once

#include "runtime/cards/list.hpp"
#include "runtime/exec/plan.hpp"
#include "runtime/graph/divide.hpp"

namespace fttt::cards {

// Thread-safe. Its members mean what those of exec::Plan do.
class Plan {
 public:
  explicit Plan(std::unique_ptr<exec::Plan> alone) : alone_{std::move(alone)} {}
  // The last `bound_operands` are always tensors.
  static Result<std::unique_ptr<Plan>> of(const std::shared_ptr<Device>& device, const graph::Graph& graph,
                                          const library::PlacementRequest& request,
                                          uint32_t bound_operands = 0);

  Device& device() const { return alone_ ? alone_->device() : *device_; }
  uint32_t operand_count() const { return (alone_ ? alone_->executable() : whole_).schedule.operand_count; }
  // One for each card that has a share.
  std::vector<const compiler::Executable*> executables() const;
  uint32_t computing_cores() const;
  std::string explain() const;

  // A list's ticket is for cards::wait().
  Result<Ticket> launch(std::span<const exec::Operand> operands, std::span<const uint32_t> scalars = {});
  // Of a list, it traces the first card that has a share.
  Result<trace::Recording> run_traced(std::span<const exec::Operand> operands,
                                      std::span<const uint32_t> scalars = {});

 private:
  class Launcher;

  struct Share {
    std::unique_ptr<exec::Plan> plan;  // Null if the card has nothing to do.
    // These change only under a Session. They are kept here so that a launch need not allocate.
    std::vector<exec::Operand> operands;
    std::vector<uint32_t> scalars;
  };

  struct Shares {
    graph::Division division;
    std::vector<Share> by_card;
  };

  Plan() = default;
  Result<Shares> share_out(uint32_t host_operands) const;
  void describe_whole();
  void make_room(uint32_t host_operands) const;
  Result<Shares*> shares_for(std::span<const exec::Operand> operands);

  std::unique_ptr<exec::Plan> alone_;

  std::shared_ptr<Device> device_;
  graph::Graph graph_;
  library::PlacementRequest request_;
  compiler::Executable whole_;  // It has no code, but says what the cards together do with the operands.
  // Outputs in host memory need no exchange, as each card delivers its own columns. The other variant, which
  // has that exchange, is compiled at the first launch that gives a tensor as an output.
  Shares to_host_;
  std::optional<Shares> to_tensors_;
};

}  // namespace fttt::cards
