// Turns consecutive nodes of ggml's into one segment.
#pragma once

#include "integrations/ggml/core/buffer.hpp"
#include "integrations/ggml/core/feeds.hpp"
#include "integrations/ggml/core/survey.hpp"

namespace fttt::plugin {

// The tensors that the host reads and writes for a step.
struct Accesses {
  std::vector<const Tensor*> reads, writes;
};

// A result stays on the card as a matrix. Later nodes can read it there if ggml's view of it is that matrix,
// or some of its columns. The host gets only the results that are read after the segment.
class Builder {
 public:
  Builder(const Survey& survey, Card& card) : survey_{survey}, card_{card} {}

  // False if the node cannot join this segment. It may still be able to start the next.
  bool add(const Tensor& node);
  bool add(const Append& append, Cache& cache);

  // `end` is the index of the first node that comes after.
  Segment finish(size_t end, Accesses& accesses) &&;

 private:
  // The value that holds a result, whose rows beyond `rows` are spare.
  struct Held {
    const Tensor* node;
    Value value;
    size_t rows;
  };

  const Held* held(const Tensor& tensor) const;
  bool is_on_host(const Tensor* tensor);
  std::optional<size_t> first_column(const Held& whole, const Layout& part, size_t columns) const;
  size_t columns_for(const Tensor& shape, std::initializer_list<const Tensor*> sources) const;
  Value matrix(const Tensor& tensor, const Layout& part, size_t columns,
               ft_tt_tensor_format format = FT_TT_FORMAT_FP32);
  Value matrix(const Tensor& tensor, size_t columns) { return matrix(tensor, tensor, columns); }
  Value row(const Tensor& vector, size_t columns);
  Value emit(ft_tt_node node, size_t columns = 0);
  Value regroup(Value value, size_t from, size_t to);
  const ft_tt_node* fusable(const Tensor& tensor, Value value, ft_tt_node_kind kind) const;

  Value compute(const Tensor& node);
  Value multiply(const Tensor& node);
  Value combine(const Tensor& node);
  Value scale(const Tensor& node);
  Value normalise(const Tensor& node);
  Value rotate(const Tensor& node);
  Value swiglu(const Tensor& node);
  Value pick(const Tensor& node);
  Value attend(const Tensor& node);
  AttentionFeed* attention_feed(const Tensor& node, size_t first_slot);
  bool store(const Tensor& node);
  void deliver(const Tensor& node, Value value, size_t rows);

  const Survey& survey_;
  Card& card_;
  Segment segment_;
  Recipe& recipe_ = segment_.recipe;
  Accesses accesses_;
  // These three are by the id of the tensor that owns the memory.
  std::map<uint32_t, Held> held_;
  std::map<uint32_t, const Tensor*> casts_;  // Of masks to F16, which attention does without.
  std::set<uint32_t> stale_;                 // The host's copy is out of date until the segment ends.
  std::vector<Held> stores_;                 // Nodes that write into another tensor's memory, in order.
  std::map<std::tuple<Layout, size_t, ft_tt_tensor_format>, Value> inputs_;
  std::map<std::pair<float, size_t>, Value> factors_;
  // Layers share these.
  std::vector<AnglesFeed> angles_;
  std::vector<PickFeed> picks_;
  std::vector<AppendFeed> appends_;
  std::vector<AttentionFeed> attentions_;
  std::map<const Cache*, std::pair<Value, Value>> appended_;  // The slots and lengths.
};

}  // namespace fttt::plugin
