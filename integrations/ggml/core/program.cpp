#include "integrations/ggml/core/program.hpp"

#include "integrations/ggml/core/experts.hpp"
#include "integrations/ggml/core/placement.hpp"

namespace fttt::plugin {
namespace {

bool touches_a_cache(const Tensor& node) {
  const auto is_cached = [](const Tensor* tensor) {
    return tensor != nullptr && cache_under(*tensor) != nullptr;
  };
  return is_cached(&node) || std::ranges::any_of(node.sources, is_cached);
}

// While it lives, the host's copies of a step's tensors are valid.
class Fetched {
 public:
  explicit Fetched(const Accesses& accesses) : accesses_{accesses} {}
  ~Fetched() {
    for_each(accesses_.reads, &Buffer::release);
    for_each(accesses_.writes, &Buffer::release);
  }
  Fetched(const Fetched&) = delete;
  Fetched& operator=(const Fetched&) = delete;

  void fetch() const {
    for_each(accesses_.reads, &Buffer::fetch);
    for_each(accesses_.writes, &Buffer::fetch);
  }
  void commit() const { for_each(accesses_.writes, &Buffer::commit); }

 private:
  static void for_each(const std::vector<const Tensor*>& tensors, void (Buffer::*call)(Bytes)) {
    for (const Tensor* tensor : tensors) {
      if (tensor->buffer != nullptr) (tensor->buffer->*call)(tensor->memory());
    }
  }

  const Accesses& accesses_;
};

// Layers share most of their inputs, and a node in place reads what it writes.
void drop_repeats(Accesses& accesses) {
  std::set<std::pair<const std::byte*, size_t>> seen;
  const auto is_repeat = [&](const Tensor* tensor) {
    return !seen.emplace(tensor->data, tensor->bytes).second;
  };
  std::erase_if(accesses.writes, is_repeat);
  std::erase_if(accesses.reads, is_repeat);
}

}  // namespace

Program::Program(Graph graph, Card& card, Client& client)
    : graph_{std::move(graph)}, survey_{graph_}, card_{card} {
  place(graph_, survey_, card, client.model);
  steps_ = steps_for(0, graph_.nodes.size());
  for (const Tensor* node : graph_.nodes) {
    if (node->op != Op::mul_mat || weight_on_card(*node, survey_) == nullptr) continue;
    if (client.first_weight == nullptr) client.first_weight = node->sources[0]->data;
    if (client.first_weight == node->sources[0]->data) pass_tokens_ = node->rows();
  }
}

// Gives the index after the nodes that it added, which is `index` if it could add none.
size_t Program::add_to(Builder& builder, size_t index, size_t end) const {
  const Tensor& node = *graph_.nodes[index];
  if (!touches_a_cache(node) || cache_attended_by(node) != nullptr)
    return builder.add(node) ? index + 1 : index;
  std::optional<Append> append = Append::at(graph_, index, end);
  Cache* const cache = cache_under(node);
  return append && cache != nullptr && append->sort_for(cache->halves()) && builder.add(*append, *cache)
             ? append->end
             : index;
}

void Program::add_host_step(Steps& steps, Step::Kind kind, size_t index) const {
  const Tensor& node = *graph_.nodes[index];
  // A node on a cache is a step of its own, so that the host holds only one layer's cache at a time.
  if (kind != Step::Kind::cpu || steps.empty() || steps.back().kind != kind || touches_a_cache(node))
    steps.push_back({kind, index, index});
  Step& step = steps.back();
  step.end = index + 1;
  step.operations++;
  step.accesses.writes.push_back(&node);
  if (kind == Step::Kind::experts) step.stack = *node.sources[0]->buffer->weight(*node.sources[0]);
  for (const Tensor* source : std::span{node.sources}.subspan(kind == Step::Kind::experts ? 1 : 0)) {
    if (source != nullptr) step.accesses.reads.push_back(source);
  }
}

Program::Steps Program::steps_for(size_t first, size_t end) {
  Steps steps;
  std::optional<Builder> builder{std::in_place, survey_, card_};
  std::vector<size_t> joints;
  const auto finish_segment = [&](size_t index) {
    if (!joints.empty()) {
      Step& step = steps.emplace_back(Step{Step::Kind::segment, joints.front(), index});
      step.segment = std::move(*builder).finish(index, step.accesses);
      step.joints = std::exchange(joints, {});
    }
    builder.emplace(survey_, card_);
  };
  for (size_t index = first; index < end;) {
    const Tensor& node = *graph_.nodes[index];
    if (node.op == Op::none) {
      index++;
    } else if (const size_t next = add_to(*builder, index, end); next != index) {
      joints.push_back(std::exchange(index, next));
    } else if (!joints.empty()) {
      finish_segment(index);
    } else {
      finish_segment(index);
      const bool has_experts = node.op == Op::mul_mat_id && weight_on_card(node, survey_) != nullptr;
      add_host_step(steps, has_experts ? Step::Kind::experts : Step::Kind::cpu, index++);
    }
  }
  finish_segment(end);
  for (Step& step : steps) drop_repeats(step.accesses);
  return steps;
}

// A segment that the card refuses is cut in two, until only the node at fault is left for the CPU.
Program::Steps Program::in_place_of(const Step& refused, const ft_tt::Error& error) {
  Steps steps;
  if (refused.joints.size() > 1) {
    const size_t middle = refused.joints[refused.joints.size() / 2];
    steps = steps_for(refused.first, middle);
    steps.splice(steps.end(), steps_for(middle, refused.end));
    return steps;
  }
  card_.warn_once(fmt::format("step {}", error.code),
                  fmt::format("an operation goes to the CPU, as may others like it: {}", error.message));
  for (size_t index = refused.first; index < refused.end; index++) {
    if (graph_.nodes[index]->op != Op::none) add_host_step(steps, Step::Kind::cpu, index);
  }
  return steps;
}

void Program::run(Step& step, Launch& launch, Meter& meter, const RunOnCpu& run_on_cpu) {
  const Fetched tensors{step.accesses};
  tensors.fetch();
  switch (step.kind) {
    case Step::Kind::segment:
      launch.run(step.segment, card_, meter);
      break;
    case Step::Kind::experts:
      multiply_by_experts(*graph_.nodes[step.first], *step.stack, card_, meter);
      break;
    case Step::Kind::cpu:
      meter.apart([&] { run_on_cpu(step.first, step.end); });
      card_.tally.cpu_operations += step.operations;
      break;
  }
  tensors.commit();
}

void Program::run(Launch& launch, Meter& meter, const RunOnCpu& run_on_cpu) {
  if (pass_tokens_ != 0) meter.begin_pass(pass_tokens_);
  for (auto step = steps_.begin(); step != steps_.end();) {
    try {
      run(*step, launch, meter, run_on_cpu);
      ++step;
    } catch (const Failure& failure) {
      if (step->kind == Step::Kind::cpu || !is_refusal(failure.error())) throw;
      steps_.splice(std::next(step), in_place_of(*step, failure.error()));
      step = steps_.erase(step);
    }
  }
}

}  // namespace fttt::plugin
