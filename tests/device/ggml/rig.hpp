// The llama.cpp plug-in with no ggml. Every buffer has a mirror, on which plain loops run the same graphs.
#pragma once

#include <random>

#include "integrations/ggml/core/engine.hpp"
#include "tests/support/card.hpp"
#include "tests/support/public.hpp"

namespace fttt::test {

using Node = const plugin::Tensor*;

class PluginRig {
 public:
  struct Space {
    plugin::Buffer& buffer;
    std::vector<std::byte> mirror;
    size_t used = 0;
  };

  // An empty spec is the device under test.
  explicit PluginRig(const std::string& spec = "", const char* format = "bf16", const char* trace = "");

  Space& space(size_t bytes);
  // A tensor that outlasts graphs. A model's is filled with random values around `mean`.
  plugin::Tensor leaf(Space& space, plugin::Role role, plugin::Counts counts,
                      plugin::Type type = plugin::Type::f32, float mean = 0);
  void write(const plugin::Tensor& tensor, const std::vector<float>& values);
  void write_bytes(const plugin::Tensor& tensor, size_t offset, std::span<const std::byte> bytes);
  std::vector<float> read(const plugin::Tensor& tensor) const;
  // Of the tensor from its mirror, relative to the mirror's size.
  double error_of(const plugin::Tensor& tensor);
  std::vector<float> random_floats(size_t count, float size = 1);
  std::byte* mirror_of(std::byte* data);

  // These build the next graph. Results get their memory when it runs.
  Node use(const plugin::Tensor& leaf);
  Node input(plugin::Counts counts, const std::vector<float>& values, plugin::Type type = plugin::Type::f32);
  plugin::Tensor& node(plugin::Op op, plugin::Counts counts, std::initializer_list<Node> sources,
                       plugin::Type type = plugin::Type::f32);
  // A node that writes where `target` lies.
  plugin::Tensor& node_into(Node target, plugin::Op op, std::initializer_list<Node> sources);
  // Strides and the offset count elements. With no strides it is dense.
  Node view(Node of, plugin::Counts counts, std::optional<plugin::Counts> strides = {}, size_t offset = 0);
  Node product(const plugin::Tensor& weight, Node x);
  void mark_output(Node node) { graph_.tensors[node->id].is_output = true; }

  struct Way {
    bool counts_uses = true;
    size_t split = 0;  // The graph is run in two parts, of which the second begins with this node.
    uint64_t id = 0;
  };
  // Lays results out as ggml's allocator does, over those that are no longer needed. Then it runs the graph.
  void run(const Way& way);
  void run() { run({}); }
  // The same graph in the same memory.
  void run_again(const Way& way);
  void new_graph();
  size_t node_count() const { return graph_.nodes.size(); }

  uint64_t launches() { return ok(engine.card().device.counters()).launches; }
  uint64_t cpu_operations() { return engine.card().tally.cpu_operations; }

  std::vector<std::string> warnings;
  plugin::Engine engine;
  std::minstd_rand random{1};
  uint32_t described = 0;  // How often the engine has asked for a graph.
  int client = 0;

 private:
  void lay_out();
  plugin::Graph part(size_t first, size_t end, bool counts_uses) const;

  std::list<Space> spaces_;
  Space& scratch_;
  plugin::Graph graph_;
  std::map<uint32_t, size_t> offsets_;  // Of views, by id.
};

}  // namespace fttt::test
