// What the built-in nodes write their steps with: loops, transfers of tiles, and shares.
#pragma once

#include <functional>

#include "runtime/library/node.hpp"

namespace fttt::library {

// Built-in nodes take turns in these. The first of each kind is for large values.
inline constexpr BufferName stream_buffer{BufferName::Owner::library, 0, Writer::stream};
constexpr BufferName loaded_buffer(uint32_t number) {
  return {BufferName::Owner::library, number, Writer::mover};
}
constexpr BufferName packed_buffer(uint32_t number) {
  return {BufferName::Owner::library, number, Writer::packer};
}

// Part of one of a node's tensors.
struct Port {
  uint16_t tensor;
  TensorShape matrix;
  Region region;
};

// A loop's count: a constant, or the value of a variable.
struct Count {
  Count(uint32_t constant) : most{constant} {}
  Count(uint32_t variable, uint32_t most) : variable{variable}, most{most} {}

  uint32_t variable = 0, most;
};

class StepWriter {
 public:
  StepWriter(const NodeContext& context, std::vector<graph::Access> accesses)
      : context_{context}, accesses_{std::move(accesses)} {}

  StepList finish() { return std::move(out_); }

  const NodeContext& context() const { return context_; }
  const TensorShape& matrix_of(const graph::View& view) const { return context_.graph.matrix_of(view); }
  Port port(const graph::View& view) const;  // It must be the node's own field.
  Port temporary(const TensorShape& shape) const;
  bool can_read_ahead(const graph::View& view) const {
    return context_.is_subroutine && context_.is_constant[view.value];
  }
  abi::Offset offset(const Index& index) const { return context_.terms.offset(index); }

  NamedStep& add(abi::Op op) { return out_.add(op); }
  void commit(NamedStep& step, BufferName target, uint32_t bytes) { out_.commit(step, target, bytes); }
  void barrier() { add(abi::Op::barrier).step.channel = context_.barrier_channel; }

  // body(index) adds the steps of one iteration.
  template <class Body>
  void repeat(const Count& count, Body body) {
    if (count.variable == 0 && count.most == 1) body(Index{0});
    if (count.most <= (count.variable == 0 ? 1 : 0)) return;
    const uint32_t variable = abi::variable::node_loop(depth_++);
    out_.loop({variable, 0, count.most, count.variable, 0}, [&] { body(Index::variable(variable)); });
    depth_--;
  }

  // Calls body(first, count) for pieces of `size` that make up `total`: the whole ones in a loop, then any
  // rest.
  template <class Body>
  void cut(uint32_t total, uint32_t size, Body body) {
    repeat(total / size, [&](const Index& piece) { body(piece * size, size); });
    if (total % size != 0) body(Index{total - total % size}, total % size);
  }

  // One run of tiles that are consecutive in the tensor: along a row of a dense one, or down a weight's
  // column.
  NamedStep& transfer(abi::Op op, const Port& port, const Index& tile_row, const Index& tile_column,
                      uint32_t tiles);
  // The same, as the next value of `target`.
  NamedStep& load(abi::Op op, const Port& port, const Index& tile_row, const Index& tile_column,
                  uint32_t tiles, BufferName target);
  // Ends a sum of the matrix unit. The caller commits the value.
  NamedStep& pack_tiles(BufferName target, const Index& bytes, uint32_t tiles, uint32_t stored_rows,
                        tile::Format format);

 protected:
  std::vector<NamedStep>& steps() { return out_.steps; }
  std::span<const graph::Access> accesses() const { return accesses_; }

 private:
  const NodeContext& context_;
  std::vector<graph::Access> accesses_;
  StepList out_;
  uint32_t depth_ = 0;
};

// A share, as the steps of all members with that many tile columns see it.
struct Part {
  const NodeContext& context;
  const Deal& deal;
  Index first_tile;
  uint32_t tiles;

  // These cost an entry in the table of own constants.
  Index first_row() const;
  Index column_part() const;
  Count strips(uint32_t strip_rows) const;
};

// Calls write(part) once for each number of tile columns, zero included.
NodeSteps write_shares(const NodeContext& context, const Deal& deal,
                       const std::function<StepList(const Part&)>& write);

}  // namespace fttt::library
