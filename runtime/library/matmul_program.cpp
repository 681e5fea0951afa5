// The PTO program that defines a matmul. It is written to be read, and not to be fast.
#include "runtime/library/node.hpp"

namespace fttt::library {
namespace {

using pto::Affine;

// A piece of the weight this large fills one PTO tile.
constexpr uint32_t defined_block_columns = 128;
constexpr uint32_t defined_step_rows = 256;

// Elements along one axis.
struct Stretch {
  Affine first;
  uint32_t count;
};

class MatmulDefinition {
 public:
  MatmulDefinition(const graph::MatmulNode& node, const graph::Graph& graph)
      : node_{node}, bf16_output_{graph.matrix_of(node.y).format == tile::Format::bf16} {
    for (const graph::Access& access : graph::accesses_of(node))
      program_.tensor(graph::declaration_of(graph.shape_of(*access.view)));
  }

  pto::Program write() {
    cut(0, node_.y.region.rows, tile::side, [&](const Stretch& rows) {
      cut(0, node_.y.region.columns, defined_block_columns,
          [&](const Stretch& columns) { write_block(rows, columns); });
    });
    return std::move(program_);
  }

 private:
  enum Tensor : uint32_t { x, weight, y, addend };

  // Calls body(piece) for pieces of `size` from `first` up to `limit`: the whole ones in a loop, then any
  // rest.
  template <class Body>
  void cut(uint32_t first, uint32_t limit, uint32_t size, Body body) {
    const uint32_t whole = (limit - first) / size;
    if (whole == 1) body(Stretch{pto::constant(first), size});
    if (whole > 1) {
      body(Stretch{program_.begin_loop(whole) * size + first, size});
      program_.end();
    }
    const uint32_t done = first + whole * size;
    if (done != limit) body(Stretch{pto::constant(done), limit - done});
  }

  void write_block(const Stretch& rows, const Stretch& columns) {
    const uint32_t k = node_.weight.region.rows;
    const uint32_t last = (k - 1) / defined_step_rows * defined_step_rows;
    if (last != 0) {
      write_step(rows, columns, {pto::constant(0), defined_step_rows}, true, false);
      cut(defined_step_rows, last, defined_step_rows,
          [&](const Stretch& part) { write_step(rows, columns, part, false, false); });
    }
    write_step(rows, columns, {pto::constant(last), k - last}, last == 0, true);
    program_.tstore({y, rows.first, columns.first, rows.count, columns.count}, sum_tile_);
  }

  void write_step(const Stretch& rows, const Stretch& columns, const Stretch& part, bool opens, bool closes) {
    const pto::Layout layout = rows.count <= tile::face_side ? pto::Layout::m16 : pto::Layout::m32;
    program_.tload({x, rows.first, part.first, rows.count, part.count}, layout, x_tile_);
    program_.tload({weight, part.first, columns.first, part.count, columns.count}, pto::Layout::n8,
                   weight_tile_);
    pto::Program::Product product{.a = x_tile_, .b = weight_tile_, .gemv = rows.count == 1};
    if (!opens) {
      product.c = sum_tile_;
    } else if (node_.addend_kind == graph::Addend::bias) {
      product.bias = program_.tload({addend, pto::constant(0), columns.first, 1, columns.count},
                                    pto::Layout::row_major, addend_tile_);
    } else if (node_.addend_kind == graph::Addend::matrix) {
      product.c = program_.tload({addend, rows.first, columns.first, rows.count, columns.count}, layout,
                                 addend_tile_);
    }
    if (closes)
      product.post = {.pre_quant = bf16_output_ ? pto::pre_quant_bf16 : 0, .relu = node_.relu ? 1U : 0U};
    program_.multiply(product, sum_tile_);
  }

  const graph::MatmulNode& node_;
  bool bf16_output_;
  pto::Program program_;
  pto::TileId x_tile_ = program_.new_tile();
  pto::TileId weight_tile_ = program_.new_tile();
  pto::TileId addend_tile_ = program_.new_tile();
  pto::TileId sum_tile_ = program_.new_tile();
};

}  // namespace

pto::Program program_of(const graph::MatmulNode& node, const graph::Graph& graph) {
  return MatmulDefinition{node, graph}.write();
}

}  // namespace fttt::library
