#include "runtime/cards/plan.hpp"

#include "runtime/exec/non_finite_results.hpp"
#include "runtime/graph/check.hpp"

namespace fttt::cards {

Result<std::unique_ptr<Plan>> Plan::of(const std::shared_ptr<Device>& device, const graph::Graph& graph,
                                       const library::PlacementRequest& request, uint32_t bound_operands) {
  if (List::of(*device) == nullptr)
    return std::make_unique<Plan>(FT_TRY(exec::Plan::of(device, graph, request)));
  FT_TRY(graph::check(graph));
  std::unique_ptr<Plan> plan{new Plan};
  plan->device_ = device;
  plan->graph_ = graph;
  plan->request_ = request;
  const size_t operands =
      std::ranges::count(graph.values(), std::optional<graph::Travel>{}, &graph::Value::travel);
  plan->to_host_ = FT_TRY(plan->share_out(operands - bound_operands));
  plan->describe_whole();
  plan->make_room(operands - bound_operands);
  return plan;
}

Result<Plan::Shares> Plan::share_out(uint32_t host_operands) const {
  const List& list = *List::of(*device_);
  Shares shares{FT_TRY(graph::divide(graph_, list.banks(), host_operands)), {}};
  if (shares.division.exchanges != 0) FT_TRY(list.check_can_exchange());
  for (const graph::Graph& graph : std::exchange(shares.division.graphs, {})) {
    const uint32_t card = shares.by_card.size();
    Share& share = shares.by_card.emplace_back();
    if (graph.nodes().empty()) continue;
    auto plan = exec::Plan::of(list.cards()[card], graph, request_);
    if (!plan) return in_context(list.name_of(card), plan.error());
    share.plan = std::move(*plan);
    share.operands.resize(shares.division.output_cuts.size());
    share.scalars.resize(graph.scalars().size());
  }
  return shares;
}

void Plan::describe_whole() {
  library::Schedule& schedule = whole_.schedule;
  for (const graph::Value& value : graph_.values()) {
    if (value.travel) continue;
    library::TensorUse use{value.shape};
    for (const compiler::Executable* executable : executables()) {
      const library::TensorUse& own = executable->tensors()[schedule.tensors.size()];
      use.loaded = use.loaded || own.loaded;
      use.is_mask = use.is_mask || own.is_mask;
      use.stores = std::max(use.stores, own.stores);
      if (!own.stored) use.stored.reset();
    }
    schedule.tensors.push_back(use);
  }
  schedule.operand_count = schedule.tensors.size();
  schedule.settled = library::SettledScalars{graph_};
  whole_.scalars.assign(graph_.scalars().begin(), graph_.scalars().end());
  whole_.in_place = compiler::in_place_operands(graph_);
}

void Plan::make_room(uint32_t host_operands) const {
  size_t bytes = 0, outputs = 0;
  for (const compiler::Executable* executable : executables()) {
    for (const library::TensorUse& use : std::span{executable->tensors()}.first(host_operands)) {
      if (use.stores == 0) continue;
      bytes += sizeof(float) * use.shape.rows * use.shape.columns + alignof(std::max_align_t);
      outputs++;
    }
  }
  List::Session{*List::of(*device_)}.make_room(bytes, outputs);
}

std::vector<const compiler::Executable*> Plan::executables() const {
  if (alone_) return {&alone_->executable()};
  std::vector<const compiler::Executable*> all;
  for (const Share& share : to_host_.by_card) {
    if (share.plan) all.push_back(&share.plan->executable());
  }
  return all;
}

uint32_t Plan::computing_cores() const {
  uint32_t cores = 0;
  for (const compiler::Executable* executable : executables()) cores += executable->computing_cores;
  return cores;
}

std::string Plan::explain() const {
  if (alone_) return alone_->explain();
  std::string text = fmt::format("Exchanges in each launch: {}\n", to_host_.division.exchanges);
  for (uint32_t card = 0; card < to_host_.by_card.size(); card++) {
    const auto& plan = to_host_.by_card[card].plan;
    text +=
        fmt::format("\nOn {}\n{}", List::of(*device_)->name_of(card), plan ? plan->explain() : "Nothing\n");
  }
  return text;
}

Result<Plan::Shares*> Plan::shares_for(std::span<const exec::Operand> operands) {
  for (size_t index = 0; index < operands.size(); index++) {
    if (to_host_.division.output_cuts[index].empty() || operands[index].tensor == nullptr) continue;
    if (!to_tensors_) to_tensors_ = FT_TRY(share_out(0));
    return &*to_tensors_;
  }
  return &to_host_;
}

class Plan::Launcher final : exec::NextCard {
 public:
  Launcher(Plan& plan, List::Session& session, const exec::Arguments& arguments,
           std::optional<trace::Recording>* trace = nullptr)
      : plan_{plan},
        session_{session},
        operands_{arguments.operands},
        scalars_{arguments.scalars},
        trace_{trace} {}

  Result<Ticket> run() {
    FT_TRY(exec::check_arguments(plan_.whole_, {operands_, scalars_}));
    shares_ = FT_TRY(plan_.shares_for(operands_));
    launch_ = FT_TRY(session_.reserve());
    const std::vector<NonFiniteMap> non_finite =
        exec::find_non_finite_results(plan_.graph_, plan_.whole_, operands_);
    if (const size_t bytes = share_operands(); bytes > launch_->landing.size()) {
      launch_->landing.resize(bytes);
      share_operands();
    }
    if (const Result<void> launched = launch(); !launched) {
      if (has_queued_ || launched.error().code != Errc::no_memory)
        return session_.give_up(failed_card_, launched.error());
      return Failure{launched.error()};
    }
    record_non_finite(non_finite);
    return session_.submit(shares_->division.rounds);
  }

 private:
  // Gives the bytes of the launch's landing that they need. They are valid only if it has so many.
  size_t share_operands() {
    landed_bytes_ = 0;
    launch_->columns.clear();
    bool is_first = true;
    for (uint32_t card = 0; card < shares_->by_card.size(); card++) {
      Share& share = shares_->by_card[card];
      if (!share.plan) continue;
      for (size_t index = 0; index < operands_.size(); index++) {
        exec::Operand& operand = share.operands[index] = operands_[index];
        const library::TensorUse& use = share.plan->executable().tensors()[index];
        if (operand.tensor != nullptr) {
          operand.tensor = &(*operand.tensor->parts)[card];
        } else if (use.stores != 0) {
          redirect_output(operand, use.shape, shares_->division.output_cuts[index], card, is_first);
        }
      }
      shares_->division.write_scalars(card, scalars_, session_.scalars_for(card), share.scalars);
      is_first = false;
    }
    return landed_bytes_;
  }

  // Of an output that is not cut, every card has a copy, and the first one's is used.
  void redirect_output(exec::Operand& operand, const TensorShape& own, const Edges& edges, uint32_t card,
                       bool is_first) {
    if (edges.empty() && is_first) return;
    const size_t value_bytes = tile::bytes(operand.host_format) / tile::elements;
    operand.input = operand.values();
    operand.count = uint64_t{own.rows} * own.columns;
    if (!edges.empty()) {
      std::byte* corner = static_cast<std::byte*>(operand.output) + edges[card] * value_bytes;
      operand.output = corner;
      if (own.rows == 1) return;
      launch_->columns.push_back(
          {landed_bytes_, corner, own.rows, own.columns * value_bytes, edges.back() * value_bytes});
    }
    operand.output = launch_->landing.data() + std::min(landed_bytes_, launch_->landing.size());
    landed_bytes_ += round_up(operand.count * value_bytes, alignof(std::max_align_t));
  }

  // Launches on the next card, which calls this again.
  Result<void> launch() override {
    has_queued_ = next_card_ != 0;
    while (next_card_ < shares_->by_card.size() && !shares_->by_card[next_card_].plan) next_card_++;
    if (next_card_ == shares_->by_card.size()) return {};
    const uint32_t card = next_card_++;
    const Result<void> launched = launch_on(card);
    if (!launched && !std::exchange(has_failed_, true)) failed_card_ = card;
    return launched;
  }

  Result<void> launch_on(uint32_t card) {
    const Share& share = shares_->by_card[card];
    const exec::Arguments arguments{share.operands, share.scalars, this};
    if (auto* trace = std::exchange(trace_, nullptr)) {
      *trace = FT_TRY(share.plan->run_traced_with(arguments));
    } else {
      launch_->tickets[card] = FT_TRY(share.plan->launch_with(arguments));
    }
    return {};
  }

  void record_non_finite(const std::vector<NonFiniteMap>& maps) const {
    for (size_t index = 0; index < maps.size(); index++) {
      const library::TensorUse& use = plan_.whole_.tensors()[index];
      const exec::Operand& operand = operands_[index];
      if (!maps[index] || use.stores == 0) continue;
      if (operand.tensor == nullptr) {
        launch_->corrections.push_back(
            {maps[index], operand.output, operand.host_format, use.shape.rows, use.shape.columns});
      } else if (operand.tensor->non_finite) {
        *operand.tensor->non_finite = maps[index];
      }
    }
  }

  Plan& plan_;
  List::Session& session_;
  std::span<const exec::Operand> operands_;
  std::span<const uint32_t> scalars_;
  std::optional<trace::Recording>* trace_;
  Shares* shares_ = nullptr;
  Launch* launch_ = nullptr;
  size_t landed_bytes_ = 0;
  uint32_t next_card_ = 0, failed_card_ = 0;
  bool has_queued_ = false, has_failed_ = false;
};

Result<Ticket> Plan::launch(std::span<const exec::Operand> operands, std::span<const uint32_t> scalars) {
  if (alone_) return alone_->launch(operands, scalars);
  List::Session session{*List::of(*device_)};
  return Launcher{*this, session, {operands, scalars}}.run();
}

Result<trace::Recording> Plan::run_traced(std::span<const exec::Operand> operands,
                                          std::span<const uint32_t> scalars) {
  if (alone_) return alone_->run_traced(operands, scalars);
  List::Session session{*List::of(*device_)};
  std::optional<trace::Recording> recording;
  FT_TRY(Launcher{*this, session, {operands, scalars}, &recording}.run());
  FT_TRY(session.finish());
  return std::move(recording).value_or(trace::Recording{});
}

}  // namespace fttt::cards
