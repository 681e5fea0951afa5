// A graph of libfttt's, written down so that it can be put in a better order and known again.
#pragma once

#include "integrations/ggml/core/card.hpp"

namespace fttt::plugin {

using ft_tt::Value;

// It holds no address of the host's and no length of a context, so graphs that differ only in those share a
// plan.
class Recipe {
 public:
  struct Item {
    enum class Kind : uint32_t { input, scalars, bound, view, node };

    Kind kind;
    uint32_t rows = 0, columns = 0;  // An input of no columns is left out, and stands for the value 0.
    uint32_t format = FT_TT_FORMAT_FP32;
    uint32_t first_column = 0;  // Of a view, whose matrix is node.a.
    Value same_as = 0;          // Scalars that are left out, since these earlier ones serve.
    uint32_t depth = 0;         // The longest chain of nodes that ends here.
    uint32_t place = 0;         // Among the inputs, or among the scalars.
    const ft_tt::Tensor* tensor = nullptr;
    ft_tt_node node{};
  };
  struct Output {
    Value value;
    uint32_t format;
  };

  Value input(uint32_t rows, uint32_t columns, ft_tt_tensor_format format = FT_TT_FORMAT_FP32);
  Value scalars(uint32_t count);
  Value bind(const ft_tt::Tensor& tensor);
  Value view(Value matrix, uint32_t first_column, uint32_t columns);
  Value node(const ft_tt_node& node, uint32_t rows, uint32_t columns);
  // Gives its place among the outputs.
  size_t output(Value value, ft_tt_tensor_format format);

  const Item& operator[](Value value) const { return items_[value - 1]; }
  std::span<const Value> inputs() const { return inputs_; }
  std::span<const Value> scalar_arrays() const { return scalars_; }
  std::span<const Output> outputs() const { return outputs_; }
  bool has_effect() const { return appends_ || !outputs_.empty(); }

  // What each launch's data decides.
  void set_columns(Value input, uint32_t columns);
  void set_same_as(Value scalars, Value earlier);

  // Its operands are the inputs that are not left out, and then the outputs.
  const ft_tt::Plan& plan(Card& card);

 private:
  Value add(const Item& item);
  ft_tt::Result<ft_tt::Plan> compile(const ft_tt::Device& device) const;

  std::vector<Item> items_;
  std::vector<Value> inputs_, scalars_;
  std::vector<Output> outputs_;
  std::map<const ft_tt::Tensor*, Value> bound_;
  bool appends_ = false;
  CardPlan plan_;  // Null after a change.
};

}  // namespace fttt::plugin
