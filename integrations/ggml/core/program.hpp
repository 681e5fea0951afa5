// One of ggml's graphs as steps: launches, products with experts, and what is left for the CPU.
#pragma once

#include <list>

#include "integrations/ggml/core/builder.hpp"

namespace fttt::plugin {

// Runs the nodes from `first` up to `end` on ggml's CPU back end.
using RunOnCpu = std::function<void(size_t first, size_t end)>;

// What the plug-in remembers of one of ggml's back ends, of which llama.cpp has one for each context.
struct Client {
  std::optional<Shelf::Model> model;
  const std::byte* first_weight = nullptr;  // Each pass through the model begins with it.
};

// It is valid until Card::generation() changes.
class Program {
 public:
  Program(Graph graph, Card& card, Client& client);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  void run(Launch& launch, Meter& meter, const RunOnCpu& run_on_cpu);
  size_t tensor_count() const { return graph_.tensors.size(); }

 private:
  struct Step {
    enum class Kind : uint8_t { segment, experts, cpu };

    Kind kind;
    size_t first, end;  // Of its nodes.
    Accesses accesses{};
    Segment segment{};
    std::vector<size_t> joints{};  // The nodes at which a segment could be cut.
    CardTensor stack{};
    size_t operations = 0;  // For the CPU.
  };
  using Steps = std::list<Step>;

  Steps steps_for(size_t first, size_t end);
  size_t add_to(Builder& builder, size_t index, size_t end) const;
  void add_host_step(Steps& steps, Step::Kind kind, size_t index) const;
  Steps in_place_of(const Step& refused, const ft_tt::Error& error);
  void run(Step& step, Launch& launch, Meter& meter, const RunOnCpu& run_on_cpu);

  Graph graph_;
  Survey survey_;
  Card& card_;
  Steps steps_;
  size_t pass_tokens_ = 0;  // Unless zero, this graph begins a pass.
};

}  // namespace fttt::plugin
